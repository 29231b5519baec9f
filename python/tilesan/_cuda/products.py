"""Products of 16-bit matrices on the device, done in float32 and rounded once, as cuBLAS does.

On most processors, PyTorch's own loops for them are tens of times slower. This acts below autograd,
so it also serves backward passes, `linear` and `einsum`, and what they save is unchanged.
"""

import functools
from contextlib import ExitStack
from typing import Any

import torch

from tilesan._cuda.placement import HOST, place_among
from tilesan._torch.hiding import hide_from_dynamo

NAMES = frozenset(("mm", "bmm", "addmm", "baddbmm"))
HALVES = (torch.float16, torch.bfloat16)

_Key = torch._C.DispatchKey
# The last key before a backend's, at which these operators have no kernel of their own.
_BACKENDS = torch._C._dispatch_keyset_full_after(_Key.BackendSelect)


@hide_from_dynamo
def _multiply(op: Any, keys: Any, /, *operands: Any, **factors: Any) -> Any:
    keys = keys & _BACKENDS
    with torch._C.DisableTorchFunction():
        dtype = operands[0].dtype
        if (
            dtype in HALVES
            and keys.highestPriorityTypeId() == _Key.CPU
            and all(operand.dtype == dtype for operand in operands)
            and place_among(operands) is not HOST
        ):
            wide = [operand.float() for operand in operands]
            return op.redispatch_boxed(keys, *wide, **factors).to(dtype)
        return op.redispatch_boxed(keys, *operands, **factors)


def install(undo: ExitStack) -> None:
    library = torch._C._dispatch_library("IMPL", "aten", "")
    undo.callback(library.reset)
    for name in NAMES:
        op = torch._C._dispatch_find_schema_or_throw(f"aten::{name}", "")
        library.impl(name, _Key.BackendSelect, functools.partial(_multiply, op), True)
