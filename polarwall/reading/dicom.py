"""A DICOM export to the Scan of its best series."""

from pathlib import Path

from polarwall.errors import InputError
from polarwall.reading.choice import choose
from polarwall.reading.damage import refusing_damage
from polarwall.reading.exam import open_exam
from polarwall.reading.limits import check_voxels
from polarwall.reading.pixels import read_pixels
from polarwall.reading.source import source_of
from polarwall.reading.stacks import Stack
from polarwall.scan import Scan
from polarwall.settings import SeriesRule


def read_dicom(path: Path, series: str | int | None, rule: SeriesRule) -> Scan:
    """The voxels are indexed [column, row, slice], as in a NIfTI file made from the series."""
    with open_exam(path) as stacks, refusing_damage(f"A header in {path}"):
        stack = choose(stacks, series, rule)
        check_stack(stack)
        return Scan(read_pixels(stack.slices).T, stack.grid.affine, source_of(stack))


def check_stack(stack: Stack) -> None:
    if stack.problem:
        raise InputError(f"Series {stack.label} cannot be analysed. {stack.problem}")
    check_voxels(stack.grid.shape, stack.grid.spacing_mm.tolist(), f"Series {stack.label}")
