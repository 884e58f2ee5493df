"""DICOM Segmentations: binary, fractional or label maps, on the scan's grid or another."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Labelled, ScanInput
from polarwall.evaluation.labels.masks import runs_in
from polarwall.evaluation.labels.stated import EXAMPLE, Meaning, Meanings, meaning_of, parts_in
from polarwall.reading import limits
from polarwall.reading.damage import refusing_damage
from polarwall.reading.files import File
from polarwall.reading.frames import Frame, frames_of
from polarwall.reading.slices import grid_of, place

ON_GRID = 0.25  # Of a voxel.
CODED = (
    "SegmentedPropertyTypeCodeSequence",
    "SegmentedPropertyTypeModifierCodeSequence",
    "AnatomicRegionSequence",
    "AnatomicRegionModifierSequence",
)


def read_seg(path: Path, source: ScanInput, stated: Meanings | None) -> Labelled:
    with refusing_damage(path):
        if (size := path.stat().st_size) > limits.MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {limits.MAX_FILE_BYTES / 1e9:g} GB. Crop it to the neck.")
        seg = dcmread(path, force=True)
        frames = list(frames_of(File(str(path), size, lambda: path.open("rb")), seg))
        referenced = [str(item.SeriesInstanceUID) for item in seg.get("ReferencedSeriesSequence", ())]
        own = {int(segment.SegmentNumber): _meaning(segment) for segment in seg.SegmentSequence}
    # Its own names come first: values that were stated for label maps beside it are not its segment numbers.
    meanings = own if "wall" in parts_in(own) else {number: (stated or {}).get(number) for number in own}
    if "wall" not in parts_in(meanings):
        raise InputError(f"No segment of {path} is named as a wall. In a labels.yaml, put `values:` and {EXAMPLE}.")
    source = source.or_series(next(iter(referenced), None))
    scan = source.read()
    with refusing_damage(path):
        runs, notes = runs_in(_painted(seg, frames, meanings, scan.grid, path), meanings)
    return Labelled(scan, source.series, runs, notes)


def _meaning(segment: Dataset) -> Meaning | None:
    """Its label comes before its codes, since editors fill in codes by default."""
    codes = [
        str(code.get("CodeMeaning", "")) for each in segment.iterall() if each.keyword in CODED for code in each.value
    ]
    label = str(segment.get("SegmentLabel", ""))
    return meaning_of(" ".join([label, *codes])) or meaning_of(label)


def _painted(seg: Dataset, frames: list[Frame], meanings: Meanings, scan: Grid, path: Path) -> Scan:
    """Segment numbers, indexed [column, row, slice]. Lumens lie over walls."""
    grid, slices = _grid(frames, scan, path)
    if problem := limits.voxel_problem(Grid((*grid.shape[:2], max(grid.shape[2], len(frames))), grid.affine), path):
        raise InputError(problem)
    pixels = seg.pixel_array.reshape(len(frames), seg.Rows, seg.Columns)
    painted = np.zeros(grid.shape[::-1], np.uint16)
    if seg.SegmentationType == "LABELMAP":
        painted[slices] = pixels
        return Scan(painted.T, grid.affine)
    numbers = [_segment_of(frame) for frame in frames]
    for wall in (True, False):
        for frame, number, index in zip(pixels, numbers, slices, strict=True):
            if (meaning := meanings[number]) and meaning.wall == wall:
                painted[index][frame > seg.get("MaximumFractionalValue", 1) / 2] = number
    return Scan(painted.T, grid.affine)


def _segment_of(frame: Frame) -> int:
    items = (item for group in frame.groups for item in group.get("SegmentIdentificationSequence", ()))
    return int(next(items).ReferencedSegmentNumber)


def _grid(frames: list[Frame], scan: Grid, path: Path) -> tuple[Grid, Array]:
    """And the slice of each frame. Empty slices are left out of the file, so their spacing has to be inferred."""
    slices = [place(frame) for frame in frames]
    lowest, depths = min(slices, key=lambda part: part.depth_mm), np.array([part.depth_mm for part in slices])
    gaps = np.diff(np.unique(depths.round(2)))
    of_scan = scan.spacing_mm[np.abs(scan.axes @ lowest.normal).argmax()]
    for step_mm in (of_scan, lowest.frame.number("SliceThickness") or of_scan, gaps.min(initial=of_scan)):
        affine = grid_of([lowest]).affine
        affine[:3, 2] = step_mm * lowest.normal
        indices = ((depths - depths.min()) / step_mm).round().astype(int)
        grid = Grid((*lowest.size, int(indices.max()) + 1), affine)
        if np.abs(grid.to_index([part.position_mm for part in slices]) - np.outer(indices, [0, 0, 1])).max() < ON_GRID:
            return grid, indices
    raise InputError(f"The frames of {path} do not lie on one grid. Export it on the slices of its source series.")
