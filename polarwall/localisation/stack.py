"""Any scan as the axial slices that the finding networks see."""

from itertools import product

import numpy as np

from polarwall.core.geometry import HEAD, LEFT, Array, Grid, plane_axes
from polarwall.core.resampling import ON_CPU, Sampler, sample
from polarwall.core.scan import Scan
from polarwall.networks.shapes import STACK_CONTEXT, STACK_PIXEL_MM, STACK_SLICE_MM

UPRIGHT_COSINE = np.cos(0.25)  # The networks have seen necks turned this far; further, and the stack is turned back.


def axial_stack(scan: Scan, sampler: Sampler = ON_CPU) -> Scan:
    """Indices rise to the head, back and left. Thick slices stay as they are; thin ones are averaged against noise."""
    scan = scan.upright()
    slice_mm = STACK_SLICE_MM if scan.slice_axis is None else scan.grid.spacing_mm[0]
    spacing = np.array([slice_mm, STACK_PIXEL_MM, STACK_PIXEL_MM])
    matrices = [_resize(*each) for each in zip(scan.voxels.shape, spacing / scan.grid.spacing_mm, strict=True)]
    voxels = sampler.resized(scan, matrices)
    grid = Grid.around(scan.grid.middle_mm, scan.grid.axes, spacing, voxels.shape)
    normal = HEAD if scan.slice_axis is None and grid.axes[0] @ HEAD < UPRIGHT_COSINE else grid.axes[0]
    if normal is not HEAD and grid.axes[2] @ LEFT >= UPRIGHT_COSINE:
        return Scan(voxels, grid.affine)
    turned = _enclosing(grid, np.stack([normal, *plane_axes(normal)[::-1]]))
    return Scan(sample(voxels, grid, turned, beyond="grid-constant"), turned.affine)


def _resize(count: int, step: float) -> Array:
    """[new, old]: each new voxel averages the `step` old ones that it covers, or interpolates if it is smaller."""
    new_count = max(1, int(count / step + 1e-3))
    new = (np.arange(new_count) - (new_count - 1) / 2) * step + (count - 1) / 2
    weights = ((max(step, 1) + 1) / 2 - np.abs(new[:, None] - np.arange(count))).clip(0, 1)
    return weights / weights.sum(axis=1, keepdims=True)


def _enclosing(grid: Grid, axes: Array) -> Grid:
    corners = grid.to_mm(list(product(*((0, count - 1) for count in grid.shape))))
    shape = np.round(np.ptp(corners @ axes.T, axis=0) / grid.spacing_mm) + 1
    return Grid.around(grid.middle_mm, axes, grid.spacing_mm, shape)


def piece(slices: Array, index: int, corner: Array, shape: tuple[int, ...]) -> Array:
    """[context, row, column]: part of a slice between its neighbours.

    The last slice stands in for those beyond either end of the stack, and zeros for what lies beyond its edges.
    """
    context = (index + np.arange(STACK_CONTEXT) - STACK_CONTEXT // 2).clip(0, len(slices) - 1)
    top, left = int(corner[0]), int(corner[1])
    part = slices[context, max(top, 0) : max(top + shape[0], 0), max(left, 0) : max(left + shape[1], 0)]
    if part.shape[1:] == shape:
        return part
    result, row, column = np.zeros((STACK_CONTEXT, *shape), slices.dtype), max(-top, 0), max(-left, 0)
    result[:, row : row + part.shape[1], column : column + part.shape[2]] = part
    return result
