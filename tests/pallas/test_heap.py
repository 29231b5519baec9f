import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, threading
from tilesan import _heap

_heap.share_among_threads()
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
size, later = 16 << 20, []
libc.free(first := libc.malloc(size))
thread = threading.Thread(target=lambda: later.append(libc.malloc(size)))
thread.start()
thread.join()
print(abs(later[0] - first) < size / 2)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it sets only glibc's allocator")
@pytest.mark.parametrize(("chosen", "is_reused"), [({}, True), ({"MALLOC_ARENA_MAX": "8"}, False)])
def test_a_thread_reuses_what_another_freed_unless_the_user_has_chosen(chosen, is_reused):
    if "LD_PRELOAD" in os.environ:
        pytest.skip("a sanitizer has its own allocator")
    inherited = {name: value for name, value in os.environ.items() if "MALLOC" not in name}
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], env=inherited | chosen)
    assert said.split() == [str(is_reused).encode()]
