"""Reads a DICOM file only as far as is needed to know what it shows."""

from typing import IO

from pydicom import Dataset, dcmread
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian

from polarwall.core.errors import InputError
from polarwall.reading import limits
from polarwall.reading.files import File
from polarwall.reading.payload import RAW_DEFLATE, inflated_bytes

PREAMBLE_BYTES = 128
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # How a file starts when it was saved without a preamble.
META_BYTES = 1024  # Enough to hold the transfer syntax.
LAST_CLASSIC_TAG = 0x0028FFFF  # Later groups are vendors' own, and take longer to parse than all the rest.
NUMBER_OF_FRAMES = 0x00280008
LAST_FUNCTIONAL_GROUP = 0x52009230
DIRECTORY_GROUP = 0x0004
KEYWORDS = """
    SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID FrameOfReferenceUID SeriesNumber InstanceNumber
    PatientName PatientID IssuerOfPatientID PatientBirthDate PatientSex PatientIdentityRemoved DeidentificationMethod
    StudyID StudyDate StudyTime StudyDescription AccessionNumber ReferringPhysicianName
    SeriesDescription ProtocolName SeriesDate SeriesTime AcquisitionDate AcquisitionTime
    Laterality ImageLaterality Manufacturer ManufacturerModelName ContrastBolusAgent ContrastBolusAgentSequence
    ImageType ComplexImageComponent AcquisitionContrast MRAcquisitionType ScanningSequence EchoPulseSequence
    EchoPlanarPulseSequence TimeOfFlightContrast PhaseContrast RepetitionTime EchoTime InversionTime FlipAngle
    AngioFlag EchoNumbers AcquisitionNumber TemporalPositionIdentifier TriggerTime StackID
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness Rows Columns NumberOfFrames
    PhotometricInterpretation BitsAllocated BitsStored PixelRepresentation RescaleSlope RescaleIntercept
    PixelPaddingValue PixelPaddingRangeLimit
    LossyImageCompression SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
# Keeping all of 5,000 headers would take half as long again.
KEPT_TAGS = [Tag(keyword) for keyword in KEYWORDS.split()]


def read_header(file: File) -> Dataset | None:
    """The elements named in KEYWORDS, or None if the file is not DICOM."""
    with file.open() as stream:
        start = stream.read(META_BYTES)
        if start[PREAMBLE_BYTES : PREAMBLE_BYTES + 4] != b"DICM" and not start.startswith(FIRST_GROUPS):
            return None
        deflated = DeflatedExplicitVRLittleEndian.encode() in start
        if file.size > limits.MAX_FILE_BYTES or (deflated and _inflates_too_far(stream, start)):
            limit = limits.MAX_FILE_BYTES / 1e9
            raise InputError(f"{file.name} holds more than the limit of {limit:g} GB. Export it as single slices.")
        stream.seek(0)
        return read_partial(stream, _Stop(), force=True, specific_tags=KEPT_TAGS)  # type: ignore[arg-type]


def read_whole_header(file: File) -> Dataset:
    """With the vendors' own groups, so it takes twice as long. For a file that `read_header` has accepted."""
    with file.open() as stream:
        return dcmread(stream, stop_before_pixels=True, force=True)


def has_dicom_prefix(header: Dataset) -> bool:
    return header.preamble is not None


def sop_classes(header: Dataset) -> list[UID]:
    """What kind of object the file says that it is. It says so twice, and either may be stripped."""
    stated = header.get("SOPClassUID"), header.file_meta.get("MediaStorageSOPClassUID")
    return [UID(str(uid)) for uid in stated if uid]


class _Stop:
    """Tells pydicom where to stop: after the image's description or, in a multi-frame file, after its frames'."""

    last = LAST_CLASSIC_TAG

    def __call__(self, tag: BaseTag, vr: str | None, length: int) -> bool:
        number = int(tag)
        if number == NUMBER_OF_FRAMES:
            self.last = LAST_FUNCTIONAL_GROUP
        return number > self.last or number >> 16 == DIRECTORY_GROUP


def _inflates_too_far(stream: IO[bytes], start: bytes) -> bool:
    """pydicom inflates a deflated file whole, so first measure it a piece at a time."""
    length_at = PREAMBLE_BYTES + 12
    stream.seek(length_at + 4 + int.from_bytes(start[length_at : length_at + 4], "little"))
    return inflated_bytes(stream, RAW_DEFLATE, limits.MAX_FILE_BYTES) > limits.MAX_FILE_BYTES
