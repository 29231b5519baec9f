"""Making Helion believe in the device that its back end is for."""

from contextlib import ExitStack
from typing import Any

import helion
from helion._compiler.compile_environment import CompileEnvironment
from helion._compiler.inductor_lowering import GraphInterpreter
from helion.language import random_ops
from helion.runtime.kernel import BoundKernel

from tilesan._cuda import mode
from tilesan._cuda.callers import pretence
from tilesan._cuda.patching import forget_answers
from tilesan._cuda.placement import CPU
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
    """A kernel is traced on fake tensors, whose device must always equal that of its environment.

    So both say that it is the CPU while the mode is off, as it is inside a decomposition.
    """
    real_initialise = CompileEnvironment.__init__

    def initialise(environment: Any, *arguments: Any, **options: Any) -> None:
        real_initialise(environment, *arguments, **options)
        environment.fake_mode._tilesan_on_host = environment.device.type != "cuda"

    def read(environment: Any) -> Any:
        device = vars(environment)["device"]
        return CPU if device.type == "cuda" and not mode.is_on() else device

    def write(environment: Any, device: Any) -> None:
        vars(environment)["device"] = device

    replace(undo, CompileEnvironment, "__init__", initialise)
    replace(undo, CompileEnvironment, "device", property(read, write))


def _place_factories(undo: ExitStack) -> None:
    """A traced call such as `torch.full` records the CPU, where Helion expects its own device."""
    real_run, real_canonical = GraphInterpreter.run_node, random_ops._canonicalize_rng_device

    def moved(device: Any) -> Any:
        return CompileEnvironment.current().device if device == CPU else device

    def run_node(interpreter: Any, node: Any) -> Any:
        if "device" in node.kwargs:
            node.update_kwarg("device", CompileEnvironment.current().device)
        return real_run(interpreter, node)

    replace(undo, GraphInterpreter, "run_node", run_node)
    replace(undo, random_ops, "_canonicalize_rng_device", lambda each: moved(real_canonical(each)))


def install(undo: ExitStack) -> None:
    if "pallas_interpret" in vars(helion.Settings):
        _need_no_tpu(undo)
    if pretence.active:
        _place_fake_tensors(undo)
        _place_factories(undo)
        # `torch.compile` traces the kernel's host code with the mode off.
        replace(undo, BoundKernel, "__init__", mode.entered()(BoundKernel.__init__))
        forget_answers(undo, "helion._compat", "helion._hardware")
