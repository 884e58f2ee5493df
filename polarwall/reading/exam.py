"""Finds the MR series among an export's files, from their headers alone."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydicom import Dataset, config, uid

from polarwall.core.errors import InputError
from polarwall.reading.acquisition import CT_CLASSES, describe
from polarwall.reading.damage import damaged, refusing_damage
from polarwall.reading.files import File, open_files
from polarwall.reading.frames import Frame, frames_of
from polarwall.reading.headers import has_dicom_prefix, read_header, sop_classes
from polarwall.reading.pixels import check_length
from polarwall.reading.slices import Slice, place
from polarwall.reading.stacks import Stack, stack_slices

MR_CLASSES = {uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage}
ANGIOGRAM_CLASSES = MR_CLASSES | CT_CLASSES


@dataclass(frozen=True)
class Exam:
    stacks: list[Stack]
    lost: list[str]  # What is wrong with series of which nothing could be read, and which might have been the best.


@dataclass(frozen=True)
class _Fault:
    message: str
    series_uid: str = ""  # As much of it as could be read.
    incidental: bool = False  # In a projection, a reformat or an angiogram. These often have no geometry.

    def spoils(self, stack: Stack) -> bool:
        facts = stack.acquisition
        return facts.series_uid.startswith(self.series_uid) and (facts.incidental or not self.incidental)


@dataclass
class _Findings:
    classes: set[uid.UID]  # Of the images that are wanted.
    slices: list[Slice] = field(default_factory=list)
    faults: list[_Fault] = field(default_factory=list)
    damaged: list[tuple[File, str]] = field(default_factory=list)  # So badly that their series is unknown.
    other_kinds: set[str] = field(default_factory=set)  # DICOM, but of other classes.
    unknown: list[File] = field(default_factory=list)  # Not DICOM, as far as can be seen.


@contextmanager
def open_exam(path: Path, classes: set[uid.UID] = MR_CLASSES) -> Iterator[Exam]:
    """The stacks in a folder, zip or file. Their pixels can be read until the block ends."""
    with open_files(path) as files, config.disable_value_validation(), refusing_damage(f"A header in {path}"):
        found = _Findings(classes)
        for file in files:
            try:
                with refusing_damage(file.name):
                    _examine(file, found)
            except InputError as error:
                found.damaged.append((file, f"{error} If it is not needed, remove it."))
        faults = found.faults + _lost_slices(found)
        if not found.slices:
            raise InputError(faults[0].message if faults else _nothing_in(path, found))
        yield _exam(stack_slices(found.slices), faults)


def may_hold_images(file: File, classes: set[uid.UID] = MR_CLASSES) -> bool:
    """Whether it is such an image in DICOM, or is damaged and may have been one."""
    found = _Findings(classes)
    try:
        with config.disable_value_validation(), refusing_damage(file.name):
            _examine(file, found)
    except InputError:
        return True
    return bool(found.slices or found.faults or found.damaged)


def _examine(file: File, found: _Findings) -> None:
    header = read_header(file)
    classes = [] if header is None else sop_classes(header)
    if header is None or not (classes or has_dicom_prefix(header)):
        found.unknown.append(file)
    elif found.classes.intersection(classes):
        _place_frames(file, header, found)
    elif "SOPClassUID" in header or any(kind.keyword for kind in classes):
        found.other_kinds.add(classes[0].name if classes[0].keyword else "private objects")
    else:
        raise InputError(damaged(file.name))


def _place_frames(file: File, header: Dataset, found: _Findings) -> None:
    try:
        with refusing_damage(file.name):
            slices = [place(frame) for frame in frames_of(file, header)]
            check_length(slices)
        found.slices += slices
    except InputError as error:
        facts = describe(Frame(file, header))
        if facts.series_uid or facts.incidental:
            found.faults.append(_Fault(str(error), facts.series_uid, facts.incidental))
        else:
            found.damaged.append((file, str(error)))


def _lost_slices(found: _Findings) -> list[_Fault]:
    """An unreadable IM0019 beside a readable IM0018 is a slice, not a stray file.

    It may be of any series whose files are so named in its folder. With none there, it may be of any series at all.
    """
    patterns, series = {_pattern(part.frame.file) for part in found.slices}, defaultdict(set)
    for part in found.slices:
        series[_family(part.frame.file)].add(part.series_uid)
    lost = [*found.damaged, *((file, damaged(file.name)) for file in found.unknown if _pattern(file) in patterns)]
    return [_Fault(message, uid) for file, message in lost for uid in sorted(series.get(_family(file), [""]))]


def _family(file: File) -> tuple[Path, str]:
    return Path(file.name).parent, _pattern(file)


def _pattern(file: File) -> str:
    return re.sub(r"\d+", "0", file.name)


def _exam(stacks: list[Stack], faults: list[_Fault]) -> Exam:
    """A bad file spoils only the series that it may belong to."""
    faults = list({(fault.series_uid, fault.incidental): fault for fault in reversed(faults)}.values())
    return Exam(
        [
            replace(stack, problem=next((f.message for f in faults if f.spoils(stack)), stack.problem))
            for stack in stacks
        ],
        [fault.message for fault in faults if not fault.incidental and not any(map(fault.spoils, stacks))],
    )


def _nothing_in(path: Path, found: _Findings) -> str:
    only = f", only {', '.join(sorted(found.other_kinds))}" if found.other_kinds else ""
    wanted = "MR" if found.classes == MR_CLASSES else "MR or CT"
    return (
        f"{path} holds no {wanted} images in DICOM{only}. "
        "Give a DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file."
    )
