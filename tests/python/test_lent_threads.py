"""Launches run on the threads of PyTorch's OpenMP runtime, where that is safe."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, ctypes, os, signal, sys
import torch, triton, triton.language as tl

@triton.jit
def halve(x, out):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at) * 0.5)

def launch(threads):
    import numpy as np, tilesan
    x, out = np.full(1 << 22, 2, np.int32), np.zeros(1 << 22, np.int32)  # denormals
    with tilesan.checking(threads=threads):
        halve[(4096,)](*(torch.from_numpy(each.view(np.float32)) for each in (x, out)))
    assert (out == 1).all()
    return len(os.listdir("/proc/self/task"))

def in_fork(action):
    if os.fork() == 0:
        signal.alarm(60)
        action()
        os._exit(0)
    assert os.wait()[1] == 0

@contextlib.contextmanager
def no_room_for_a_thread():
    libc, old, new = ctypes.CDLL(None), *(ctypes.create_string_buffer(256) for _ in range(2))
    libc.pthread_getattr_default_np(old), libc.pthread_getattr_default_np(new)
    libc.pthread_attr_setstacksize(new, ctypes.c_size_t(1 << 60))
    assert libc.pthread_setattr_default_np(new) == 0
    yield
    libc.pthread_setattr_default_np(old)

torch.set_num_threads(3)
"""

STEPS = {
    "borrowed, once there is room for their stacks": """
alone = launch(1)
with no_room_for_a_thread():
    assert launch(3) == alone
assert launch(2) == alone and launch(3) == alone + 2
in_fork(lambda: (launch(3), torch.ones(1 << 22).sum()))
launch(3)
assert torch.get_num_threads() == 3
""",
    "started while flushing, and forked before tilesan": """
torch.set_flush_denormal(True)
torch.ones(1 << 22).sum()
torch.set_flush_denormal(False)
in_fork(lambda: launch(3))
launch(3)
""",
}


def run(tmp_path, steps, **environment):
    (script := tmp_path / "script.py").write_text(SCRIPT + steps)
    environment = {**os.environ, "MKL_DYNAMIC": "FALSE", **environment}
    subprocess.run([sys.executable, script], env=environment, check=True, timeout=300)


@pytest.mark.parametrize("name", STEPS)
def test_results_are_right_and_forks_do_not_wait_for_them(tmp_path, name):
    run(tmp_path, STEPS[name])


def test_a_runtime_that_lends_fewer_than_it_has(tmp_path):
    run(tmp_path, "launch(3), launch(3)", OMP_THREAD_LIMIT="2")
