"""Decompresses DICOM pixels without letting a damaged file crash the program.

GDCM is the only permissively licensed decoder of lossless JPEG that pydicom supports, and it aborts on some damaged
files. So it is used for JPEG alone, and in a second process.
"""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, Any

from pydicom import Dataset, uid
from pydicom.pixels import iter_pixels

from polarwall.core.child import Child

PLUGINS = dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls") | dict.fromkeys(
    uid.JPEG2000TransferSyntaxes, "pylibjpeg"
)
PLUGINS[uid.RLELossless] = "pydicom"
READABLE_SYNTAXES = {*uid.UncompressedTransferSyntaxes, *uid.JPEGTransferSyntaxes, *PLUGINS}
JPEG_COMPLAINTS = (b"Corrupt JPEG", b"Premature end")  # libjpeg says so, and then makes the missing pixels up.


class Decoder(ExitStack):
    """Use it in a `with` block. The second process starts only if a file needs it."""

    def frames(self, image: Dataset, indices: list[int]) -> Iterable[Any]:
        """One [row, column] array for each index."""
        syntax = image.file_meta.TransferSyntaxUID
        if syntax not in uid.JPEGTransferSyntaxes:
            return iter_pixels(image, indices=indices, decoding_plugin=PLUGINS.get(syntax, ""))
        frames = self._child.call(_decoded, image, indices)
        self._log.seek(0)
        if any(map(self._log.read().__contains__, JPEG_COMPLAINTS)):
            raise ValueError("The JPEG data are corrupt.")
        return frames

    @cached_property
    def _log(self) -> IO[bytes]:
        return self.enter_context(TemporaryFile())

    @cached_property
    def _child(self) -> Child:
        return self.enter_context(closing(Child(stderr=self._log)))


def _decoded(image: Dataset, indices: list[int]) -> list[Any]:
    if image.file_meta.TransferSyntaxUID == uid.JPEGExtended12Bit and image.BitsStored > 8:
        # pydicom offers GDCM no 12-bit JPEG, but GDCM takes the process and the precision from the data themselves.
        image.file_meta.TransferSyntaxUID = uid.JPEGLossless
    return list(iter_pixels(image, indices=indices))
