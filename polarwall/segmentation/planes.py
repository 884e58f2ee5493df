"""Where the sections of a centreline are cut."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import Name
from polarwall.core.centreline import Centreline
from polarwall.core.geometry import Array, arc_length_mm, axes_along, unit
from polarwall.core.scan import Scan
from polarwall.settings import Plane

SECTIONS_APART_MM = 1.0
REACHING_MM = 3.0
PATH_SMOOTHING_MM = 1.2
TANGENT_SMOOTHING_MM = 3.0
NEIGHBOURS = 12  # On either side of a point, for smoothing.


@dataclass(frozen=True, eq=False)
class Planes:
    centres_mm: Array  # [section, 3], as are the next two.
    normals: Array
    tangents: Array
    axes: Array  # [section, 2, 3]: two directions in each plane.

    @staticmethod
    def through(centres_mm: Array, normals: Array, tangents: Array) -> "Planes":
        """One normal or tangent may serve all the centres."""
        normals, tangents = (np.broadcast_to(each, centres_mm.shape) for each in (normals, tangents))
        return Planes(centres_mm, normals, tangents, axes_along(normals))


def evenly_spaced(line: Centreline, scan: Scan, plane: Plane, apart_mm: float = SECTIONS_APART_MM) -> Centreline:
    """A tracked centreline with a point for each section: one a slice in a stack, evenly along it in a 3D scan.

    Where it comes near the bifurcation, its sections start half a step from there.
    """
    if scan.slice_axis is not None or len(line.points_mm) == 1:
        return line
    up, points = scan.grid.axes[0], smoothed(line.points_mm)
    along = arc_length_mm(points) if plane == Plane.NORMAL else np.maximum.accumulate(points @ up)
    start, stop, origin = along[0], along[-1], (along[0] + along[-1]) / 2
    end = -1 if line.names[0] == Name.CCA else 0
    if line.apex_mm is not None and abs(rise := (line.apex_mm - points[end]) @ up) < REACHING_MM:
        origin = along[end] + rise + apart_mm / 2
        start, stop = (start, origin - apart_mm / 2) if end else (origin - apart_mm / 2, stop)
    places = origin + apart_mm * np.arange(np.ceil((start - origin) / apart_mm), (stop - origin) / apart_mm + 1e-6)
    if not len(places):
        return line.at(np.array([end % len(points)]))
    beyond = (places - places.clip(along[0], along[-1]))[:, None] * tangents_along(points, scan)[end]
    spaced = replace(line, points_mm=points).at(np.interp(places, along, np.arange(len(along))))
    return replace(spaced, points_mm=spaced.points_mm + beyond)


def smoothed(points_mm: Array) -> Array:
    return _local_lines(points_mm, PATH_SMOOTHING_MM)[0]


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
    return Planes.through(points_mm, across if in_slices else tangents, tangents)


def tangents_along(points_mm: Array, scan: Scan) -> Array:
    """Where the points give no direction, as in a single slice, the artery is taken to cross the slices squarely."""
    across = scan.grid.axes[scan.slice_axis or 0]
    slopes = _local_lines(points_mm, TANGENT_SMOOTHING_MM)[1]
    if scan.slice_axis is None:
        return unit(slopes + 1e-6 * across)
    rise = slopes @ across
    return unit(np.where(np.abs(rise)[:, None] < 0.3, across, slopes * np.sign(rise)[:, None]))


def _local_lines(points_mm: Array, smoothing_mm: float) -> tuple[Array, Array]:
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
