"""For `tilesan sweep`: a wrapper that goes wrong only at n = 4 * block + 1."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x_ptr, out_ptr, n, d, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    # The fault: a fifth block that holds one row takes two.
    end = n + ((tl.num_programs(0) == 5) & (n % ROWS == 1))
    mask = (rows < end) & (columns < d)
    x = tl.load(x_ptr + rows * d + columns, mask, other=0.0)
    tl.store(out_ptr + rows * d + columns, 2 * x, mask)


def scale(n: int, d: int = 16, block: int = 128) -> None:
    x = torch.randn(n, d, device="cuda")
    out = torch.empty_like(x)
    scale_rows[triton.cdiv(n, block), triton.cdiv(d, 32)](x, out, n, d, block, 32)
    torch.testing.assert_close(out, 2 * x)
