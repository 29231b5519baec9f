"""Random numbers on the device: a stream apart from the host's, with CUDA's kind of state."""

import secrets
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from tilesan._cuda.patching import divert_class
from tilesan._cuda.placement import CPU, CUDA, DEVICE, place_named
from tilesan._patching import replace

# An operation that is missing here still works, but draws from the host's generator.
RANDOM_OPERATIONS = frozenset(
    """
    rand rand_like randn randn_like randint randint_like randperm bernoulli bernoulli_ binomial
    multinomial normal normal_ poisson uniform_ random_ exponential_ geometric_ cauchy_ log_normal_
    kaiming_uniform_ gumbel_softmax rrelu dropout dropout_ dropout1d dropout2d dropout3d
    alpha_dropout feature_alpha_dropout native_dropout _standard_gamma _sample_dirichlet
    """.split()  # noqa: SIM905
)

_STATE = struct.Struct("=QQ")
_DEFAULT_SEED = 67280421310721
_borrowing = threading.RLock()


class Generator(torch._C.Generator):  # type: ignore[misc]
    """A seed and an offset, which kernels that run Philox themselves read and advance."""

    device = CUDA

    def __new__(cls, *args: Any) -> Any:
        return super().__new__(cls)

    def __init__(self, seed: int = _DEFAULT_SEED, offset: int = 0) -> None:
        self._seed, self._offset = seed, offset

    def manual_seed(self, seed: int) -> "Generator":
        self._seed, self._offset = seed % 2**64, 0
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(53)).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> "Generator":
        self._offset = offset
        return self

    def get_state(self) -> Any:
        state = list(_STATE.pack(self._seed, self._offset))
        return torch.tensor(state, dtype=torch.uint8, device=CPU)

    def set_state(self, new_state: Any) -> "Generator":
        state = bytes(new_state.view(torch.uint8).tolist())
        if len(state) != _STATE.size:
            raise RuntimeError("RNG state is wrong size")
        self._seed, self._offset = _STATE.unpack(state)
        return self

    def clone_state(self) -> "Generator":
        return Generator(self._seed, self._offset)

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self._seed, self._offset)

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Lend this state to the host's generator for one operation: dropout accepts no other."""
        host = torch.default_generator
        with _borrowing:
            saved = host.get_state()
            host.manual_seed(hash((self._seed, self._offset)))
            self._offset += 4  # CUDA's offsets are multiples of 4.
            try:
                yield
            finally:
                host.set_state(saved)


default = Generator()


def _any_generator(device: Any = "cpu") -> Any:
    if device is not None and place_named(device) is DEVICE:
        return Generator()
    return torch._C.Generator(device or "cpu")


def install(undo: ExitStack) -> None:
    # torch.manual_seed seeds both generators, and may have been called already.
    default.manual_seed(torch.initial_seed())
    # The functions of torch.cuda.random all work through this.
    replace(undo, torch.cuda, "default_generators", (default,))
    divert_class(undo, "Generator", _any_generator)
