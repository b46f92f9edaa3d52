"""How a process gets and returns memory."""

import atexit
import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
# The values that glibc settles on by itself in a process that frees large arrays.
USUAL = {M_MMAP_MAX: 65_536, M_MMAP_THRESHOLD: 32 * 2**20, M_TRIM_THRESHOLD: 64 * 2**20}


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """For training steps, which free and allocate the same large arrays again and again.

    Otherwise glibc hands each back to the kernel, and a step on a CPU takes half as long again.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        for option, value in USUAL.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)


def collect_seldom() -> None:
    """Imports make millions of objects that live to the end. Searching them for cycles, as they
    are made and again at exit, would take a quarter of a short command's time."""
    gc.set_threshold(200_000)
    atexit.register(_freeze)


def _freeze() -> None:
    # Triton, which PyTorch's optimisers load, prints pages about leaks if its objects are kept.
    if "triton" not in sys.modules:
        gc.freeze()
