"""`--break` in Gluon kernels: shared memory, and the threads of a program."""

import numpy as np

from gluon_pipelines import LAUNCHES, consumer, whole_numbers
from typist import LOOK, debugging, line_of


def test_a_partition_shows_shared_memory_and_the_frame_that_forked_it():
    typed = "c", LOOK, "keep(a.tensor)", "up", LOOK, "down", "n", LOOK, "q"
    with debugging(line_of(consumer, "warpgroup_mma") + "@0,0", *typed) as session:
        result, expected = LAUNCHES["specialised_matmul"]()
    before, caller, after = session.stops
    (a,) = session.kept
    assert (before.step, before.slot, before.thread, before.a.block_shape) == (1, 1, 0, (64, 64))
    assert np.array_equal(a, whole_numbers(*a.shape).numpy())
    assert np.array_equal(before.a_slots[1], a[:64, 64:128])
    product = before.a_slots[1].astype(np.float32) @ before.b_slots[1].astype(np.float32)
    assert np.array_equal(after.sums - before.sums, product) and product.any()
    assert "warp_specialize" in caller.source and caller.c.base.argument == "c"
    assert result.equal(expected) and not session.report.findings
