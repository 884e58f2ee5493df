"""Runs jobs on this machine, or on a Dask cluster.

Every job runs in a loky process that keeps the networks loaded. Each process is a pool of its own, because a pool
breaks as a whole: so a study that crashes or hangs costs no other study, and never a cluster's worker.
"""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, closing
from threading import Lock, Thread
from typing import Any

from polarwall.cohort.outcomes import Failure, Fault, caught
from polarwall.core.errors import InputError
from polarwall.core.process import collect_garbage_less_often
from polarwall.core.threads import LIMIT, cores

try:
    import loky
    import psutil
except ModuleNotFoundError as error:
    raise InputError('A batch needs loky. In a clone of polarwall, run: pip install ".[batch]"') from error

WORKER_BYTES = 2 * 10**9
CONNECTING_S = 30  # A scheduler that was started just now may need that long.
ATTEMPTS = 2  # The first crash may have been another program's fault, as when memory runs out.
ORPHAN_CHECK_S = 0.2
ONE_THREAD = dict.fromkeys([LIMIT, "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
CRASH = "It ended the process that worked on it, more than once. Check the memory, or try `polarwall analyze` on it."

Jobs = Sequence[tuple[Any, ...]]  # The arguments of each.


class Processes:
    """Lends one to each job, and keeps it for the next. For any number of threads."""

    def __init__(self) -> None:
        self._lock, self._closed = Lock(), False
        self._idle: list[Executor] = []
        self._alive: set[Executor] = set()

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float) -> Any:
        """The function's result, or a Failure."""
        for attempt in range(ATTEMPTS):
            with self._lock:
                if self._closed:
                    break
                process = self._idle.pop() if self._idle and not attempt else self._start()
            try:
                result = process.submit(caught, function, *arguments).result(timeout_s)
            except TimeoutError:
                self._end(process)
                return Failure(
                    Fault.TIMED_OUT, f"It was stopped after {timeout_s:g} s. Check its disk, or raise --timeout."
                )
            except BrokenProcessPool:
                self._end(process)
            else:
                self._idle.append(process)
                return result
        return Failure(Fault.CRASHED, CRASH)

    def close(self) -> None:
        """At once, even if some are at work."""
        with self._lock:
            self._closed = True
        for process in list(self._alive):
            self._end(process)

    def _start(self) -> Executor:
        process = loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=ONE_THREAD)
        self._alive.add(process)
        return process

    def _end(self, process: Any) -> None:
        self._alive.discard(process)
        process.shutdown(kill_workers=True)


def _prepare(parent: int) -> None:
    """In each new process."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(ORPHAN_CHECK_S)
        os._exit(0)  # Another process may be doing this work again.

    collect_garbage_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to answer.
    Thread(target=end_with_parent, daemon=True).start()


class Machine:
    """Opens no port, so nobody else can hand it work."""

    is_ready = True

    def __init__(self, count: int | None, timeout_s: float) -> None:
        fitting = min(cores(), psutil.virtual_memory().total // WORKER_BYTES)
        self._threads = ThreadPoolExecutor(count or max(1, fitting))  # Each only waits for its process.
        self._processes, self._timeout_s = Processes(), timeout_s

    def each_done(self, function: Callable[..., Any], jobs: Jobs) -> Iterator[tuple[int, Any]]:
        """Each job's index, and its result or a Failure, as they come."""
        futures = [self._threads.submit(self._processes.run, function, job, self._timeout_s) for job in jobs]
        indices = {future: index for index, future in enumerate(futures)}
        for future in as_completed(futures):
            yield indices[future], future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close()


class Cluster:
    def __init__(self, address: str, timeout_s: float) -> None:
        try:
            from distributed import Client
        except ModuleNotFoundError as error:
            raise InputError('A cluster needs Dask. In a clone of polarwall, run: pip install ".[batch]"') from error
        try:
            self._client = Client(address, timeout=CONNECTING_S, set_as_default=False)
        except (OSError, ValueError) as error:
            remedy = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
            raise InputError(f"No Dask scheduler answers at {address}. {remedy}") from error
        self._timeout_s = timeout_s

    @property
    def is_ready(self) -> bool:
        return bool(self._client.nthreads())

    def each_done(self, function: Callable[..., Any], jobs: Jobs) -> Iterator[tuple[int, Any]]:
        """Each job's index, and its result or a Failure, as they come."""
        import distributed

        futures = self._client.map(_Task.run, [_Task(function, job, self._timeout_s) for job in jobs], pure=False)
        indices = {future.key: index for index, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=self._client.loop):
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = Failure(Fault.CRASHED, "Each worker that took it was lost. Run the batch again.")
            except CancelledError as error:
                raise InputError("The scheduler was lost. Start it again, and this command resumes.") from error
            yield indices[future.key], result
            future.release()

    def close(self) -> None:
        self._client.close()


class _Task:
    """Not a dataclass, which Dask would take apart in search of tasks."""

    processes = Processes()  # Of the cluster's worker that runs it.

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float) -> None:
        self.function, self.arguments, self.timeout_s = function, arguments, timeout_s

    def run(self) -> Any:
        multiprocessing.current_process().daemon = False  # A daemon, as Dask's workers are, may start no process.
        return self.processes.run(self.function, self.arguments, self.timeout_s)


Workers = Machine | Cluster


def start_workers(count: int | None, scheduler: str | None, timeout_s: float) -> AbstractContextManager[Workers]:
    """`count` is of processes on this machine, and counts only without a `scheduler`."""
    return closing(Cluster(scheduler, timeout_s) if scheduler else Machine(count, timeout_s))
