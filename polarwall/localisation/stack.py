"""Any scan as the axial slices that the finding networks see."""

from itertools import product

import numpy as np

from polarwall.core.geometry import BACK, HEAD, LEFT, Array, Grid, plane_axes
from polarwall.core.resampling import ON_CPU, Sampler, sample
from polarwall.core.scan import Scan
from polarwall.networks.shapes import STACK_CONTEXT, STACK_PIXEL_MM, STACK_SLICE_MM

PLANES_A_SLICE = 3
UPRIGHT_COSINE = np.cos(0.25)  # The networks have seen necks turned this far; further, and the stack is turned back.


def axial_stack(scan: Scan, sampler: Sampler = ON_CPU) -> Scan:
    """Indices rise to the head, back and left. Thick slices stay as they are; thin ones are averaged against noise."""
    scan = _without_empty_ends(scan.upright())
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


def stack_of_slices(scan: Scan, sampler: Sampler = ON_CPU) -> Scan:
    """The same for an upright scan whose thick slices need not be axial."""
    if scan.slice_axis in (None, 0):
        return axial_stack(scan, sampler)
    turn = np.eye(4)
    turn[:3, :3] = np.stack([HEAD, BACK, LEFT], axis=1) @ np.roll(scan.grid.axes, -scan.slice_axis, axis=0)
    stack = axial_stack(Scan(scan.voxels, turn @ scan.affine), sampler)
    return Scan(stack.voxels, np.linalg.solve(turn, stack.affine))


def stack_along(scan: Scan, middle_mm: Array, heading: Array, shape: tuple[int, int, int]) -> Scan:
    """A small stack of a 3D scan, across any direction."""
    axes, (slices, rows, columns) = np.vstack([heading, plane_axes(heading)[::-1]]), shape
    spacing = np.array([STACK_SLICE_MM, STACK_PIXEL_MM, STACK_PIXEL_MM])
    thin = Grid.around(middle_mm, axes, spacing / [PLANES_A_SLICE, 1, 1], (PLANES_A_SLICE * slices, rows, columns))
    planes = sample(scan.voxels, scan.grid, thin).reshape(slices, PLANES_A_SLICE, rows, columns)
    return Scan(planes.mean(axis=1), Grid.around(middle_mm, axes, spacing, shape).affine)


def _without_empty_ends(scan: Scan) -> Scan:
    """A slice of one value is padding. The networks would take it for the next slice of the neck."""
    first, last = 0, len(scan.voxels) - 1
    while first < last and not np.ptp(scan.voxels[first]):
        first += 1
    while first < last and not np.ptp(scan.voxels[last]):
        last -= 1
    if last - first + 1 in (1, len(scan.voxels)):
        return scan
    voxels = scan.voxels[first : last + 1]
    return Scan(voxels, scan.grid.part([first, 0, 0], voxels.shape).affine)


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
