"""Runs jobs on Dask.

Each thread of a worker hands its jobs to a process of its own, which keeps the networks loaded. A study that crashes
or hangs then costs only that process, and never a cluster's worker.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Timer
from typing import Any

from polarwall.cohort.outcomes import Failure, Fault, caught
from polarwall.core.child import Child
from polarwall.core.errors import InputError
from polarwall.core.threads import LIMIT, cores

try:
    import dask
    from distributed import Client, KilledWorker, Scheduler, SpecCluster, Worker, as_completed
    from distributed.system import MEMORY_LIMIT
except ModuleNotFoundError as error:
    raise InputError('A batch needs Dask. In a clone of polarwall, run: pip install ".[batch]"') from error

WORKER_BYTES = 2 * 10**9
CONNECTING_S = 30  # A scheduler that was started just now may need that long.
ATTEMPTS = 2  # The first crash may have been another program's fault, as when memory runs out.
ONE_THREAD = dict.fromkeys([LIMIT, "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
CRASH = "It ended the process that worked on it, more than once. Check the memory, or try `polarwall analyze` on it."

_idle: SimpleQueue[Child] = SimpleQueue()


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> Iterator[Client]:
    """Local workers talk within this process, so nobody else can hand them work."""
    with ExitStack() as stack:
        address: Any = scheduler
        if scheduler is None:
            stack.callback(_close_idle)
            count = workers or max(1, min(cores(), MEMORY_LIMIT // WORKER_BYTES))
            address = stack.enter_context(_local_cluster(count))
        try:
            client = stack.enter_context(Client(address, timeout=CONNECTING_S, set_as_default=False))
        except (OSError, ValueError) as error:
            remedy = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
            raise InputError(f"No Dask scheduler answers at {scheduler}. {remedy}") from error
        yield client


def _local_cluster(threads: int) -> SpecCluster:
    """Dask always starts two web servers, by default on every network. Here they have no pages, and stay local."""
    local = {"protocol": "inproc://", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    worker = {"cls": Worker, "options": local | {"nthreads": threads, "memory_limit": 0}}
    with dask.config.set({f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}):
        return SpecCluster({0: worker}, {"cls": Scheduler, "options": local}, silence_logs=logging.CRITICAL)


def each_done(
    client: Client, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], timeout_s: float
) -> Iterator[tuple[int, Any]]:
    """Each job's index, and its result or a Failure, as they come."""
    futures = client.map(_Guarded.run, [_Guarded(function, job, timeout_s) for job in jobs], pure=False)
    indices, done = {future.key: index for index, future in enumerate(futures)}, as_completed(futures, loop=client.loop)
    del futures
    for future in done:
        try:
            result = future.result()
        except KilledWorker:
            result = Failure(Fault.CRASHED, "Each worker that took it was lost. Run the batch again.")
        except CancelledError as error:
            raise InputError("The scheduler was lost. Start it again, and this command resumes.") from error
        yield indices[future.key], result
        future.release()


class _Guarded:
    """Not a dataclass, which Dask would take apart in search of tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float) -> None:
        self.function, self.arguments, self.timeout_s = function, arguments, timeout_s

    def run(self) -> Any:
        for attempt in range(ATTEMPTS):
            child, deadline = _child(new=attempt > 0), time.monotonic() + self.timeout_s
            (timer := Timer(self.timeout_s, child.kill)).daemon = True
            timer.start()
            try:
                result = child.call(caught, self.function, *self.arguments)
            except ChildProcessError:
                child.close()
                if time.monotonic() >= deadline:
                    remedy = "Check its disk, or raise --timeout."
                    return Failure(Fault.TIMED_OUT, f"It was stopped after {self.timeout_s:g} s. {remedy}")
            else:
                _idle.put(child)
                return result
            finally:
                timer.cancel()
        return Failure(Fault.CRASHED, CRASH)


def _child(new: bool) -> Child:
    if not new:
        with suppress(Empty):
            return _idle.get_nowait()
    return Child(environment=ONE_THREAD)


def _close_idle() -> None:
    while not _idle.empty():
        _idle.get().close()
