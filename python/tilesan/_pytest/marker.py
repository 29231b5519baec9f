"""What `@pytest.mark.tilesan(...)` asks for."""

from typing import Any, NamedTuple

import pytest

from tilesan import _kinds


class Marker(NamedTuple):
    check: bool = True
    expects_any_error: bool = False
    expected_kinds: frozenset[str] = frozenset()

    def expects(self, finding: Any) -> bool:
        return finding.kind in self.expected_kinds or (
            self.expects_any_error and finding.severity == "error"
        )

    def missing(self, findings: list[Any]) -> list[str]:
        """In words, what is expected and is not among them."""
        if self.expects_any_error:
            return [] if findings else ["an error"]
        return [f"`{kind}`" for kind in sorted(self.expected_kinds - {f.kind for f in findings})]


def read(node: pytest.Item | pytest.Collector) -> Marker:
    """Raises ValueError if the marker is wrong."""
    mark = node.get_closest_marker("tilesan")
    if mark is None:
        return Marker()
    expect, check = mark.kwargs.get("expect"), mark.kwargs.get("check", True)
    if mark.args or not mark.kwargs or mark.kwargs.keys() - {"expect", "check"}:
        raise ValueError("it takes expect=True, expect='KIND' or check=False")
    if not isinstance(check, bool):
        raise ValueError(f"check must be True or False, not {check!r}")
    if expect is None or expect is False:
        return Marker(check)
    if not check:
        raise ValueError("a test that is not checked cannot expect a fault")
    if expect is True:
        return Marker(expects_any_error=True)
    kinds = expect.split(",") if isinstance(expect, str) else expect
    is_list = isinstance(kinds, (list, tuple, set, frozenset))
    if not (is_list and kinds and all(isinstance(kind, str) for kind in kinds)):
        raise ValueError(f"expect must be True, a kind or a list of kinds, not {expect!r}")
    names = frozenset(map(str.strip, kinds))
    for name in names.difference(_kinds.KINDS):
        nearest = _kinds.nearest(name, _kinds.KINDS)
        raise ValueError(f"there is no kind {name!r}; the nearest is {nearest!r}")
    return Marker(expected_kinds=names)
