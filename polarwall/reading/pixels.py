"""Decodes the pixels of a stack."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels.utils import get_expected_length

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.reading.damage import damaged, refusing_damage
from polarwall.reading.decoders import READABLE_SYNTAXES, Decoder
from polarwall.reading.files import File
from polarwall.reading.frames import Frame
from polarwall.reading.slices import Slice


def check_length(slices: Sequence[Slice]) -> None:
    """Refuse a file that is too short for the uncompressed slices that its header promises."""
    frame = slices[0].frame
    if _syntax(frame.header) in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian):
        bits = len(slices) * math.prod(slices[0].size) * frame.vector("BitsAllocated", 1)[0]
        if frame.file.size * 8 < bits:
            raise InputError(damaged(frame.file.name))


def read_pixels(slices: Sequence[Slice]) -> Array:
    """[slice, row, column], bright for a strong signal, in the stored type unless it has to be rescaled."""
    frames = [part.frame for part in slices]
    scales = [_scale(frame) for frame in frames]
    inverted = frames[0].text("PhotometricInterpretation") == "MONOCHROME1"
    as_stored = not inverted and set(scales) == {(1, 0)}
    voxels, padding = np.empty(0), {}
    for place, pixels in _decode(frames):
        if not voxels.size:
            dtype = pixels.dtype.newbyteorder("=") if as_stored else np.float32
            voxels = np.empty((len(frames), *pixels.shape), dtype)
        slope, intercept = scales[place]
        voxels[place] = pixels if as_stored else pixels * slope + intercept
        if frames[place].values("PixelPaddingValue"):
            padding[place] = _is_padding(pixels, frames[place])
    if padding:
        _blacken(voxels, padding, inverted)
    return np.subtract(voxels.max(), voxels, out=voxels) if inverted else voxels


def _is_padding(pixels: Array, frame: Frame) -> Array:
    """The header's value is signed if the pixels are, whichever type it was written with."""
    stated = (frame.number(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    ends = np.array([int(end) for end in stated if end is not None]).astype(pixels.dtype)
    return (pixels >= ends.min()) & (pixels <= ends.max()) if ends.size else np.zeros(pixels.shape, bool)


def _blacken(voxels: Array, padding: dict[int, Array], inverted: bool) -> None:
    """Padding becomes zero, or as dark as the darkest imaged pixel if that is darker."""
    imaged = (plane[~padding[place]] if place in padding else plane for place, plane in enumerate(voxels))
    darkest = [values.max() if inverted else values.min() for values in imaged if values.size]
    black = max([0, *darkest]) if inverted else min([0, *darkest])
    for place, is_padding in padding.items():
        voxels[place][is_padding] = black


def digests(slices: Sequence[Slice]) -> list[bytes]:
    """Equal for slices with equal stored pixels, however those were compressed."""
    decoded = _decode([part.frame for part in slices])
    found = {place: hashlib.sha256(pixels.astype(np.float32).tobytes()).digest() for place, pixels in decoded}
    return [found[place] for place in range(len(slices))]


def _scale(frame: Frame) -> tuple[float, float]:
    with refusing_damage(frame.name):
        slope, intercept = (
            frame.vector(keyword, 1)[0] if frame.values(keyword) else default
            for keyword, default in (("RescaleSlope", 1.0), ("RescaleIntercept", 0.0))
        )
    if slope == 0:
        raise InputError(f"{frame.name} has a RescaleSlope of 0, which erases it. Export it again.")
    return slope, intercept


def _decode(frames: Sequence[Frame]) -> Iterator[tuple[int, Array]]:
    """Each frame's place in `frames`, and its pixels. Every file is read once."""
    places: dict[File, list[int]] = defaultdict(list)
    for place, frame in enumerate(frames):
        places[frame.file].append(place)
    with Decoder() as decoder:
        for file, own in places.items():
            with refusing_damage(file.name):
                decoded = decoder.frames(_read_image(file), [frames[place].index for place in own])
                yield from zip(own, decoded, strict=True)


def _read_image(file: File) -> Dataset:
    with file.open() as stream:
        image = dcmread(BytesIO(stream.read()), force=True)  # Reading to the end makes a zip check its checksum.
    syntax = image.file_meta.TransferSyntaxUID = _syntax(image)
    if syntax not in READABLE_SYNTAXES:
        name = syntax.name if syntax.is_valid else "an invalid transfer syntax"
        raise InputError(f"{file.name} is stored as {name}, which polarwall cannot decode. Export it uncompressed.")
    if image.SamplesPerPixel != 1 or image.PhotometricInterpretation not in ("MONOCHROME1", "MONOCHROME2"):
        raise InputError(f"{file.name} is not a greyscale image. Export the scanner's original images.")
    if not syntax.is_encapsulated:
        if not _fits_its_header(image):
            raise InputError(damaged(file.name))
        image.PixelData = image.PixelData[: get_expected_length(image)]
    return image


def _fits_its_header(image: Dataset) -> bool:
    """Spare bytes after the pixels are valid, unless they are whole rows or columns that the header leaves out."""
    if image["PixelData"].is_undefined_length:  # They are compressed, and the header has lost the word for it.
        return False
    expected = get_expected_length(image)
    spare = len(image.PixelData) - expected
    if spare <= 1 or not any(image.PixelData[expected:]):
        return spare >= 0
    return bool(spare % (expected // image.Rows) and spare % (expected // image.Columns))


def _syntax(header: Dataset) -> uid.UID:
    """A file saved without its meta information states none, and pydicom works out the encoding."""
    implicit, _ = header.original_encoding
    found = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return header.file_meta.get("TransferSyntaxUID") or found
