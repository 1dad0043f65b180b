import platform
import subprocess
import sys

import pytest

# Each item frees 2 MB of blocks, between ones that stay and keep them from the heap's end.
FRAGMENTING = """
import psutil
from core.support.flow import Job
from core.support.progress import silent

def size():
    return psutil.Process().memory_info().rss / 2**20

blocks = [[b"x" * (2**16 + n) for n in range(33)] for _ in range(64)]
before = size()

def finish(at):
    del blocks[at][1:]

list(Job("Working", range(64), None, 4, int, len, finish).results(silent))
print(before - size())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_memory_that_items_free_goes_back_to_the_system():
    done = subprocess.run([sys.executable, "-c", FRAGMENTING], capture_output=True, check=True)
    assert float(done.stdout) > 100  # MB, of 128
