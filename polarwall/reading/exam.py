"""Finds the MR series among an export's files, from their headers alone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydicom import config, uid

from polarwall.errors import InputError
from polarwall.reading.damage import damaged, refusing_damage
from polarwall.reading.files import File, open_files
from polarwall.reading.frames import Frame, frames_of
from polarwall.reading.headers import looks_like_dicom, read_header, sop_classes
from polarwall.reading.pixels import check_length
from polarwall.reading.slices import Slice, place
from polarwall.reading.stacks import Stack, stack_slices

MR_CLASSES = {uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage}


@dataclass
class _Findings:
    slices: list[Slice] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # By the UID of the series that each spoils.
    other_kinds: set[str] = field(default_factory=set)  # DICOM, but not MR images.
    unknown: list[File] = field(default_factory=list)  # Not DICOM, as far as can be seen.


@contextmanager
def open_exam(path: Path) -> Iterator[list[Stack]]:
    """The stacks in a folder, zip or file. Their pixels can be read until the block ends."""
    with open_files(path) as files, config.disable_value_validation():
        found = _Findings()
        for file in files:
            with refusing_damage(file.name):
                _examine(file, found)
        if not found.slices:
            raise InputError(next(iter(found.faults.values()), None) or _nothing_in(path, found))
        _check_unknown(found)
        with refusing_damage(f"A header in {path}"):
            stacks = stack_slices(found.slices)
        yield _with_faults(stacks, found.faults)


def _examine(file: File, found: _Findings) -> None:
    header = read_header(file)
    classes = [] if header is None else sop_classes(header)
    if header is None or not (classes or looks_like_dicom(file)):
        found.unknown.append(file)
    elif not MR_CLASSES.intersection(classes):
        if "SOPClassUID" not in header and uid.MediaStorageDirectoryStorage not in classes:
            raise InputError(damaged(file.name))
        found.other_kinds.add(classes[0].name if classes[0].keyword else "private objects")
    else:
        series_uid = Frame(file, header).text("SeriesInstanceUID")
        try:
            with refusing_damage(file.name):
                slices = [place(frame) for frame in frames_of(file, header)]
                check_length(slices)
            found.slices += slices
        except InputError as error:
            if not Frame(file, header).text("FrameType", "ImageType").startswith("DERIVED\\SECONDARY"):
                found.faults.setdefault(series_uid, str(error))


def _check_unknown(found: _Findings) -> None:
    """An unreadable IM0019 beside a readable IM0018 is a lost slice, not a stray file."""
    patterns = {re.sub(r"\d+", "0", part.frame.file.name) for part in found.slices}
    for file in found.unknown:
        if re.sub(r"\d+", "0", file.name) in patterns:
            raise InputError(damaged(file.name))


def _with_faults(stacks: list[Stack], faults: dict[str, str]) -> list[Stack]:
    """A bad file spoils only its own series. If that series is not in sight, it might have been the one to analyse."""
    known = {stack.acquisition.series_uid for stack in stacks}
    for series_uid, fault in faults.items():
        if series_uid not in known:
            raise InputError(f"{fault} If it is not needed, remove it.")
    return [replace(stack, problem=faults.get(stack.acquisition.series_uid, stack.problem)) for stack in stacks]


def _nothing_in(path: Path, found: _Findings) -> str:
    only = f", only {', '.join(sorted(found.other_kinds))}" if found.other_kinds else ""
    return (
        f"{path} holds no MR images in DICOM{only}. "
        "Give a DICOM folder, zip or file, or the path of a NIfTI, NRRD or MetaImage file."
    )
