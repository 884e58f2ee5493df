"""One picture with its place in the patient, whether it is a classic file or a frame of an enhanced one."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import ConstrainedList
from pydicom.tag import BaseTag, Tag

from polarwall.core.errors import InputError
from polarwall.reading import limits
from polarwall.reading.damage import printable, refusing_damage
from polarwall.reading.files import File
from polarwall.reading.headers import KEYWORDS, read_whole_header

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
    "InversionTimes": "MRModifierSequence",
    "BloodSignalNulling": "MRImagingModifierSequence",
    "FrameLaterality": "FrameAnatomySequence",
    "StackID": "FrameContentSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameAcquisitionNumber": "FrameContentSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
}
CONVERTED_GROUPS = (  # Where Legacy Converted files keep all that has no functional group, such as the sequence.
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)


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

    @cached_property
    def _converted(self) -> list[Dataset]:
        return [item for group in self.groups for name in CONVERTED_GROUPS for item in group.get(name) or ()]

    @property
    def image_type(self) -> tuple[Any, ...]:
        """A converted frame has two types, and the vendor's words are only in the older."""
        older = (value for item in self._converted for value in _values(item, "ImageType"))
        return *self.values("FrameType", "ImageType"), *older

    def values(self, *keywords: str) -> tuple[Any, ...]:
        for keyword in keywords:
            macro = FUNCTIONAL_GROUPS.get(keyword, "")
            items = [item for group in self.groups if macro for item in group.get(macro) or ()]
            for dataset in (*items, *self._converted, self.header):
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

    def private(self, maker: str, group: int, creator: str, offset: int) -> Any:
        """A private element's value, or None. Only for a file from that maker is the rest of the header read."""
        if self.text("Manufacturer").upper().startswith(maker):
            with suppress(InputError), refusing_damage(self.name):
                for dataset in self._converted if self.groups else [read_whole_header(self.file)]:
                    if creator in dataset.private_creators(group):
                        return dataset.get_private_item(group, offset, creator).value
        return None

    def all_attributes(self) -> dict[int, int]:
        """A hash of each value that may differ from another frame's, by its tag. This is slow."""
        dataset = self.groups[0] if self.groups else read_whole_header(self.file)
        hashes: dict[int, int] = {}
        for element in dataset.iterall():
            if element.VR != "SQ":
                hashes[element.tag] = hash((hashes.get(element.tag), repr(element.value)))
        return hashes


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
    if isinstance(value, ConstrainedList | list):
        return tuple(value)
    return () if value is None or value == "" else (value,)


@cache
def _tag(keyword: str) -> BaseTag:
    if keyword not in (*KEYWORDS.split(), *FUNCTIONAL_GROUPS):
        raise KeyError(f"{keyword} is not kept when a header is read. Add it to KEYWORDS.")
    return Tag(keyword)
