"""Reading on every core. Opening an image holds Python's lock, so threads would not do."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from sarship.files.rasters import reading_images

# Each may hold a scene's archive in memory.
MAX_PROCESSES = 8
ITEMS_AT_ONCE = 5000
CHUNKS_AT_ONCE = 100
_work: Callable[[Any], Any]


def parallel_map[T, R](work: Callable[[T], R], items: Sequence[T], worthwhile: bool) -> Iterator[R]:
    """`map`, in order. A process that is itself one of several works alone."""
    processes = min(len(items), os.process_cpu_count() or 1, MAX_PROCESSES)
    if not worthwhile or processes < 2 or multiprocessing.parent_process():
        with reading_images():
            yield from map(work, items)
        return
    # A forked process starts with the libraries loaded, and with the parent's log handler.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    chunk = min(len(items), ITEMS_AT_ONCE) // CHUNKS_AT_ONCE + 1
    with ProcessPoolExecutor(processes, context, _begin, (work,)) as pool:
        yield from pool.map(_do, items, chunksize=chunk, buffersize=CHUNKS_AT_ONCE)


def _begin(work: Callable[[Any], Any]) -> None:
    """The work comes once, since it may hold a list of every file."""
    global _work
    _work = work
    reading_images().__enter__()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its pool."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(item: Any) -> Any:
    return _work(item)
