"""Running a part of a test in a child, where it may lower the limits of the process."""

import multiprocessing

PATIENCE = 120  # seconds; only a hang reaches it


def in_a_fork(function):
    """What it returns, which must be small."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(function()))
    child.start()
    child.join(PATIENCE)
    child.kill()
    assert child.exitcode == 0
    return results.get()
