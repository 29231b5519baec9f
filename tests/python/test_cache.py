"""The cache of kernels on disk saves the front end's work, and never changes what is checked."""

import linecache
import os
import sys
import types
from pathlib import Path

import pytest
import torch
import triton

import tilesan
from tilesan import _store
from tilesan._triton import generator

pytestmark = pytest.mark.usefixtures("hooks")

SOURCE = """\
import enum, math, os, typing, triton, triton.language as tl, settings
STEP, DTYPE, TABLE = tl.constexpr(1), tl.int32, {"extra": 0}

class Pair(typing.NamedTuple):
    first: int

@triton.constexpr_function
def extra():
    return TABLE["extra"] + math.floor(0.5)

@triton.jit
def put(pointer, value):
    tl.store(pointer, value)

def make(shift):
    @triton.jit
    def kernel(out, n, SCALE: tl.constexpr):
        i = tl.arange(0, 4)
        value = Pair(i * STEP + n + shift + settings.BIAS + extra()).first
        put(out + i, value.to(DTYPE) * SCALE)
    return kernel

kernel = make(tl.constexpr(0))
"""
SAMPLE = Path(__file__).parents[1] / "golden" / "stored" / "cache.v1"
KEY = bytes(32)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILESAN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def launch(cache, monkeypatch):
    """Defines the kernel anew, as another process would. Tells whether the front end ran."""
    generated, generate = [], generator.generate
    monkeypatch.setattr(generator, "generate", lambda *a: generated.append(a) or generate(*a))

    def launch(source=SOURCE, file="<cached>", bias=0, size=4, n=200, scale=1, **options):
        settings = types.ModuleType("settings")
        settings.BIAS = triton.language.constexpr(bias)
        monkeypatch.setitem(sys.modules, "settings", settings)
        monkeypatch.setitem(linecache.cache, file, (0, None, source.splitlines(True), file))
        names = {"__name__": "cached"}
        exec(compile(source, file, "exec"), names)
        out = torch.zeros(size, device="cuda")
        generated.clear()
        names["kernel"][1,](out, n, scale, **options)
        return bool(generated), out[1].item()

    return launch


def test_second_definition_skips_the_front_end(launch):
    assert [launch(), launch()] == [(True, 201), (False, 201)]


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("tl.constexpr(1)", "tl.constexpr(2)", 202),
        ("tl.int32", "tl.int8", 201 - 256),
        ('"extra": 0', '"extra": 5', 206),
        ("floor(0.5)", "floor(1.5)", 202),
        ("tl.constexpr(0)", "tl.constexpr(3)", 204),
        ("pointer, value)\n", "pointer, -value)\n", -201),
    ],
)
def test_edit_is_seen(launch, old, new, result):
    launch()
    assert launch(SOURCE.replace(old, new)) == (True, result)


@pytest.mark.parametrize(
    ("definition", "read", "is_kept"),
    [
        ("class Mode(enum.IntEnum):\n A = 1\n f = property(lambda _: {})", "Mode.A.f", True),
        ("class Mode(enum.Enum):\n A = 1\nMode.A.bias = {}", "Mode.A.bias", True),
        ("class Meta(type): X = {}\nclass Mode(metaclass=Meta): pass", "Mode.X", True),
        ("put.BIAS = {}", "put.BIAS", True),
        ("settings.X = {}", "vars(settings)['X']", False),
        (
            "class Lazy(type(os)): X = {}\nTABLE['m'] = lambda m=Lazy('m'): m",
            "TABLE['m']().X",
            False,
        ),
    ],
)
def test_value_that_is_reached_indirectly_is_seen(launch, definition, read, is_kept):
    source = SOURCE.replace("math.floor(0.5)", read) + definition
    results = [launch(source.replace("{}", bias)) for bias in "011"]
    assert results == [(True, 201), (True, 202), (not is_kept, 202)]


