"""How a process gets and returns memory."""

import atexit
import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Otherwise glibc hands each large array back to the kernel, and a quarter of a training
    step goes on getting the pages again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(option, value)


def collect_seldom() -> None:
    """Imports make millions of objects that live to the end. Searching them for cycles, as they
    are made and again at exit, would take a quarter of a short command's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
