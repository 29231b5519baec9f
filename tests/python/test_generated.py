"""Random kernels: lazy tiles, dense tiles and a lane-by-lane model must all agree.

TILESAN_SEEDS=5000 tries that many kernels, and TILESAN_SEEDS=123:124 only the one of that seed.
`pytest -rP` shows the verdicts of each batch.
"""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import astuple
from random import Random

import numpy as np
import pytest

import tilesan
from accesses import HAS_BLOCK_POINTERS
from generator.kernels import generate_kernel
from generator.lanes import Undecided
from generator.launches import GRIDS_FOR_GANGS, TEMPERS, generate_launch
from generator.memory import WORST_FIRST
from generator.running import load_kernel, run

SEEDS = range(*map(int, os.environ.get("TILESAN_SEEDS", "100").split(":")))
BATCH = 50
LEAST_SHARES = {"clean": 0.25, "out-of-bounds": 0.1, "out-of-view": 0.08, "overflow": 0.02}


def assert_same_bytes(launch, actual, expected):
    for storage in launch.storages:
        np.testing.assert_array_equal(actual[storage], expected[storage], str(storage))


def assert_same_values(launch, actual, expected):
    """The model has no negative zero."""
    for storage in launch.storages:
        dtype = storage.dtype.array_name
        got, wanted = (canvases[storage].view(dtype) for canvases in (actual, expected))
        np.testing.assert_array_equal(got, wanted, str(storage))


def assert_sentinels_intact(canvases):
    for storage, canvas in canvases.items():
        outside = np.r_[: storage.start, storage.end : canvas.size]
        np.testing.assert_array_equal(canvas[outside], storage.canvas[outside], str(storage))


def check_with_every_kind(function, launch, keep_going):
    """The model knows only bounds, but the modes must agree on the rest too, even in a race."""
    first, *others = (
        run(function, launch, dense=dense, keep_going=keep_going, threads=threads, checks="all")
        for dense, threads in [(False, 1), (True, 1), (False, 3)]
    )
    for other in others:
        assert other.findings == first.findings, "with every check on, the modes differ"
        if not first.refused:
            assert_same_bytes(launch, other.canvases, first.canvases)


def check_launch(kernel, function, launch, keep_going):
    """Returns the launch's worst verdict."""
    lazy = run(function, launch, dense=False, keep_going=keep_going, threads=1)
    dense = run(function, launch, dense=True, keep_going=keep_going, threads=1)
    assert lazy.findings == dense.findings, "lazy and dense tiles differ"
    assert_same_bytes(launch, lazy.canvases, dense.canvases)
    assert_sentinels_intact(lazy.canvases)
    check_with_every_kind(function, launch, keep_going)

    model = kernel.model(launch, keep_going)
    if model.has_race():
        return "racy"
    expected = sorted(model.findings.values(), key=astuple)
    assert sorted(lazy.findings, key=astuple) == expected, "the model differs"
    assert lazy.refused == (not keep_going and any(f.severity == "error" for f in expected))
    assert_same_values(launch, lazy.canvases, model.canvases)

    threaded = run(function, launch, dense=False, keep_going=keep_going, threads=2)
    assert threaded.findings == lazy.findings, "one thread and two differ"
    if threaded.refused:  # later programs may have run
        assert_sentinels_intact(threaded.canvases)
    else:
        assert_same_bytes(launch, threaded.canvases, lazy.canvases)
    kinds = {finding.kind for finding in expected}
    return next((kind for kind in WORST_FIRST if kind in kinds), "clean")


def check_gangs(kernel, function, random):
    """Dense tiles are never ganged."""
    with suppress(Undecided):
        launch = generate_launch(kernel, random, random.choice(TEMPERS[:3]), GRIDS_FOR_GANGS)
        check_with_every_kind(function, launch, keep_going=random.random() < 0.5)


def check_kernel(seed, folder):
    """Yields a verdict for each of several launches."""
    kernel = generate_kernel(seed, HAS_BLOCK_POINTERS)
    path = folder / f"seed_{seed}.py"
    function = load_kernel(kernel, path)
    for number, temper in enumerate([*TEMPERS, "large scalars"]):
        random = Random(f"{seed} {number}")
        keep_going = random.random() < 0.5
        launch = None
        try:
            launch = generate_launch(kernel, random, temper)
            yield check_launch(kernel, function, launch, keep_going)
        except Undecided:
            yield "undecided"
        except Exception as error:
            raise AssertionError(f"{path}, {keep_going=}, {launch}") from error
    if seed % 4 == 0:
        check_gangs(kernel, function, Random(seed))


@pytest.mark.filterwarnings("ignore:tl.make_block_ptr is deprecated")
@pytest.mark.parametrize(
    "seeds", [SEEDS[i : i + BATCH] for i in range(0, len(SEEDS), BATCH)], ids=str
)
def test_lazy_dense_and_model_agree(seeds, tmp_path):
    with tilesan.checking():  # keeps the hooks in place, which makes each inner block quick
        verdicts = Counter(verdict for seed in seeds for verdict in check_kernel(seed, tmp_path))
    print(dict(verdicts))
    if len(seeds) == BATCH:
        assert verdicts["undecided"] + verdicts["racy"] <= 0.15 * verdicts.total(), verdicts
        for verdict, share in LEAST_SHARES.items():
            assert verdicts[verdict] >= share * verdicts.total(), verdicts
