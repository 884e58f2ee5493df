"""Work on several cores. The networks and the resampling leave Python's lock, so threads are enough.

Each network runs on one thread, and its batches are shared out. That is faster than sharing out each small layer,
and the numbers do not depend on how many cores there are.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

LIMIT = "OMP_NUM_THREADS"  # Clusters and Dask set it, and users know it.
MOST_THREADS = 8  # More would only wait for the lock.

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    limit = os.environ.get(LIMIT, "")
    return max(1, int(limit)) if limit.isdecimal() else min(cores(), MOST_THREADS)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    items = list(items)
    if (count := min(thread_count(), len(items))) < 2:
        return [*map(function, items)]
    with ThreadPoolExecutor(count) as threads:
        return [*threads.map(function, items)]
