"""The typed tensor classes, such as `torch.cuda.FloatTensor`."""

from contextlib import ExitStack
from typing import Any

import torch

from tilesan._cuda.placement import DEVICE, HOST, place_of, settle
from tilesan._patching import replace
from tilesan._torch import empty, poison

_KINDS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")


class TensorType(type):
    dtype: Any

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        # Cloned because the host's class shares memory with a NumPy array.
        with torch._C.DisableTorchFunction():
            tensor = settle(getattr(torch, cls.__name__)(*args).clone(), DEVICE)
        return poison.fill_new(tensor) if empty.are_sizes(args) else tensor

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, getattr(torch, cls.__name__)) and place_of(value) is not HOST


def _set_default_type(kind: Any) -> None:
    if isinstance(kind, str):
        kind = torch._utils._import_dotted_name(kind)
    torch.set_default_dtype(kind.dtype)
    torch.set_default_device("cuda" if kind.is_cuda else None)


def install(undo: ExitStack) -> None:
    replace(undo, torch, "set_default_tensor_type", _set_default_type)
    for kind in _KINDS:
        name = kind + "Tensor"
        members = {"__module__": "torch.cuda", "dtype": getattr(torch, name).dtype, "is_cuda": True}
        replace(undo, torch.cuda, name, TensorType(name, (), members))
