"""A kernel that the library has imported, with the source that its reports quote."""

import ctypes
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tilesan import _core, _generated, _sources
from tilesan._core import allocated, encode, take_text
from tilesan._paths import report_name

if TYPE_CHECKING:
    from tilesan._waivers import Waivers


def _as_text(words: str) -> bytes:
    """A kernel's text is UTF-8 in any locale, and so are the paths in it."""
    return words.encode("utf-8", "surrogateescape")


class Kernel:
    handle: int | None = None
    # Makes the twin that the debugger runs, given its breakpoints.
    probe: Callable[[Any], Any] | None = None

    def __init__(self, name: str, text: str, triton_path: str | None = None) -> None:
        """The text is Triton's if its folder is given, and else Pallas's."""
        data = _as_text(text)
        self.name = name
        if triton_path is None:
            self.handle = allocated(_core.kernel_from_pallas(data, len(data)))
        else:
            folders = [_as_text(path) for path in (triton_path, *_generated.compilers)]
            paths = (ctypes.c_char_p * len(folders))(*folders)
            self.handle = allocated(_core.kernel_from_triton(data, len(data), paths, len(paths)))
        self.casts_addresses = bool(_core.kernel_casts_addresses(self.handle))
        self.files: list[bytes] = []  # as reports name them
        self._waived: tuple[Waivers | None, Any] = None, None
        while (file := _core.kernel_file(self.handle, index := len(self.files))) is not None:
            path = file.decode("utf-8", "surrogateescape")
            source = encode(_sources.text(path))
            _core.kernel_set_source(self.handle, index, report_name(path), source)
            self.files.append(report_name(path))

    def waived(self, waivers: "Waivers | None") -> Any:
        """Those for this kernel, as an array that must outlive the launch that is given it."""
        last = self._waived
        if waivers is not last[0]:
            name = _core.kernel_name(self.handle).decode(errors="backslashreplace")
            last = self._waived = waivers, waivers and waivers.for_kernel(name, self.files)
        return last[1]

    def __del__(self, destroy: Any = _core.kernel_destroy) -> None:
        if self.handle:
            destroy(self.handle)

    def __str__(self) -> str:
        return take_text(_core.kernel_text(self.handle))
