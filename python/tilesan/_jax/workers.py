"""Threads that wait for XLA, so that the caller stays free to print, and to take Ctrl-C."""

import os
import queue
import threading
from collections.abc import Callable

Job = Callable[[], None]

# The inboxes of the threads that have nothing to do.
_idle: list[queue.SimpleQueue[Job]] = []
os.register_at_fork(after_in_child=_idle.clear)


def start(job: Job) -> None:
    """The job must not raise."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="tilesan", daemon=True).start()
    inbox.put(job)


def _serve(inbox: queue.SimpleQueue[Job]) -> None:
    while True:
        inbox.get()()
        _idle.append(inbox)
