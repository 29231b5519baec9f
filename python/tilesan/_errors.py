"""The exceptions that a launch raises."""

from typing import Any


class KernelFault(Exception):
    """A kernel made an error. The message is its report, and `finding` the same as data."""

    __module__ = "tilesan"

    def __init__(self, message: str, finding: Any = None) -> None:
        super().__init__(message)
        self.finding = finding

    def __reduce__(self) -> tuple[Any, ...]:
        return fault, (str(self), self.finding), vars(self)


class UncheckedKernel(Exception):
    """A launch could not be run to its end, so its outputs are unspecified."""

    __module__ = "tilesan"


def _also(builtin: type[Exception]) -> type[KernelFault]:
    return type("KernelFault", (KernelFault, builtin), {"__module__": "tilesan"})


_TYPES = dict.fromkeys(("out-of-bounds", "out-of-view", "overflow"), _also(IndexError))
_TYPES |= {"tile-alignment": _also(ValueError), "unbound-axis": _also(NameError)}


def fault(message: str, finding: Any) -> KernelFault:
    return _TYPES.get(finding and finding["kind"], KernelFault)(message, finding)


class Unsupported(Exception):
    """Raised while a launch is put together: it cannot be checked, for the reason given."""
