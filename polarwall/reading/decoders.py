"""Decompresses DICOM pixels without letting a damaged file crash the program.

GDCM is the only permissively licensed decoder of lossless JPEG that pydicom supports, and it aborts on some damaged
files. So it is used for JPEG alone, and in a second process, which runs this file.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, Any

from pydicom import Dataset, uid
from pydicom.pixels import iter_pixels

PLUGINS = dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls") | dict.fromkeys(
    uid.JPEG2000TransferSyntaxes, "pylibjpeg"
)
PLUGINS[uid.RLELossless] = "pydicom"
JPEG_COMPLAINTS = (b"Corrupt JPEG", b"Premature end")  # libjpeg says so, and then makes the missing pixels up.


class Decoder(ExitStack):
    """Use it in a `with` block. The second process starts only if a file needs it."""

    def frames(self, image: Dataset, indices: list[int]) -> Iterable[Any]:
        """One [row, column] array for each index."""
        syntax = image.file_meta.TransferSyntaxUID
        if syntax not in uid.JPEGTransferSyntaxes:
            return iter_pixels(image, indices=indices, decoding_plugin=PLUGINS.get(syntax, ""))
        _send((image, indices), self._child.stdin)
        frames = pickle.load(self._child.stdout)
        self._log.seek(0)
        if any(map(self._log.read().__contains__, JPEG_COMPLAINTS)):
            raise ValueError("The JPEG data are corrupt.")
        return frames

    @cached_property
    def _log(self) -> IO[bytes]:
        return self.enter_context(TemporaryFile())

    @cached_property
    def _child(self) -> Any:
        self.enter_context(suppress(BrokenPipeError))  # From closing the pipe to a process that has died.
        command = [sys.executable, "-P", __file__]
        return self.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        )


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever GDCM prints must not land among the replies.
    with suppress(EOFError):
        while True:
            image, indices = pickle.load(sys.stdin.buffer)
            _send(list(iter_pixels(image, indices=indices)), replies)


if __name__ == "__main__":
    _serve()
