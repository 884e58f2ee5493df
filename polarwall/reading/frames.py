"""One picture with its place in the patient, whether it is a classic file or a frame of an enhanced one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from polarwall.core.errors import InputError
from polarwall.reading import limits
from polarwall.reading.damage import printable
from polarwall.reading.files import File
from polarwall.reading.headers import KEYWORDS

FUNCTIONAL_GROUPS = {  # Where enhanced files keep what classic files hold at the top level.
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "FrameType": "MRImageFrameTypeSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
    "AcquisitionContrast": "MRImageFrameTypeSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "RepetitionTime": "MRTimingAndRelatedParametersSequence",
    "FlipAngle": "MRTimingAndRelatedParametersSequence",
    "InversionRecovery": "MRModifierSequence",
    "BloodSignalNulling": "MRImagingModifierSequence",
    "FrameLaterality": "FrameAnatomySequence",
    "StackID": "FrameContentSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameAcquisitionNumber": "FrameContentSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
}


@dataclass(frozen=True, eq=False)
class Frame:
    """Each look-up takes alternative keywords, and answers with the first that has a value."""

    file: File
    header: Dataset = field(repr=False)
    index: int = 0
    groups: tuple[Dataset, ...] = field(default=(), repr=False)  # Its own functional groups, then the shared ones.

    @property
    def name(self) -> str:
        return f"frame {self.index + 1} of {self.file.name}" if self.groups else self.file.name

    def values(self, *keywords: str) -> tuple[Any, ...]:
        for keyword in keywords:
            macro = FUNCTIONAL_GROUPS.get(keyword, "")
            items = [item for group in self.groups if macro for item in group.get(macro) or ()]
            for dataset in (*items, self.header):
                if found := _values(dataset, keyword):
                    return found
        return ()

    def text(self, *keywords: str) -> str:
        return printable("\\".join(map(str, self.values(*keywords))))

    def number(self, *keywords: str) -> float | None:
        """For facts that can be done without: None if it is absent, or an anonymiser left something else there."""
        try:
            number = float(self.values(*keywords)[0])
        except (IndexError, TypeError, ValueError):
            return None
        return number if math.isfinite(number) else None

    def vector(self, keyword: str, length: int) -> tuple[float, ...]:
        """For facts that cannot be done without."""
        numbers = tuple(map(float, self.values(keyword)))
        if len(numbers) != length or not all(map(math.isfinite, numbers)):
            raise InputError(f"{self.name} has no valid {keyword}: it is damaged or stripped. Export it again.")
        return numbers


def frames_of(file: File, header: Dataset) -> Iterator[Frame]:
    count = Frame(file, header).number("NumberOfFrames") or 1
    if count > limits.MAX_FRAMES:
        raise InputError(f"{file.name} has over the limit of {limits.MAX_FRAMES:,} frames. Export one volume.")
    own, shared = (header.get(f"{kind}FunctionalGroupsSequence") or () for kind in ("PerFrame", "Shared"))
    if count != max(len(own), 1):
        raise InputError(f"{file.name} does not place each of its frames: it is damaged or stripped. Export it again.")
    if not own:
        yield Frame(file, header)
    for index, groups in enumerate(own):
        yield Frame(file, header, index, (groups, *shared))


def _values(dataset: Dataset, keyword: str) -> tuple[Any, ...]:
    element = dataset.get_item(_tag(keyword), keep_deferred=True)
    if isinstance(element, RawDataElement):
        encodings = dataset.original_character_set
        return _decode(element._replace(value_tell=0), (encodings,) if isinstance(encodings, str) else tuple(encodings))
    return () if element is None else _as_tuple(element.value)


@lru_cache(maxsize=4096)  # The files of a series repeat most of their values, and decoding costs as much as reading.
def _decode(element: RawDataElement, encodings: tuple[str, ...]) -> tuple[Any, ...]:
    return _as_tuple(convert_raw_data_element(element, encoding=list(encodings)).value)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, MultiValue | list):
        return tuple(value)
    return () if value is None or value == "" else (value,)


@cache
def _tag(keyword: str) -> BaseTag:
    if keyword not in (*KEYWORDS.split(), *FUNCTIONAL_GROUPS):
        raise KeyError(f"{keyword} is not kept when a header is read. Add it to KEYWORDS.")
    return Tag(keyword)
