"""What each launch is told: its checks, its schedule, and how its kernel would be compiled."""

import pytest
import triton

import tilesan
from tilesan import _core
from tilesan._kinds import KINDS

ALL = set(KINDS)
DEFAULT = ALL - {"nan"}


@triton.jit
def idle():
    pass


@pytest.fixture
def told(monkeypatch):
    """Launches a kernel under those options, and gives what the library was told."""
    settings, real = {}, _core.launch_set

    def launch_set(launch, option, value):
        settings[option] = value
        real(launch, option, value)

    def told(num_warps=4, **options):
        settings.clear()
        with tilesan.checking(**options) as report:
            idle[(1,)](num_warps=num_warps)
        assert report.launches == 1
        return settings

    monkeypatch.setattr(_core, "launch_set", launch_set)
    return told


@pytest.mark.parametrize(
    ("checks", "kinds"),
    [
        ("race", {"race"}),
        ("race, nan,", {"race", "nan"}),
        (["race", "overflow,nan"], {"race", "overflow", "nan"}),
        (iter(["race"]), {"race"}),
        ("lowering,capacity,unbound-axis", {"lowering", "capacity", "unbound-axis"}),
        ("no-tile-alignment,no-output-revisit", DEFAULT - {"tile-alignment", "output-revisit"}),
        ("all", ALL),
        ("+nan", ALL),
        ("default,nan", ALL),
        ("no-race", DEFAULT - {"race"}),
        (("no-race", "nan"), ALL - {"race"}),
        ("all,no-race,no-deadlock", ALL - {"race", "deadlock"}),
        ("race,+nan", {"race", "nan"}),
        ("race,no-race", set()),
    ],
)
def test_a_list_selects_kinds(checks, kinds, told):
    bits = told(checks=checks)[_core.CHECKS]
    assert {_core.kind(index).decode() for index in range(64) if bits >> index & 1} == kinds


@pytest.mark.parametrize(
    ("schedule", "number"), [("reverse", -2), (0, 0), ("17", 17), (2**63 - 1, 2**63 - 1)]
)
def test_the_schedule_and_the_residency_are_passed(schedule, number, told):
    settings = told(schedule=schedule, resident=16384)
    assert (settings[_core.SCHEDULE], settings[_core.RESIDENT]) == (number, 16384)


def test_defaults_cost_no_call_and_the_compilers_facts_are_passed(told):
    is_fenced = not triton.__version__.startswith(("3.6.", "3.7.", "3.8."))
    fences = {_core.FENCED_ATOMICS: 1, _core.FENCED_WRITES: 1} if is_fenced else {}
    assert told(checks="default", schedule="forward") == fences
    assert told(num_warps=1) == {_core.WARPS: 1, **fences}


def test_the_options_for_pallas_leave_a_triton_launch_alone(told):
    for_pallas = {"out_of_bounds_reads": "uninitialized", "uninitialized_memory": "zero"}
    assert dict(told(target="v4", **for_pallas)) == told()


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"checks": "races"}, ValueError, "no check 'races'; the nearest is 'race'"),
        ({"checks": "race,no-uninit"}, ValueError, "the nearest is 'uninitialized'"),
        ({"checks": ["+out_of_bounds"]}, ValueError, "the nearest is 'out-of-bounds'"),
        ({"checks": "NaNs"}, ValueError, "the nearest is 'nan'"),
        ({"checks": "no-"}, ValueError, "no check ''"),
        ({"checks": ""}, ValueError, "at least one kind"),
        ({"checks": []}, ValueError, "at least one kind"),
        ({"checks": True}, TypeError, "iterable of strings"),
        ({"checks": b"race"}, TypeError, "iterable of strings"),
        ({"schedule": "random"}, ValueError, "'forward', 'reverse' or a seed"),
        ({"schedule": -1}, ValueError, "seed from 0"),
        ({"schedule": 2**63}, ValueError, "seed from 0"),
        ({"schedule": True}, ValueError, "seed from 0"),
        ({"schedule": [1]}, ValueError, "seed from 0"),
        ({"checks": "semaphore"}, ValueError, "the nearest is 'semaphore-leak'"),
        ({"target": "v6"}, ValueError, "no target 'v6'; the nearest is 'v6e'"),
        ({"target": 5}, TypeError, "target must be a string"),
        ({"devices": 1025}, ValueError, "devices must be from 1 to 1024"),
        ({"devices": "8"}, ValueError, "devices must be from 1 to 1024"),
        ({"out_of_bounds_reads": "clamp"}, ValueError, "'raise' or 'uninitialized'"),
        ({"uninitialized_memory": 0}, ValueError, "'nan' or 'zero'"),
        ({"resident": 0}, ValueError, "resident must be from 1 to 16384"),
        ({"resident": 16385}, ValueError, "resident must be from 1 to 16384"),
    ],
)
def test_a_bad_value_is_refused(options, error, complaint):
    with pytest.raises(error, match=complaint), tilesan.checking(**options):
        pytest.fail("the block ran")
