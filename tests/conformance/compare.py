"""Runs the cases here, and reports how they differ from a recording."""

import collections
from dataclasses import dataclass, field

import numpy as np
import triton

from answers import digest
from differences import differing_lanes
from tolerances import TOLERANCES, canonical_bits, errors

SHOWN_LANES = 4
# From best to worst. A case has the grade of its worst lane.
GRADES = EQUAL, WITHIN, KNOWN, WRONG = "equal", "within tolerance", "known differences", "wrong"


@dataclass
class Verdict:
    mismatch: list[str]  # empty if the case passed
    largest_error: float = np.inf
    lanes: collections.Counter = field(default_factory=collections.Counter)  # by grade

    @property
    def grade(self):
        return WRONG if self.mismatch else max(+self.lanes, key=GRADES.index)


def _release(version):
    return tuple(int(part) for part in version.split(".")[:2])


def _reason_to_skip(case, recording):
    installed, recorded = _release(triton.__version__), _release(recording.machine["triton"])
    if case.name in recording.refused:
        return "the GPU's compiler refuses it"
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
    if isinstance(outcome, Exception):
        return Verdict(f"{type(outcome).__name__}: {outcome}".splitlines()[:12])
    if answer is None or (answer.lane_count, answer.kept.format) != (
        outcome.bits.size,
        case.format,
    ):
        return Verdict(["the recording has no answer of this name, type and size: record again"])
    tolerance, lanes = TOLERANCES[case.tolerance], answer.kept_lanes
    floor, growth = (
        case.own_lanes(value)[lanes] if np.ndim(value) else value
        for value in (case.floor, case.growth)
    )
    got = outcome[lanes]
    error = errors(got, answer.kept, tolerance, floor) / growth
    known = (error > tolerance.ulps) & differing_lanes(case, answer.lane_count)[lanes]
    error[known] = 0
    wrong = np.flatnonzero(error > tolerance.ulps)
    equal = canonical_bits(got, tolerance) == canonical_bits(answer.kept, tolerance)
    counts = collections.Counter({EQUAL: equal.sum(), KNOWN: known.sum(), WRONG: wrong.size})
    counts[WITHIN] = lanes.size - counts.total()
    if wrong.size == 0:
        if answer.digest and answer.digest != digest(case, outcome):
            return Verdict(["lanes outside the sample differ; a full recording would show which"])
        return Verdict([], error.max(), counts)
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
    return Verdict(lines, error.max(), counts)


def _print_groups(largest_errors):
    print(f"{'group':<14}{'tolerance':<14}{'cases':>6}{'largest error':>15}{'allowed':>13}")
    for (group, name), seen in sorted(largest_errors.items()):
        print(f"{group:<14}{name:<14}{len(seen):>6}{max(seen):>15.3g}{TOLERANCES[name].ulps:>13}")


def _print_grades(unit, counts):
    graded = ", ".join(f"{counts[grade]:,} {grade}" for grade in GRADES)
    print(f"{counts.total():,} {unit}: {graded}")


def compare(launches, recording, is_selected):
    """Returns whether some case passed and none failed."""
    print("answers of {gpu}, Triton {triton}, torch {torch}".format(**recording.machine))
    largest_errors = collections.defaultdict(list)
    case_grades, lane_grades, skipped = collections.Counter(), collections.Counter(), 0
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
            verdict = judge(case, outcomes[case.name], recording.answers.get(case.name))
            group = case.name.partition("/")[0]
            largest_errors[group, case.tolerance].append(verdict.largest_error)
            case_grades[verdict.grade] += 1
            lane_grades += verdict.lanes
            if verdict.mismatch:
                print(f"FAIL {case.name}: " + "\n    ".join(verdict.mismatch), flush=True)
    _print_groups(largest_errors)
    _print_grades("cases", case_grades)
    _print_grades("lanes", lane_grades)
    failed = case_grades[WRONG]
    passed = case_grades.total() - failed
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return passed > 0 and failed == 0
