"""What a trace of Gluon kernels holds: asynchronous operations, and the waits that cover them."""

import numpy as np

from gluon_pipelines import LAUNCHES
from traces import awaited, is_unfinished, launch_of


def test_a_wait_for_groups_is_linked_to_the_copies_that_it_ends():
    launch = launch_of(LAUNCHES["running_sums"], programs=[1])
    copies, waits = launch.select("copy"), launch.select("wait")
    assert launch.programs == [(1, 0, 0)]
    assert {each.operation for each in copies} == {"cp_async"}
    ended = [[each.index for each in awaited(launch, wait)] for wait in waits]
    assert ended == [[each.index] for each in copies[:5]] + [[each.index for each in copies[5:]]]
    fifth, lanes = copies[4], np.arange(128)
    assert (fifth.source.tensor.name, fifth.tensor.name) == ("x_ptr", "slots")
    np.testing.assert_array_equal(fifth.source.offsets, 600 + 512 + lanes)
    np.testing.assert_array_equal(fifth.source.mask, 512 + lanes < 600)
    np.testing.assert_array_equal(fifth.offsets, 128 + lanes)


def test_the_partitions_wait_for_each_other():
    launch = launch_of(LAUNCHES["specialised_matmul"], programs=1)
    on_barriers = [each for each in launch.select("wait") if each.semaphore]
    pairs = {
        (wait.task.thread, tuple((each.task.thread, each.operation) for each in links))
        for wait in on_barriers
        if (links := awaited(launch, wait))
    }
    assert pairs == {(0, ((1, "expect"), (1, "tma_load"), (1, "tma_load"))), (1, ((0, "arrive"),))}
    later, earlier = launch.links.T
    assert (launch.events["end"][later] > launch.events["time"][earlier]).all()


def test_a_product_in_tensor_memory_lasts_until_its_barrier_is_passed():
    launch = launch_of(LAUNCHES["blackwell_matmul"], programs=1, target="b200")
    dot = launch.select("dot")[0]
    (wait,) = [later for later, earlier in launch.links if earlier == dot.index]
    sums = launch.event(dot.index + 1)
    assert (dot.operation, sums.operation, sums.tensor.memory) == ("tcgen05", "tcgen05", "tensor")
    assert len(set(launch.events["end"][[dot.index, sums.index, wait]])) == 1
    assert not any(is_unfinished(launch, each) for each in launch.select("dot"))
