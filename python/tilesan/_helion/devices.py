"""Making Helion believe in the device that its back end is for."""

from contextlib import ExitStack
from typing import Any

import helion
from helion._compiler.compile_environment import CompileEnvironment
from helion.runtime.kernel import BoundKernel

from tilesan._cuda import mode, placement
from tilesan._cuda.callers import pretence
from tilesan._cuda.patching import forget_answers
from tilesan._patching import replace


def _need_no_tpu(undo: ExitStack) -> None:
    """Only its interpret mode does without `torch_tpu`. No interpreter then runs."""
    real = vars(helion.Settings)["pallas_interpret"]

    def read(settings: Any) -> bool:
        return settings.backend == "pallas" or bool(real.__get__(settings))

    replace(undo, helion.Settings, "pallas_interpret", property(read, real.__set__))
    # Asked only to count a CPU's cores, and outside the kernel's settings.
    replace(undo, helion.runtime, "_module_is_pallas_interpret", lambda: True)


def _place_fake_tensors(undo: ExitStack) -> None:
    """The kernel is traced on fake tensors, which must be where its arguments are."""
    real = CompileEnvironment._to_fake_tensor

    def to_fake_tensor(environment: Any, tensor: Any, *arguments: Any) -> Any:
        fake = real(environment, tensor, *arguments)
        placement.storage_of(fake)._tilesan_place = placement.place_of(tensor)
        return fake

    replace(undo, CompileEnvironment, "_to_fake_tensor", to_fake_tensor)


def install(undo: ExitStack) -> None:
    if "pallas_interpret" in vars(helion.Settings):
        _need_no_tpu(undo)
    if pretence.active:
        _place_fake_tensors(undo)
        # `torch.compile` traces the kernel's host code with the mode off.
        replace(undo, BoundKernel, "__init__", mode.entered()(BoundKernel.__init__))
        forget_answers(undo, "helion._compat", "helion._hardware")