def test_what_is_not_in_the_source_is_seen(launch, monkeypatch):
    launch()
    assert launch(bias=7) == (True, 208)
    assert launch(n=1) == (True, 2)
    assert launch(scale=1.0) == launch(scale=True) == launch(num_ctas=2) == (True, 201)
    monkeypatch.setenv("TRITON_F32_DEFAULT", "ieee")
    assert launch() == (True, 201)
    monkeypatch.setattr(triton.language, "arange", triton.language.core.builtin(_even_arange))
    assert launch(size=8) == (True, 0)


def test_configs_share_a_text_unless_it_depends_on_them(launch):
    assert [launch(), launch(num_warps=2, num_stages=1)] == [(True, 201), (False, 201)]
    source = SOURCE.replace("+ extra()", "+ tl.extra.cuda.num_warps()")
    results = [launch(source, num_warps=warps) for warps in (4, 2, 4)]
    assert results == [(True, 205), (True, 203), (False, 205)]


def _even_arange(start, end, _semantic=None):
    return _semantic.mul(_semantic.arange(start.value, end.value), 2, False)


def test_findings_name_the_present_file_and_line(launch):
    def place(*args):
        with tilesan.checking(), pytest.raises(tilesan.KernelFault) as caught:
            launch(*args, size=3)
        return caught.value.finding.file, caught.value.finding.line

    moved = SOURCE.replace("\n\n@triton.jit\ndef put", "\n@triton.jit\ndef put")
    moved = moved.replace("def make", "\ndef make")
    assert [place(), place()] == [("<cached>", 13)] * 2
    assert place(moved) == ("<cached>", 12)
    assert place(SOURCE, "<other>") == ("<other>", 13)


def test_function_that_reads_the_world_is_run_again(launch, monkeypatch):
    source = SOURCE.replace("math.floor(0.5)", "int(os.environ['EXTRA'])")
    for extra in (1, 2):
        monkeypatch.setenv("EXTRA", str(extra))
        assert launch(source) == (True, 201 + extra)


def test_printing_and_warning_happen_every_time(launch, capsys):
    for _ in range(2):
        launch(SOURCE.replace("    tl.store", "    tl.static_print('hello')\n    tl.store"))
        assert capsys.readouterr().out == "hello\n"
        with pytest.warns(UserWarning, match="non-boolean condition"):
            launch(SOURCE.replace("pointer, value)\n", "pointer, tl.where(value, 1, 2))\n"))


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + bytes(9)],
    ids=["empty", "cut", "overwritten"],
)
def test_damaged_entry_is_replaced(launch, cache, damage):
    launch()
    (entry,) = cache.glob("*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [launch(), launch()] == [(True, 201), (False, 201)]


def test_cache_that_cannot_be_written_is_done_without(launch, cache):
    cache.write_text("a file")
    assert [launch(), launch()] == [(True, 201)] * 2


def test_full_disk_leaves_nothing(cache, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    _store.write(str(cache), KEY, "text")
    assert list(cache.glob("*/*")) == []


def test_place_and_switch(monkeypatch):
    monkeypatch.setenv("TILESAN_CACHE", "off")
    assert _store.folder() is None
    monkeypatch.delenv("TILESAN_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "/caches")
    assert _store.folder() == "/caches/tilesan"


def test_least_recently_used_go_first(cache, monkeypatch):
    monkeypatch.setattr(_store, "_MOST_BYTES", 250 * _store._FOLDERS)
    root, keys = str(cache), [bytes([0, number] * 16) for number in range(3)]
    for age, key in enumerate(keys[:2]):
        _store.write(root, key, "text")
        os.utime(cache / "00" / key.hex(), (age, age))
    (cache / "00" / "notes").write_text("the user's" * 100)
    _store.read(root, keys[0])
    _store.write(root, keys[2], "text")
    assert [_store.read(root, key) for key in keys] == ["text", None, "text"]
    assert (cache / "00" / "notes").exists()


def test_version_1_is_read_only_under_its_own_key(cache):
    other = bytes([0, 1] * 16)
    (cache / "00").mkdir(parents=True)
    for key in (KEY, other):
        (cache / "00" / key.hex()).write_bytes(SAMPLE.read_bytes())
    assert [_store.read(str(cache), key) for key in (KEY, other)] == ["a kernel's text", None]
