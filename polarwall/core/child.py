"""A second Python process, for work that may crash or hang. It never outlives this one."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

from polarwall.core.process import collect_garbage_less_often


class Child:
    """multiprocessing would run the user's script again, and Dask's workers may not use it."""

    def __init__(self, stderr: IO[bytes] | None = None) -> None:
        own = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-P", "-m", __name__]
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=own
        )

    def call[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        """Raises ChildProcessError if the process ends instead, as it does on any exception."""
        try:
            _send((function, arguments), self._process.stdin)
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise ChildProcessError from error

    def close(self) -> None:
        with suppress(OSError), self._process:  # Closing a pipe to a dead process may fail.
            self._process.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _listen(requests: IO[bytes], calls: SimpleQueue) -> None:
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        os._exit(0)  # The parent has gone, and another process may be doing this work again.


def _serve() -> None:
    collect_garbage_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to answer.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.
    calls: SimpleQueue = SimpleQueue()
    Thread(target=_listen, args=(requests, calls), daemon=True).start()
    while True:
        function, arguments = calls.get()
        _send(function(*arguments), replies)


if __name__ == "__main__":
    _serve()
