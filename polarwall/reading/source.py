"""Rewrites a stack's headers as plain, complete and valid ones, so that no writer meets a vendor or an anonymiser."""

import re
from collections.abc import Sequence
from io import BytesIO

from pydicom import Dataset, uid
from pydicom.valuerep import DA, TM, format_number_as_ds

from polarwall.core.geometry import Grid
from polarwall.core.scan import FileFormat, Source
from polarwall.reading.files import File
from polarwall.reading.frames import Frame
from polarwall.reading.slices import grid_of, place
from polarwall.reading.stacks import Stack

COPIED = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved", "LossyImageCompression")
USABLE_UID = re.compile(r"[\w.-]+", re.ASCII)
MOMENTS: dict[str, type[DA] | type[TM]] = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM}


def source_of(stack: Stack) -> Source:
    facts = stack.acquisition
    common = _common(stack)
    return Source(
        series_uid=facts.series_uid or None,
        series_number=facts.number,
        description=facts.description or None,
        contrast=facts.contrast or None,
        scanner=facts.scanner or None,
        laterality=stack.slices[0].frame.text("FrameLaterality", "ImageLaterality", "Laterality").upper() or None,
        images=tuple(_image(common, part.frame, part.position_mm) for part in stack.slices),
        file_format=FileFormat.DICOM,
        is_ct=facts.ct,
    )


def derived_uid(*facts: object) -> uid.UID:
    """The same UID for the same facts."""
    return uid.generate_uid(entropy_srcs=[repr(facts)])


def source_grid(images: Sequence[Dataset]) -> Grid:
    """The grid of `Source.images`, indexed [column, row, slice]."""
    first, last = (place(Frame(File("", 0, BytesIO), image)) for image in (images[0], images[-1]))
    return grid_of([first] * (len(images) - 1) + [last])


def patient_and_study(frame: Frame) -> Dataset:
    """What an archive files an object under, but for the UIDs."""
    common = Dataset()
    common.SpecificCharacterSet = "ISO_IR 192"
    for keyword in (*COPIED, *filter(frame.text, COPIED_IF_PRESENT)):
        setattr(common, keyword, frame.text(keyword).replace("\\", "/"))
    if "PatientIdentityRemoved" in common:
        common.DeidentificationMethod = frame.text("DeidentificationMethod").split("\\")[0] or "As in the source images"
    for keyword, kind in MOMENTS.items():
        setattr(common, keyword, _moment(frame.text(keyword), kind))
    common.PatientSex = sex if (sex := frame.text("PatientSex").upper()) in ("M", "F", "O") else ""
    return common


def _common(stack: Stack) -> Dataset:
    first = stack.slices[0]
    frame, common = first.frame, patient_and_study(first.frame)
    common.Modality = "MR"
    common.SeriesInstanceUID = _uid(frame, "SeriesInstanceUID", first.identity)
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        setattr(common, keyword, _uid(frame, keyword, common.SeriesInstanceUID))
    common.Columns, common.Rows = first.size
    common.ImageOrientationPatient = _decimals(*first.plane[:6])
    common.PixelSpacing = _decimals(*first.plane[6:])
    common.SliceThickness = common.SpacingBetweenSlices = _decimals(stack.grid.spacing_mm[2])
    return common


def _image(common: Dataset, frame: Frame, position_mm: tuple[float, ...]) -> Dataset:
    """A slice of a multi-frame file carries the ReferencedFrameNumber by which to refer to it."""
    image = Dataset(dict(common.items()))
    image.ImagePositionPatient = _decimals(*position_mm)
    image.SOPClassUID = uid.MRImageStorage
    image.SOPInstanceUID = _uid(frame, "SOPInstanceUID", common.SeriesInstanceUID, position_mm)
    if frame.groups:
        legacy = frame.text("SOPClassUID") == uid.LegacyConvertedEnhancedMRImageStorage
        image.SOPClassUID = uid.LegacyConvertedEnhancedMRImageStorage if legacy else uid.EnhancedMRImageStorage
        image.ReferencedFrameNumber = frame.index + 1
    return image


def _uid(frame: Frame, keyword: str, *facts: object) -> str:
    """A UID is kept even if it breaks the standard's finer rules, because archives file by it."""
    stated = frame.text(keyword)
    return stated if USABLE_UID.fullmatch(stated) else derived_uid(keyword, stated, *facts)


def _moment(text: str, kind: type[DA] | type[TM]) -> str:
    """A date or time without its old-style separators, or nothing where an anonymiser has left no valid one."""
    text = text.replace(":", "") if kind is TM else text.replace("-", "").replace(".", "")
    try:
        kind(text)
    except ValueError:
        return ""
    return text


def _decimals(*numbers: float) -> list[str]:
    return [format_number_as_ds(float(number)) for number in numbers]
