"""Where the sections of a centreline are cut."""

from dataclasses import dataclass

import numpy as np

from polarwall.artery import Name
from polarwall.centreline import Centreline
from polarwall.geometry import Array, arc_length_mm, axes_along, unit
from polarwall.scan import Scan
from polarwall.settings import Plane

SECTIONS_APART_MM = 1.0
PATH_SMOOTHING_MM = 1.2
TANGENT_SMOOTHING_MM = 3.0
NEIGHBOURS = 12  # On either side of a point, for smoothing.


@dataclass(frozen=True, eq=False)
class Planes:
    centres_mm: Array  # [section, 3], as are the next two.
    normals: Array
    tangents: Array
    axes: Array  # [section, 2, 3]: two directions in each plane.


def evenly_spaced(line: Centreline, scan: Scan, plane: Plane) -> Centreline:
    """A tracked centreline with a point for each section: one a slice in a stack, 1 mm apart in a 3D scan."""
    if scan.slice_axis is not None or len(line.points_mm) == 1:
        return line
    points = smoothed(line.points_mm)
    along = arc_length_mm(points) if plane == Plane.NORMAL else points @ scan.grid.axes[0]
    count = int((along[-1] - along[0]) / SECTIONS_APART_MM + 1e-6) + 1
    places = (along[0] + along[-1]) / 2 + (np.arange(count) - (count - 1) / 2) * SECTIONS_APART_MM
    nearest = np.interp(places, along, np.arange(len(along))).round().astype(int)
    names: tuple[Name, ...] = tuple(line.names[index] for index in nearest)
    spaced = np.stack([np.interp(places, along, axis) for axis in points.T], axis=1)
    return Centreline(line.side, spaced, names, line.scores[nearest])


def smoothed(points_mm: Array) -> Array:
    return local_lines(points_mm, PATH_SMOOTHING_MM)[0]


def planes_along(points_mm: Array, scan: Scan, plane: Plane) -> Planes:
    """Across the artery where the voxels allow and `plane` asks for it; otherwise in the slices of an upright scan."""
    axis = scan.slice_axis or 0
    across = scan.grid.axes[axis]
    if scan.slice_axis is not None:
        indices = scan.grid.to_index(points_mm)
        indices[:, axis] = indices[:, axis].round().clip(0, scan.voxels.shape[axis] - 1)
        points_mm = scan.grid.to_mm(indices)
    tangents = tangents_along(points_mm, scan)
    in_slices = scan.slice_axis is not None or plane == Plane.ACQUIRED
    normals = np.tile(across, (len(points_mm), 1)) if in_slices else tangents
    return Planes(points_mm, normals, tangents, axes_along(normals))


def tangents_along(points_mm: Array, scan: Scan) -> Array:
    """Where the points give no direction, as in a single slice, the artery is taken to cross the slices squarely."""
    across = scan.grid.axes[scan.slice_axis or 0]
    slopes = local_lines(points_mm, TANGENT_SMOOTHING_MM)[1]
    if scan.slice_axis is None:
        return unit(slopes + 1e-6 * across)
    rise = slopes @ across
    return unit(np.where(np.abs(rise)[:, None] < 0.3, across, slopes * np.sign(rise)[:, None]))


def local_lines(points_mm: Array, smoothing_mm: float) -> tuple[Array, Array]:
    """The point and slope of a line fitted around each point. Unlike a plain average, it does not shorten the ends."""
    along, count = arc_length_mm(points_mm), len(points_mm)
    around = np.arange(count)[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS + 1)
    exists, around = (around >= 0) & (around < count), around.clip(0, count - 1)
    offsets = along[around] - along[:, None]
    nearest = np.abs(offsets[:, [NEIGHBOURS - 1, NEIGHBOURS + 1]]).max(axis=1, keepdims=True)
    weights = exists * np.exp(-0.5 * (offsets / np.maximum(smoothing_mm, nearest / 2)) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    lean = (weights * offsets).sum(axis=1, keepdims=True)
    means = np.einsum("pn,pnx->px", weights, points_mm[around])
    spread = (weights * (offsets - lean) ** 2).sum(axis=1, keepdims=True)
    slopes = np.einsum("pn,pnx->px", weights * (offsets - lean), points_mm[around]) / (spread + 1e-9)
    return means - lean * slopes, slopes
