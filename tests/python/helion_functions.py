"""For `test_helion_triton.py`, apart from it because Helion is slow to import."""

import helion.language as hl
import torch


def pick(x, rows):
    assert torch.cuda.get_device_properties(x.device).multi_processor_count
    out = torch.empty([rows.size(0), x.size(1)], device="cuda")
    for i in hl.tile(rows.size(0)):
        out[i, :] = x[rows[i], :]
    return out


def double_in_place(x):
    for i, j in hl.tile(x.size()):
        # Helion checks the device of a factory against its own.
        tile = x[i, j]
        x[i, j] = torch.full_like(tile, 2) * tile
