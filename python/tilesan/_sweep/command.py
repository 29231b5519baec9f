"""`tilesan sweep` and `tilesan.sweep()`, which differ only in how they get their function."""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tilesan import _checking, _script, _session, _settings
from tilesan._console import Console
from tilesan._options import FLAGS
from tilesan._session import Session
from tilesan._sweep import space, target
from tilesan._sweep.budget import BUDGET_SECONDS
from tilesan._sweep.calls import Watcher
from tilesan._sweep.result import Sweep
from tilesan._sweep.search import Search
from tilesan._sweep.space import Space
from tilesan._sweep.target import Target

_OWN_KEYWORDS = {"budget", *(option.name for option in FLAGS.values())}


class _Run:
    """Raises ValueError or TypeError for an option, and OSError if an output cannot be written."""

    def __init__(self, given: Mapping[str, Any], budget: Any) -> None:
        if isinstance(budget, bool) or not isinstance(budget, (int, float)) or not budget > 0:
            raise ValueError(f"the budget must be a number of seconds above 0, not {budget!r}")
        self._given, self._budget = given, budget
        options = _settings.resolve(given, outer=_session.outer_options())
        self._watcher = Watcher(options, Console())
        # Never opened, so it has only the calls that it is given.
        self._total = Session(options, self._watcher.console)
        self._total.start_outputs()

    @contextmanager
    def checking(self) -> Iterator[None]:
        _checking.begin(self._watcher)
        try:
            yield
        finally:
            _checking.end(self._watcher)

    def take_in_the_import(self) -> int:
        """Returns 86, 87 or 0."""
        for part in self._watcher.take():
            self._total.console.write("".join((*part.entries, *part.remarks)))
            self._total.adopt(part)
        return self._total.exit_status()

    def sweep(self, swept: Target, sizes: Space) -> Sweep:
        search = Search(swept.function, sizes, self._watcher)
        try:
            # Only the calls that are shown are worth saving, and those are known only at the end.
            with self._watcher.under(capture=None):
                search.run(self._budget)
        finally:
            result = Sweep(swept, search, self._total, self._given)
            self._show(result)
            try:
                self._total.publish()
            except OSError as error:
                self._total.console.write(f"tilesan: cannot write the report: {error}\n")
        if self._watcher.options.capture:
            for call in result._shown_calls():
                parts = search.caller.repeat(call).parts
                self._total.console.write("".join(text for part in parts for text in part.remarks))
        return result

    def _show(self, result: Sweep) -> None:
        """Neither an ASCII locale nor a full disk may cost the report or the exit status."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        text = str(result).encode(encoding, "backslashreplace").decode(encoding)
        try:
            print(text, flush=True)
        except OSError:
            self._total.console.write(text + "\n")


def from_python(function: Callable[..., object], keywords: Mapping[str, Any]) -> Sweep:
    swept = Target.of(function)
    own = _OWN_KEYWORDS.difference(space.parameters(function))
    sizes = Space(function, {name: each for name, each in keywords.items() if name not in own})
    given = {name: each for name, each in keywords.items() if name in own}
    budget = given.pop("budget", BUDGET_SECONDS)
    run = _Run(given, budget)
    with run.checking():
        return run.sweep(swept, sizes)


def from_command_line(
    function: str, words: Sequence[str], given: Mapping[str, Any], budget: float
) -> int:
    """Returns the exit status. Raises ValueError or OSError if the command is wrong."""
    ranges = space.parse(words)
    run = _Run(given, budget)
    with run.checking():
        try:
            swept = target.load(function)
        except target.NotFound:
            raise
        except (Exception, SystemExit) as error:
            status = run.take_in_the_import()
            _script.tidy(error)
            traceback.print_exception(error)
            print(f"tilesan: cannot import {function.rpartition(':')[0]}", file=sys.stderr)
            return status or 2
        run.take_in_the_import()
        return run.sweep(swept, Space(swept.function, ranges)).exit_status
