"""Runs the cases here, and reports how they differ from a recording."""

import collections

import numpy as np
import triton

from answers import digest
from differences import differing_lanes
from tolerances import TOLERANCES, errors

SHOWN_LANES = 4


def _release(version):
    return tuple(int(part) for part in version.split(".")[:2])


def _reason_to_skip(case, recording):
    installed, recorded = _release(triton.__version__), _release(recording.machine["triton"])
    if case.name in recording.refused:
        return "the GPU's compiler refuses it"
    answer = recording.answers.get(case.name)
    if answer and differing_lanes(case, answer.lane_count).all():
        return "a known difference"
    if case.removed_in and installed >= case.removed_in:
        return "Triton {}.{} removed it".format(*case.removed_in)
    if case.changed_in and (installed >= case.changed_in) != (recorded >= case.changed_in):
        return "Triton {}.{} changed its meaning".format(*case.changed_in)
    return None


def _outcomes(launch, cases):
    """Each case's output or exception. One case that raises must not fail its neighbours."""
    try:
        return launch.run(cases)
    except Exception as error:
        if len(cases) == 1:
            return {cases[0].name: error}
    return {case.name: _outcomes(launch, [case])[case.name] for case in cases}


def judge(case, outcome, answer):
    """Returns the largest error in ulps, and lines that describe the mismatch if there is one."""
    if isinstance(outcome, Exception):
        return np.inf, f"{type(outcome).__name__}: {outcome}".splitlines()[:12]
    if answer is None or (answer.lane_count, answer.kept.format) != (
        outcome.bits.size,
        case.format,
    ):
        return np.inf, ["the recording has no answer of this name, type and size: record again"]
    tolerance, lanes = TOLERANCES[case.tolerance], answer.kept_lanes
    floor, growth = (
        case.own_lanes(value)[lanes] if np.ndim(value) else value
        for value in (case.floor, case.growth)
    )
    got = outcome[lanes]
    error = errors(got, answer.kept, tolerance, floor) / growth
    error[differing_lanes(case, answer.lane_count)[lanes]] = 0
    wrong = np.flatnonzero(error > tolerance.ulps)
    if wrong.size == 0:
        if answer.digest and answer.digest != digest(case, outcome):
            return np.inf, ["lanes outside the sample differ; a full recording would show which"]
        return error.max(), []
    lines = [f"{wrong.size} of {lanes.size} lanes are not within `{case.tolerance}`"]
    for index in wrong[:SHOWN_LANES]:
        parts = [
            f"{name} {case.own_lanes(values).describe(lanes[index])}"
            for name, values in case.operands.items()
        ]
        parts += [f"got {got.describe(index)}", f"want {answer.kept.describe(index)}"]
        if tolerance.ulps:
            parts.append(f"{error[index]:.3g} ulps")
        lines.append(f"lane {lanes[index]}: {', '.join(parts)}")
    return error.max(), lines


def _print_groups(largest_errors):
    print(f"{'group':<14}{'tolerance':<14}{'cases':>6}{'largest error':>15}{'allowed':>13}")
    for (group, name), seen in sorted(largest_errors.items()):
        print(f"{group:<14}{name:<14}{len(seen):>6}{max(seen):>15.3g}{TOLERANCES[name].ulps:>13}")


def compare(launches, recording, is_selected):
    """Returns whether some case passed and none failed."""
    print("answers of {gpu}, Triton {triton}, torch {torch}".format(**recording.machine))
    largest_errors = collections.defaultdict(list)
    passed = failed = skipped = 0
    for launch in launches:
        cases = []
        for case in launch.cases:
            if not is_selected(case.name):
                continue
            if reason := _reason_to_skip(case, recording):
                print(f"SKIP {case.name}: {reason}")
                skipped += 1
            else:
                cases.append(case)
        outcomes = _outcomes(launch, cases) if cases else {}
        for case in cases:
            error, mismatch = judge(case, outcomes[case.name], recording.answers.get(case.name))
            largest_errors[case.name.partition("/")[0], case.tolerance].append(error)
            if mismatch:
                print(f"FAIL {case.name}: " + "\n    ".join(mismatch), flush=True)
                failed += 1
            else:
                passed += 1
    _print_groups(largest_errors)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return passed > 0 and failed == 0
