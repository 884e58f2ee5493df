"""The frames of a SEG: one for each segment in each slice that holds it.

A 3D scan has thousands. As datasets they would take seconds to build and write, though most of each is shared with
others, so every part is encoded once and the parts are joined as bytes.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.encaps import itemize_fragment
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag

from polarwall.core.geometry import Array

WHOLE_BYTES = 8  # This many frames fill whole bytes, whatever their size.


def values_in(planes: Array) -> dict[int, list[int]]:
    """The label values of [slice, row, column] in order, each with the slices that hold it."""
    slices: dict[int, list[int]] = {}
    for index in np.flatnonzero(planes.max(axis=(1, 2))).tolist():
        for value in np.unique(planes[index][planes[index] > 0]).tolist():
            slices.setdefault(value, []).append(index)
    return dict(sorted(slices.items()))


def set_frames(seg: Dataset, planes: Array, slices: dict[int, list[int]], images: Sequence[Dataset]) -> None:
    """Segments are numbered in the order of `slices`, which is what `values_in` gives. There is an image a plane."""
    used = sorted({index for own in slices.values() for index in own}, reverse=True)
    ranks = {index: rank for rank, index in enumerate(used, 1)}
    sources = {index: _derivation(images[index]) for index in used}
    positions = {
        index: _group("PlanePositionSequence", _copied(images[index], "ImagePositionPatient")) for index in used
    }
    groups, frames = [], []
    for number, (value, own) in enumerate(slices.items(), 1):
        segment = _group("SegmentIdentificationSequence", _encoded("ReferencedSegmentNumber", number))
        for index in reversed(own):
            content = _group("FrameContentSequence", _encoded("DimensionIndexValues", [number, ranks[index]]))
            groups.append(sources[index] + content + positions[index] + segment)
            frames.append((index, value))
    _set_items(seg, "PerFrameFunctionalGroupsSequence", groups)
    seg.NumberOfFrames = len(frames)
    runs = (frames[first : first + WHOLE_BYTES] for first in range(0, len(frames), WHOLE_BYTES))
    packed = (np.packbits([planes[index] == value for index, value in run], bitorder="little").data for run in runs)
    seg.add_new("PixelData", "OB", b"".join(packed))


def set_sources(seg: Dataset, instances: Sequence[Dataset]) -> None:
    references = [_reference(image) for image in instances]
    _set_items(seg, "SourceImageSequence", references)
    _set_items(seg.ReferencedSeriesSequence[0], "ReferencedInstanceSequence", references)


def _derivation(image: Dataset) -> bytes:
    frame = _copied(image, "ReferencedFrameNumber") if "ReferencedFrameNumber" in image else b""
    purpose = _code("PurposeOfReferenceCodeSequence", "121322", "Source image for image processing operation")
    source = _group(
        "SourceImageSequence", _reference(image), frame, _encoded("SpatialLocationsPreserved", "YES"), purpose
    )
    return _group("DerivationImageSequence", source, _code("DerivationCodeSequence", "113076", "Segmentation"))


def _reference(image: Dataset) -> bytes:
    return _encoded("ReferencedSOPClassUID", image.SOPClassUID) + _encoded(
        "ReferencedSOPInstanceUID", image.SOPInstanceUID
    )


@cache
def _code(keyword: str, value: str, meaning: str) -> bytes:
    parts = {"CodeValue": value, "CodingSchemeDesignator": "DCM", "CodeMeaning": meaning}
    return _group(keyword, *map(_encoded, parts, parts.values()))


def _copied(image: Dataset, keyword: str) -> bytes:
    return _written(image[keyword])


def _encoded(keyword: str, value: object) -> bytes:
    return _written(DataElement(keyword, dictionary_VR(keyword), value))


def _group(keyword: str, *elements: bytes) -> bytes:
    """A sequence of one item, whose elements are in order of their tags."""
    return _written(_sequence(keyword, [b"".join(elements)]))


def _sequence(keyword: str, items: Iterable[bytes]) -> RawDataElement:
    value = b"".join(map(itemize_fragment, items))
    return RawDataElement(Tag(keyword), "SQ", len(value), value, 0, False, True)


def _written(element: DataElement | RawDataElement) -> bytes:
    file = DicomBytesIO()
    file.is_implicit_VR, file.is_little_endian = False, True
    write_data_element(file, element)
    return file.getvalue()


def _set_items(dataset: Dataset, keyword: str, items: Iterable[bytes]) -> None:
    """pydicom writes raw elements as they are, if the dataset says that they have the file's encoding."""
    dataset[keyword] = _sequence(keyword, items)
    charset = dataset.get("SpecificCharacterSet")
    dataset.set_original_encoding(False, True, convert_encodings(charset) if charset else "iso8859")
