"""pdb, with the commands that would move Python moving the kernel instead."""

import pdb
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

from tilesan._console import printable
from tilesan._debug import frames
from tilesan._debug.breakpoints import Breakpoint, Breakpoints


class Step(NamedTuple):
    """Stop at the next statement that is in at most `depth` calls."""

    depth: int
    # At that depth, only from this line on, or as the function returns.
    line: int = 0


@contextmanager
def _terminal() -> Iterator[None]:
    """pytest's capture takes stdin away, and is suspended as for its own pdb."""
    is_taken = type(sys.stdin).__name__ == "DontReadFromInput"
    plugins = sys.modules["_pytest.debugging"].pytestPDB._pluginmanager if is_taken else None
    capture = plugins and plugins.getplugin("capturemanager")
    if not capture:
        yield
        return
    capture.suspend(in_=True)
    try:
        print()
        yield
    finally:
        capture.resume()


class Prompt(pdb.Pdb):
    def __init__(self, breakpoints: Breakpoints) -> None:
        super().__init__(nosigint=True)
        self.has_quit = False
        # What is said before the next stop.
        self.preface = ""
        self._breakpoints = breakpoints
        self._displayed: list[str] = []
        self._frames: list[FrameType] = []
        self._script_depth = 0
        self._step: Step | None = None

    def converse(self, heading: str, kernel: Sequence[FrameType]) -> Step | None:
        """Returns when the kernel is to go on: by a step, or else to a breakpoint."""
        self._frames, self._step = [*frames.of_script(), *kernel], None
        self._script_depth = len(self._frames) - len(kernel)
        heading, self.preface = self.preface + (heading and f"{heading}\n"), ""
        with _terminal():
            self.stdin, self.stdout = sys.stdin, sys.stdout
            try:
                self.stdout.write(heading)
                self.reset()
                self.interaction(self._frames[-1], None)
            except (OSError, RuntimeError, ValueError) as error:
                # As when stdin is closed.
                self.has_quit = True
                print(f"tilesan: cannot use the debugger: {error}", file=sys.stderr)
            finally:
                self._frames = []
        return self._step

    def get_stack(self, f: Any, t: Any) -> tuple[list[tuple[FrameType, int]], int]:
        return [(frame, frame.f_lineno) for frame in self._frames], len(self._frames) - 1

    @property
    def _frame(self) -> FrameType:
        return self._frames[self.curindex]

    # Going on

    def _go(self, step: Step | None) -> bool:
        self._step = step
        return True

    def _depth(self) -> int:
        return self.curindex + 1 - self._script_depth

    def do_continue(self, arg: str) -> bool:
        """c(ont(inue)): run until a breakpoint, in this program or a later one."""
        return self._go(None)

    def do_step(self, arg: str) -> bool:
        """s(tep): run to this program's next statement, even in a function that is called."""
        return self._go(Step(sys.maxsize))

    def do_next(self, arg: str) -> bool:
        """n(ext): run to the next statement of this function, or until it returns."""
        return self._go(Step(self._depth()))

    def do_return(self, arg: str) -> bool:
        """r(eturn): run until this function is about to return."""
        return self._go(Step(self._depth(), sys.maxsize))

    def do_until(self, arg: str) -> bool:
        """unt(il) [LINE]: run until that line, or a later one than this, or a return."""
        if arg and not arg.isdecimal():
            self.error(f"{arg!r} is not a line")
            return False
        return self._go(Step(self._depth(), int(arg or self._frame.f_lineno + 1)))

    def do_quit(self, arg: str) -> bool:
        """q(uit): stop debugging. The script runs on, checked, to its report."""
        self.message("tilesan: no more stops; the script runs on")
        self.has_quit = True
        return self._go(None)

    def do_EOF(self, arg: str) -> bool:
        """The end of the input is `quit`."""
        self.message("")
        return self.do_quit(arg)

    def do_jump(self, arg: str) -> None:
        """This command does not work in a kernel."""
        self.error("that command does not work in a kernel")

    do_c = do_cont = do_continue
    do_s, do_n, do_r, do_unt = do_step, do_next, do_return, do_until
    do_q = do_exit = do_quit
    do_j = do_run = do_restart = do_debug = do_commands = do_jump

    # Looking

    def do_args(self, arg: str) -> None:
        """a(rgs): show the function's variables."""
        for name, value in self._frame.f_locals.items():
            self.message(f"{name} = {value!r}")

    def do_display(self, arg: str) -> None:
        """display [EXPRESSION]: show it at every stop."""
        if arg and arg not in self._displayed:
            self._displayed.append(arg)
        self.preloop()

    def do_undisplay(self, arg: str) -> None:
        """undisplay [EXPRESSION]: show it, or any, no more."""
        self._displayed = [each for each in self._displayed if arg and each != arg]

    def preloop(self) -> None:
        for expression in self._displayed:
            try:
                shown = repr(eval(expression, self._frame.f_globals, self._frame.f_locals))
            except Exception as error:
                shown = f"** {type(error).__name__}: {error}"
            self.message(f"display {expression}: {shown}")

    do_a = do_args

    # Breakpoints

    def do_break(self, arg: str, temporary: int = False) -> None:
        """b(reak) [[FILE:]LINE[@PROGRAM] [, CONDITION]]: add a breakpoint, or list them."""
        if not arg:
            for each in self._breakpoints.all:
                self.message(printable(str(each)))
            return
        text, condition = _split_condition(arg)
        if text.partition("@")[0].isdecimal():
            text = f"{self._frame.f_code.co_filename}:{text}"
        try:
            added = self._breakpoints.add(text)
        except ValueError as error:
            self.error(str(error))
            return
        added.condition, added.is_temporary = condition or None, bool(temporary)
        self.message(printable(f"Breakpoint {added.number} at {text}"))
        if obstacle := self._breakpoints.obstacle(added.place):
            self.error(printable(f"so far, {obstacle}"))

    def do_tbreak(self, arg: str) -> None:
        """tbreak: as break, but it is removed once it has stopped."""
        self.do_break(arg, temporary=True)

    def _numbered(self, words: Sequence[str]) -> Iterator[Breakpoint]:
        for word in words:
            found = [each for each in self._breakpoints.all if str(each.number) == word]
            if not found:
                self.error(f"there is no breakpoint {word!r}; `break` lists them")
            yield from found

    def do_clear(self, arg: str) -> None:
        """cl(ear) [NUMBER ...]: remove those breakpoints, or all."""
        for each in list(self._numbered(arg.split()) if arg else self._breakpoints.all):
            self._breakpoints.all.remove(each)
            self.message(printable(f"Deleted breakpoint {each.number} at {each.text}"))

    def do_enable(self, arg: str) -> None:
        """enable NUMBER ..."""
        for each in self._numbered(arg.split() or [""]):
            each.is_enabled = True

    def do_disable(self, arg: str) -> None:
        """disable NUMBER ..."""
        for each in self._numbered(arg.split() or [""]):
            each.is_enabled = False

    def do_condition(self, arg: str) -> None:
        """condition NUMBER [EXPRESSION]: stop there only if it is true in some lane."""
        number, _, condition = arg.partition(" ")
        for each in self._numbered([number]):
            each.condition = condition.strip() or None

    def do_ignore(self, arg: str) -> None:
        """ignore NUMBER [COUNT]: pass it that many times."""
        number, _, count = arg.partition(" ")
        if not (count := count.strip() or "0").isdecimal():
            self.error(f"{count!r} is not a count")
            return
        for each in self._numbered([number]):
            each.to_ignore = int(count)

    do_b, do_cl = do_break, do_clear


def _split_condition(text: str) -> tuple[str, str]:
    """A comma within a program has no space after it, or is in brackets."""
    depth = 0
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth and ("@" not in text[:at] or text[at + 1 :][:1] == " "):
            return text[:at].strip(), text[at + 1 :].strip()
    return text.strip(), ""
