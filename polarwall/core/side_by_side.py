"""Two pieces of work that hold Python's lock, as pydicom does, so that threads would only take turns."""

import multiprocessing
import signal
import sys
from collections.abc import Callable

from polarwall.core.threads import spare_core


def in_turn[Result](first: Callable[[], Result], second: Callable[[], Result]) -> tuple[Result, Result]:
    return first(), second()


def side_by_side[Result](first: Callable[[], Result], second: Callable[[], Result]) -> tuple[Result, Result]:
    """The second runs in a fork, which shares this process's memory.

    That is safe only on Linux, and only for a command: a user's program may have a thread that holds a lock.
    """
    with spare_core() as is_free:
        return _with_fork(first, second) if is_free and sys.platform == "linux" else in_turn(first, second)


def _with_fork[Result](first: Callable[[], Result], second: Callable[[], Result]) -> tuple[Result, Result]:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def answer() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to answer.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # If the parent has gone, sending ends this process.
        receiver.close()
        try:
            sender.send(second())
        except Exception as error:
            sender.send(error)

    fork = context.Process(target=answer)
    with receiver:
        with sender:
            fork.start()
        try:
            own, other = first(), receiver.recv()
        except EOFError as error:
            raise ChildProcessError("A second process was ended before it had finished. Check the memory.") from error
        finally:
            fork.kill()
            fork.join()
    if isinstance(other, Exception):
        raise other
    return own, other
