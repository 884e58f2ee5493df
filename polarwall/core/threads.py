"""Work on several cores. The networks and the resampling leave Python's lock, so threads are enough.

Each network runs on one thread, and its batches are shared out. That is faster than sharing out each small layer,
and the numbers do not depend on how many cores there are.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Lock

LIMIT = "OMP_NUM_THREADS"  # Clusters and Dask set it, and users know it.
MOST_THREADS = 8  # More would only wait for the lock.


def cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    limit = os.environ.get(LIMIT, "")
    return max(1, int(limit)) if limit.isdecimal() else min(cores(), MOST_THREADS)


def in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. However deeply calls are nested, at most `thread_count` threads work at once."""
    waiting = deque(enumerate(items))
    if not (borrowed := _SPARE.borrow(len(waiting) - 1)):
        return [function(item) for _, item in waiting]
    results: dict[int, Result] = {}
    finishing = count(1)

    def work() -> None:
        try:
            while job := _next_of(waiting):
                results[job[0]] = function(job[1])
        finally:
            waiting.clear()
            if next(finishing) <= borrowed:  # The last to finish hands its core back to the caller.
                _SPARE.give_back()

    with ThreadPoolExecutor(borrowed + 1) as threads:
        try:
            for future in [threads.submit(work) for _ in range(borrowed + 1)]:
                future.result()
        finally:
            waiting.clear()  # After Ctrl+C, nothing more is begun.
    return [results[index] for index in range(len(results))]


@contextmanager
def spare_core() -> Iterator[bool]:
    """Whether the limit left one for other work than threads. They then do without it."""
    borrowed = _SPARE.borrow(1)
    try:
        yield bool(borrowed)
    finally:
        if borrowed:
            _SPARE.give_back()


def _next_of[Item](waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


class _SpareCores:
    """Those that the limit allows beside the caller's own."""

    def __init__(self) -> None:
        self._lock, self._lent = Lock(), 0

    def borrow(self, wanted: int) -> int:
        """As many as are free, without waiting."""
        with self._lock:
            granted = max(0, min(wanted, thread_count() - 1 - self._lent))
            self._lent += granted
            return granted

    def give_back(self) -> None:
        with self._lock:
            self._lent -= 1


_SPARE = _SpareCores()
