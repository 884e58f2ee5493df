"""A DICOM export to the Scan of one of its series."""

from collections.abc import Callable
from pathlib import Path

from pydicom.uid import UID

from polarwall.core.scan import Scan
from polarwall.reading.exam import MR_CLASSES, Exam, open_exam
from polarwall.reading.pixels import read_pixels
from polarwall.reading.source import source_of
from polarwall.reading.stacks import Stack


def read_dicom(path: Path, choose: Callable[[Exam], Stack], classes: set[UID] = MR_CLASSES) -> Scan:
    with open_exam(path, classes) as exam:
        return scan_of(choose(exam))


def scan_of(stack: Stack) -> Scan:
    """The voxels are indexed [column, row, slice], as in a NIfTI file made from the series."""
    return Scan(read_pixels(stack.slices).T, stack.grid.affine, source_of(stack))
