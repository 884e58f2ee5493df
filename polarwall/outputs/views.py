"""Slices of the neck as radiologists look at them, for the overlays and the pages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from polarwall.core.artery import Artery
from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan

LETTERS = ("RL", "AP", "FH")  # The two ends of each patient axis.


@dataclass(frozen=True)
class View:
    """Evenly spaced slices of a scan."""

    voxels: Array  # [picture, row, column]
    grid: Grid  # Of the pictures, whose pixels are square.

    def picture(self, index: int) -> Array:
        """[row, column], float32, on `grid`."""
        image = Image.fromarray(np.nan_to_num(np.ascontiguousarray(self.voxels[index], np.float32)))
        _, rows, columns = self.grid.shape
        return np.asarray(image.resize((columns, rows), Image.Resampling.BICUBIC))


def view_of(scan: Scan, around: Sequence[Artery], margin_mm: float, pixel_mm: float, most_3d: int) -> View:
    """Cropped to the arteries, if any are given. A stack gives every slice, and a 3D scan up to `most_3d`."""
    scan = _as_viewed(scan)
    grid = scan.grid
    low, high = _box(grid, around, margin_mm) if around else (np.zeros(3, int), np.array(grid.shape))
    stride = 1 if scan.slice_axis is not None else math.ceil((high[0] - low[0]) / most_3d)
    low[0] += (high[0] - low[0] - 1) % stride // 2
    voxels = scan.voxels[low[0] : high[0] : stride, low[1] : high[1], low[2] : high[2]]
    size = np.maximum(np.round(grid.spacing_mm[1:] * voxels.shape[1:] / pixel_mm), 1)
    step = voxels.shape[1:] / size
    start = low + np.array([0, *(step - 1) / 2])
    return View(voxels, grid.part(start, (len(voxels), *size), (stride, *step)))


def letter(direction: Array) -> str:
    axis = int(np.abs(direction).argmax())
    return LETTERS[axis][int(direction[axis] > 0)]


def _as_viewed(scan: Scan) -> Scan:
    """Indexed [slice, row, column], with the patient's left or back on the right, and the front or head at the top."""
    scan = scan.upright()
    across = scan.slice_axis or 0
    return scan if across == 0 else scan.reordered([across, 0, 3 - across], [1, -1, 1])


def _box(grid: Grid, arteries: Sequence[Artery], margin_mm: float) -> tuple[Array, Array]:
    sections = [section for artery in arteries for section in artery.sections]
    outline = grid.to_index(np.concatenate([section.outer_mm for section in sections]))
    outline[:, 0] = np.repeat(grid.to_index([s.centre_mm for s in sections])[:, 0], [len(s.outer_mm) for s in sections])
    margin = np.array([0, margin_mm, margin_mm]) / grid.spacing_mm
    last = np.array(grid.shape) - 1
    low = (outline.min(axis=0) - margin).round().clip(0, last).astype(int)
    return low, (outline.max(axis=0) + margin).round().clip(0, last).astype(int) + 1
