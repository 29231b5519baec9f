"""Threads that wait for XLA, so that the caller stays free to print, and to take Ctrl-C."""

import os
import queue
import threading
from collections.abc import Callable

Job = Callable[[], None]

# The inboxes of the threads that have nothing to do.
_idle: list[queue.SimpleQueue[tuple[Job, Job]]] = []
os.register_at_fork(after_in_child=_idle.clear)


def start(job: Job, announce: Job = lambda: None) -> None:
    """Neither may raise. The thread is free again before it announces the end of its job."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="tilesan", daemon=True).start()
    inbox.put((job, announce))


def _serve(inbox: queue.SimpleQueue[tuple[Job, Job]]) -> None:
    while True:
        job, announce = inbox.get()
        job()
        _idle.append(inbox)
        announce()
        del job, announce  # they hold the call's arrays
