"""A DICOM object as the bytes that pydicom writes for it, in less time.

pydicom walks the item of a sequence again for every level above it, and encodes it again wherever it recurs. Most do
recur: the frames of a SEG repeat their slice's position and source, and an SR repeats its codes. So here pydicom
encodes each distinct item once, from the inside out, and gets each sequence back raw, which it writes as it is.
"""

from io import BytesIO
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import correct_ambiguous_vr_element, write_sequence_item
from pydicom.tag import BaseTag

Elements = dict[BaseTag, Any]


def dicom_bytes(dataset: Dataset) -> bytes:
    """`dataset` is in Explicit VR Little Endian, as highdicom makes it, with no character set but at its top level."""
    character_set = convert_encodings(dataset.SpecificCharacterSet)
    known: dict[tuple[Any, ...], bytes] = {}

    def with_raw_sequences(item: Dataset) -> Elements:
        elements = dict(item.items())
        for tag, element in item.items():
            if element.VR == "SQ":
                content = b"".join(map(encoded, item[tag].value))
                elements[tag] = RawDataElement(tag, "SQ", len(content), content, 0, False, True)
        return elements

    def encoded(item: Dataset) -> bytes:
        elements = with_raw_sequences(item)
        key = tuple((int(each.tag), each.value if each.is_raw else repr(each.value)) for each in elements.values())
        if key not in known:
            buffer = DicomBytesIO()
            buffer.is_implicit_VR, buffer.is_little_endian = False, True
            write_sequence_item(buffer, _as_if_read(elements, default_encoding), character_set)
            known[key] = buffer.getvalue()
        return known[key]

    whole = _as_if_read(with_raw_sequences(dataset), character_set)
    if "PixelData" in whole:
        correct_ambiguous_vr_element(whole["PixelData"], whole, is_little_endian=True)
    whole.file_meta, whole.preamble = dataset.file_meta, dataset.preamble
    whole.save_as(file := BytesIO())
    return file.getvalue()


def _as_if_read(elements: Elements, character_set: str | list[str]) -> Dataset:
    """Or pydicom would decode the raw elements, in case their encoding has to change."""
    dataset = Dataset(elements)
    dataset.set_original_encoding(False, True, character_set)
    return dataset
