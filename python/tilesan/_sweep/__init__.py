"""The search for the sizes at which a function's kernels fail."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tilesan._sweep.result import Sweep


def sweep(function: Callable[..., object], /, **keywords: Any) -> "Sweep":
    """Call `function` over many sizes, checked, and print the smallest call found that fails.

    Each keyword is one of its parameters. A `range`, a pair `(low, high)` or "low..high" is swept,
    a list gives the values to try, and anything else is passed as it is. A keyword that it does not
    take may be `budget`, in seconds, or an option of `tilesan.checking()`.
    """
    from tilesan._sweep.command import from_python  # most runs never sweep

    return from_python(function, keywords)
