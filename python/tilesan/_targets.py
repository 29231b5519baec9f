"""The chips that `--target` can name. Their sizes come from JAX, once a script has imported it."""

import difflib
import re
from typing import NamedTuple


class Tpu(NamedTuple):
    name: str
    device_kind: str
    # That one device has: only some chips join their two cores into one device.
    cores: int = 1


class Gpu(NamedTuple):
    name: str
    device_kind: str
    capability: tuple[int, int]
    multiprocessors: int


_TPUS = {
    chip.name: chip
    for chip in (
        Tpu("v2", "TPU v2"),
        Tpu("v3", "TPU v3"),
        Tpu("v4i", "TPU v4 lite"),
        Tpu("v4", "TPU v4", cores=2),
        Tpu("v5e", "TPU v5 lite"),
        Tpu("v5p", "TPU v5", cores=2),
        Tpu("v6e", "TPU v6 lite"),
        Tpu("7", "TPU7"),
        Tpu("7x", "TPU7x"),
        Tpu("8i", "TPU8i"),
        Tpu("8t", "TPU8t"),
    )
}
_GPUS = {
    chip.name: chip
    for chip in (
        Gpu("h100", "NVIDIA H100 80GB HBM3", (9, 0), 132),
        Gpu("h200", "NVIDIA H200", (9, 0), 132),
        Gpu("b200", "NVIDIA B200", (10, 0), 148),
    )
}
DEFAULT, DEFAULT_GPU = "v5e", "h100"
NAMES = (*_TPUS, *_GPUS)


def _bare(name: str) -> str:
    """Without the differences between "TPU v5e", "tpu-v5e" and "5e"."""
    return re.sub(r"[\s_:-]", "", name.lower()).removeprefix("tpu").removeprefix("v")


_SPELLINGS = {_bare(name): name for name in NAMES}
_SPELLINGS |= {_bare(chip.device_kind): chip.name for chip in _TPUS.values()}
_SPELLINGS |= {_bare(chip.device_kind): chip.name for chip in _GPUS.values()}
_SPELLINGS |= {"gpu": DEFAULT_GPU, "hopper": "h100", "blackwell": "b200"}


def canonical(target: str) -> str:
    if not isinstance(target, str):
        raise TypeError(f"target must be a string, not {target!r}")
    if target.lower() == "tpu":
        return DEFAULT
    if _bare(target) in _SPELLINGS:
        return _SPELLINGS[_bare(target)]
    (nearest,) = difflib.get_close_matches(_bare(target), _SPELLINGS, n=1, cutoff=0)
    raise ValueError(
        f"there is no target {target!r}; the nearest is {_SPELLINGS[nearest]!r}. "
        f"The targets are: {', '.join(NAMES)}"
    )


def tpu(target: str) -> Tpu:
    """The default, if the target is no TPU."""
    return _TPUS.get(target, _TPUS[DEFAULT])


def is_gpu(target: str) -> bool:
    return target in _GPUS


def gpu(target: str) -> Gpu:
    """The default, if the target is no GPU."""
    return _GPUS.get(target, _GPUS[DEFAULT_GPU])
