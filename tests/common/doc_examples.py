"""Follows a page of the docs from top to bottom, in a folder of its own, as a newcomer would."""

import doctest
import glob
import re
import shlex
import shutil
from pathlib import Path
from textwrap import indent

import numpy as np
import pytest

import commands
import tilesan
from doc_pages import PAGES, ROOT, assert_is_in, blocks

STAND_INS = ROOT / "tests/docs"
FRAMES = STAND_INS / "frames"
TRITON, PALLAS = "triton", "pallas"
_IMPORTS = {
    TRITON: "import pytest, tilesan, torch, triton, numpy as np, triton.language as tl\n",
    PALLAS: "import jax, pytest, tilesan, jax.numpy as jnp, numpy as np; from jax import P, lax; "
    "from jax.experimental import pallas as pl; from jax.experimental.pallas import tpu as pltpu\n",
}
_SIGNS = {PALLAS: r"\b(jax|pl|pltpu|plgpu)[. ]|pallas", TRITON: r"\b(torch|triton|tl)\b"}
_PROGRAMS = ("tilesan", "tilesan-replay", "pytest")
# CI's own stages do these.
_SETTING_UP = (["make", "demo"], ["make", "test"], ["pip", "install", "."])
_HOLE = re.compile(r"^( *)\.\.\.  # The example goes here\.\n", re.MULTILINE)
_PROMPT = "(Pdb) "


def each_page(framework):
    pages = [page for page in PAGES if framework in (each for each, _ in _examples(page))]
    return pytest.mark.parametrize("page", pages)


def follow(page, framework):
    """Runs those of its examples that need that framework."""
    for folder in (ROOT / "examples", STAND_INS):
        shutil.copytree(folder, ".", dirs_exist_ok=True)
    for folder in ("examples", "bench"):
        Path(folder).symlink_to(ROOT / folder)
    reader = _Reader(framework)
    for block in blocks(page):
        if "file" in block.marks:
            Path(block.marks["file"]).write_text(block.text, encoding="utf-8")
    for needed, block in _examples(page):
        if needed == framework:
            reader.read(block)
    reader.move_on()


def _examples(page):
    """Each block that is run, with its framework: that of the one before, if nothing shows it."""
    framework, saved = TRITON, {}
    for block in blocks(page):
        if "file" in block.marks:
            saved[block.marks["file"]] = block.text
        elif block.language != "text" and not block.marks.keys() & {"skip", "by"}:
            for part in _parts(block):
                if not _is_output(part) and "fix" not in part.marks:
                    text = _with_scripts(part, saved)
                    shown = (name for name, signs in _SIGNS.items() if re.search(signs, text))
                    framework = next(shown, TRITON if "pytest" in text else framework)
                yield framework, part


def _parts(block):
    """A block for each command."""
    if block.language == "sh":
        return [block._replace(text=line) for line in block.text.replace("\\\n", "").splitlines()]
    if not block.language and block.text.startswith("$ "):
        return [block._replace(text=part) for part in re.split(r"(?m)^(?=\$ )", block.text)[1:]]
    return [block]


def _is_output(block):
    return not block.language and "of" not in block.marks and not block.text.startswith("$ ")


def _with_scripts(block, saved):
    text = " ".join((block.text, *block.marks.values()))
    for name in re.findall(r"[\w/]+\.py", text):
        paths = (folder / name for folder in (ROOT, ROOT / "examples", STAND_INS, FRAMES))
        text += saved.get(name, "") + "".join(path.read_text() for path in paths if path.exists())
    return text


class _Reader:
    def __init__(self, framework):
        self._imports = _IMPORTS[framework]
        self._output, self._is_exact = "", True
        self._example = None
        # An example's findings must be quoted.
        self._unquoted = None

    def read(self, block):
        if "from" in block.marks:
            assert_is_in(block.text, (ROOT / block.marks["from"]).read_text(), block.place)
        elif block.language:
            self.move_on()
            ways = {"sh": self._command, "python": self._python, "toml": self._settings}
            assert block.language in ways, f"{block.place} is neither run nor excused"
            ways[block.language](block)
        else:
            self._quotation(block)

    def move_on(self):
        assert not self._unquoted, f"{self._unquoted} is not clean:\n{self._output}"

    def _quotation(self, block):
        quoted, command = block.text, block.marks.get("of")
        if quoted.startswith("$ "):
            command, _, quoted = quoted[2:].partition("\n")
        if command:
            self.move_on()
            typed = re.findall(rf"(?m)^{re.escape(_PROMPT)}(.*\n)", quoted)
            self._command(block._replace(text=command), "".join(typed))
        if quoted.strip():
            assert_is_in(quoted, self._output, block.place, self._is_exact)
        self._unquoted = None

    def _command(self, block, typed=""):
        words = shlex.split(block.text, comments=True)
        if not words or words in _SETTING_UP:
            return
        assert words[0] in _PROGRAMS, f"{block.place}: {block.text!r} is neither run nor excused"
        words = [each for word in words for each in sorted(glob.glob(word)) or [word]]
        status, self._output = commands.run(*words, typed=typed)
        self._is_exact = True
        said = f"{block.place}: {block.text} exits with {status}:\n{self._output}"
        assert status in (0, 86) and "NO KERNEL LAUNCH" not in self._output, said

    def _python(self, block):
        if block.text.startswith(">>>"):
            return self._session(block)
        if "fix" in block.marks:
            block = self._fixed(block)
        self._example, source = block, block.text
        if "in" in block.marks:
            frame = (FRAMES / block.marks["in"]).read_text()
            source, holes = _HOLE.subn(lambda hole: indent(block.text, hole[1]), frame)
            assert holes == 1
        script = Path(f"example_{block.place.rpartition(':')[2]}.py")
        script.write_text(self._imports + source, encoding="utf-8")
        runner = ["pytest"] if "def test_" in source else ["tilesan", "run"]
        options = shlex.split(block.marks.get("with", ""))
        status, self._output = commands.run(*runner, *options, str(script))
        assert status in (0, 86), f"{block.place} exits with {status}:\n{self._output}"
        is_clean = not status and "warning[" not in self._output
        # One that opens its own session, or sweeps, judges the findings itself.
        judges = re.search(r"tilesan\.(checking|sweep)", source) and "Traceback" not in self._output
        self._unquoted, self._is_exact = None if is_clean or judges else block.place, False

    def _fixed(self, block):
        """The last example, with the block in place of those of its lines."""
        first, _, last = block.marks["fix"].partition("-")
        lines = self._example.text.splitlines(keepends=True)
        margin = re.match(" *", lines[int(first) - 1])[0]
        lines[int(first) - 1 : int(last or first)] = [indent(block.text, margin)]
        return self._example._replace(place=block.place, text="".join(lines))

    def _session(self, block):
        names, complaints = {"np": np, "tilesan": tilesan}, []
        test = doctest.DocTestParser().get_doctest(block.text, names, block.place, None, 0)
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
        runner.run(test, out=complaints.append)
        assert not complaints, "".join(complaints)

    def _settings(self, block):
        Path("pyproject.toml").write_text(block.text, encoding="utf-8")
        options = "--config", "pyproject.toml"
        status, text = commands.run("tilesan", "run", *options, "bias_fixed.py")
        assert status == 0, f"{block.place}:\n{text}"
