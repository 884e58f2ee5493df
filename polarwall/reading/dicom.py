"""A DICOM export to the Scan of its best series."""

from pathlib import Path

from polarwall.core.scan import Scan
from polarwall.reading.choice import choose
from polarwall.reading.exam import open_exam
from polarwall.reading.pixels import read_pixels
from polarwall.reading.source import source_of
from polarwall.settings import SeriesRule


def read_dicom(path: Path, series: str | int | None, rule: SeriesRule) -> Scan:
    """The voxels are indexed [column, row, slice], as in a NIfTI file made from the series."""
    with open_exam(path) as exam:
        stack = choose(exam, series, rule)
        return Scan(read_pixels(stack.slices).T, stack.grid.affine, source_of(stack))
