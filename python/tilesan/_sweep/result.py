"""What a sweep found and what it tried, as data and in words."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from tilesan import _core, _coverage
from tilesan._children import identity
from tilesan._console import printable
from tilesan._ledger import Record
from tilesan._session import Session
from tilesan._sweep.calls import Call, Outcome
from tilesan._sweep.search import Search
from tilesan._sweep.target import Target

_MOST_SHOWN = 24
_MOST_REASONS = 3
_LONGEST_REASON = 160
_WORDS = {
    Outcome.CLEAN: "clean",
    Outcome.ADDRESSES_ONLY: "checked for addresses only",
    Outcome.NO_LAUNCH: "launched no kernel",
    Outcome.REFUSED: "raised before any launch",
    Outcome.UNCHECKED: "unchecked",
    Outcome.RAISED: "raised after a launch",
    Outcome.FOUND: "with a finding",
}


class Sweep:
    """`failure` is the arguments of the smallest failing call found, and `test` a test of it.

    Both are None if no call failed. `calls` has the `arguments`, `outcome` and `reason` of each.
    """

    def __init__(
        self, target: Target, search: Search, total: Session, given: Mapping[str, Any]
    ) -> None:
        self._target, self._search, self._space = target, search, search.caller.space
        self._calls = list(search.caller.calls.values())
        failure = search.failure
        # The larger calls that failed would hide the numbers of the smallest.
        for call in [failure] if failure else []:
            self._adopt(total, call)
        for call in self._calls:
            if call.outcome < Outcome.RAISED:
                self._adopt(total, call)
        self._report, self._all_coverage = total.document(), total.options.coverage
        self.findings: list[Any] = list(self._report.findings)
        self.failure = failure and self._space.arguments(failure.point)
        self.test = failure and target.test(self.failure or {}, given, failure.is_weightless)
        self.calls = [
            Record(
                arguments=self._space.arguments(call.point),
                outcome=call.outcome.name.lower().replace("_", "-"),
                reason=call.reason,
            )
            for call in self._calls
        ]
        self.exit_status = self._status(total.exit_status())

    @staticmethod
    def _adopt(total: Session, call: Call) -> None:
        for part in call.parts:
            # With no entries, the outputs wait for the end.
            total.adopt(part._replace(entries=[]))

    def _status(self, of_launches: int) -> int:
        outcomes = {call.outcome for call in self._calls}
        if of_launches == _core.FOUND_ERROR:
            return of_launches
        if self.failure is not None:
            return 1
        is_checked = outcomes & {Outcome.CLEAN, Outcome.ADDRESSES_ONLY}
        return (
            _core.LEFT_UNCHECKED if Outcome.UNCHECKED in outcomes or not is_checked else of_launches
        )

    def __repr__(self) -> str:
        return f"<tilesan sweep: calls={len(self.calls)}, failure={self.failure}>"

    def __str__(self) -> str:
        return "\n".join([*self._warnings(), *self._tried(), *self._verdict()])

    def _spelt(self, call: Call) -> str:
        return printable(f"{self._target.name}({self._space.spelt(call.point)})")

    def _shown_calls(self) -> list[Call]:
        """Those whose findings it prints, the failure first."""
        calls = [self._search.failure, *(call for call, _ in self._first_warnings())]
        return list({call.point: call for call in calls if call and call.parts}.values())

    def _warnings(self) -> Iterator[str]:
        for call, text in self._first_warnings():
            yield f"{text}  the smallest call that met it: {self._spelt(call)}\n"

    def _first_warnings(self) -> Iterator[tuple[Call, str]]:
        shown = set()
        for call in sorted(self._calls, key=lambda call: call.point):
            for part in call.parts if call.outcome < Outcome.RAISED else ():
                for finding, text in part.described("findings"):
                    if (key := identity("findings", finding)) not in shown:
                        shown.add(key)
                        yield call, text

    def _tried(self) -> Iterator[str]:
        search, space = self._search, self._space
        yield (
            f"tilesan: swept {self._target.name} over {printable(' '.join(map(str, space.axes)))}: "
            f"{len(self._calls):,} of {space.count:,} possible calls, in {search.seconds:.1f} s"
        )
        if blocks := sorted(search.caller.knowledge.sizes_seen()):
            yield f"  block sizes seen: {', '.join(map(str, blocks))}"
        for axis in space.sized if self._calls else ():
            sizes = sorted({space.axes[axis].values[call.point[axis]] for call in self._calls})
            yield f"  tried {space.axes[axis].name} = {_runs(sizes)}"
        for outcome, words in _WORDS.items():
            calls = [call for call in self._calls if call.outcome == outcome]
            if calls:
                yield f"  {len(calls)} {words}"
            if Outcome.CLEAN < outcome < Outcome.RAISED:
                yield from self._examples(calls)
        for omission in self._report.omitted:
            where = printable(f"`{omission.kernel}`: {omission.reason}")
            yield f"  at some sizes, `{omission.kind}` was not checked in {where}"
        if search.failure is None:
            yield from _coverage.lines(self._report, self._all_coverage)

    def _examples(self, calls: list[Call]) -> Iterator[str]:
        """The smallest call for each reason, where reasons that differ only in numbers are one."""
        firsts: dict[str, Call] = {}
        for call in sorted(calls, key=lambda call: call.point):
            firsts.setdefault("".join(filter(str.isalpha, call.reason)), call)
        for call in itertools.islice(firsts.values(), _MOST_REASONS):
            reason = printable(call.reason.partition("\n")[0][:_LONGEST_REASON])
            yield f"    such as {self._spelt(call)}{': ' * bool(reason)}{reason}"

    def _verdict(self) -> Iterator[str]:
        search = self._search
        cut = search.cut_short_by
        if search.failure is None or search.first_failure is None:
            verdict = "no call failed" if self._report.launches else "NO KERNEL LAUNCH WAS CHECKED"
            yield f"tilesan: {verdict}" + f"; {cut} ended the search early" * bool(cut)
            return
        yield ""
        entries = [entry for part in search.failure.parts for entry in part.entries]
        if search.failure.reason:
            entries.append("\n".join(map(printable, search.failure.reason.split("\n"))) + "\n")
        yield "".join(entries)
        yield f"tilesan: the smallest failing call found is {self._spelt(search.failure)}"
        if search.failure is not search.first_failure:
            yield f"  shrunk from {self._spelt(search.first_failure)}"
        if cut:
            yield f"  {cut} ended the shrinking early"
        yield f"\n{self.test}".rstrip("\n")


def _runs(sizes: list[int]) -> str:
    groups = itertools.groupby(enumerate(sizes), lambda pair: pair[1] - pair[0])
    runs = [[size for _, size in group] for _, group in groups]
    words = [str(run[0]) if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in runs]
    if len(words) > _MOST_SHOWN:
        kept = _MOST_SHOWN * 2 // 3
        skipped = sum(map(len, runs[kept : kept - _MOST_SHOWN]))
        words[kept : kept - _MOST_SHOWN] = [f"({skipped} more)"]
    return ", ".join(words)
