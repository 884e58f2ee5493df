"""A simulated study on disk: a DICOM series as a scanner exports it, and the truth beside it."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from polarwall import __version__
from polarwall.core.artery import Section
from polarwall.core.folder import Folder
from polarwall.core.geometry import Grid
from polarwall.measurement.measures import measure
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import Study

TRUTH = "truth.json"
FILES = (TRUTH, "dicom/[!.]*")
TRUTH_FORMAT_VERSION = 1


def check_free(folder: Path, overwrite: bool) -> None:
    """Only an earlier simulated study is ever replaced."""
    Folder(folder, FILES).check(overwrite)


def write_study(study: Study, folder: Path, *, overwrite: bool = False) -> None:
    """Write `folder`/dicom and `folder`/truth.json, whole or not at all."""
    publish(truth_of(study), dict(series_files(study)), folder, overwrite)


def publish(truth: dict[str, Any], images: dict[str, bytes], folder: Path, overwrite: bool) -> None:
    check_free(folder, overwrite)
    contents = {TRUTH: json.dumps(truth).encode(), **images}
    Folder(folder, FILES).publish(contents, lambda: check_free(folder, overwrite))


def truth_of(study: Study) -> dict[str, Any]:
    arteries = [
        {"side": artery.side, "artery": artery.name, "sections": [_section(each) for each in artery.sections]}
        for artery in study.truth
    ]
    return {"format_version": TRUTH_FORMAT_VERSION, "version": __version__, "study": study.name, "arteries": arteries}


def _section(section: Section) -> dict[str, Any]:
    names = ("position_mm", "length_mm", "centre_mm", "normal", "direction", "lumen_mm", "outer_mm")
    values = {name: getattr(section, name) for name in names} | asdict(measure(section))
    return {name: np.round(value, 4).tolist() for name, value in values.items()}


def series_files(study: Study, name: str = "", tags: dict[Any, Any] | None = None) -> Iterator[tuple[str, bytes]]:
    """The path and content of each slice's file. An exam's other series have a `name`, and `tags` of their own."""
    scan = study.scan.reordered([1, 0, 2], [1, -1, 1]) if study.coronal else study.scan  # The head is at the top.
    voxels, grid = scan.voxels, scan.grid
    image = _series_header(study, grid)
    if tags:
        image.update(tags)
        image.SeriesInstanceUID = _uid(study, f"{name}series")
    for number, pixels in enumerate(voxels, start=1):
        image.InstanceNumber, image.SOPInstanceUID = number, _uid(study, f"{name}image {number}")
        image.ImagePositionPatient = grid.to_mm([number - 1, 0, 0]).round(5).tolist()
        image.PixelData = pixels.astype("<u2").tobytes()
        image.save_as(file := BytesIO(), enforce_file_format=True)
        yield f"dicom/{name or 'IM'}{number:04}.dcm", file.getvalue()


def _uid(study: Study, part: str) -> str:
    return generate_uid(entropy_srcs=["polarwall simulation", __version__, study.quality, study.name, part])


def _series_header(study: Study, grid: Grid) -> Dataset:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    spacing = grid.spacing_mm.round(5).tolist()
    empty = (
        "PatientBirthDate",
        "PatientSex",
        "AccessionNumber",
        "ReferringPhysicianName",
        "PositionReferenceIndicator",
    )
    elements: dict[Any, Any] = {
        **dict.fromkeys(empty, ""),
        **PROTOCOLS[study.protocol].sequence,
        "SOPClassUID": MRImageStorage,
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
        "Modality": "MR",
        "Manufacturer": "polarwall",
        "ManufacturerModelName": "Simulator",
        "PatientName": "Simulated^Neck",
        "PatientID": study.patient,
        "PatientPosition": "HFS",
        "BodyPartExamined": "NECK",
        "StudyID": "1",
        "StudyDate": f"{2000 + study.visit}0101",
        "StudyTime": "120000",
        "SeriesNumber": 1,
        "StudyInstanceUID": _uid(study, "study"),
        "SeriesInstanceUID": _uid(study, "series"),
        "FrameOfReferenceUID": _uid(study, "frame of reference"),
        "ImageOrientationPatient": grid.axes[[2, 1]].round(9).ravel().tolist(),
        "SliceThickness": spacing[0],
        "PixelSpacing": spacing[1:],
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
    }
    image.update(elements)
    return image
