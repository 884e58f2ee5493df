"""Follows any black-blood artery both ways from one point, with the polar network alone."""

from collections.abc import Iterator

import numpy as np

from polarwall.core.artery import Name, Side
from polarwall.core.centreline import WALKED_SCORE, Centreline
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import HEAD, Array, Grid, plane_axes, ray_directions, unit
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.segmentation.lumens import Lumens, find_lumens
from polarwall.segmentation.planes import Planes
from polarwall.tracking.walking import FAN_RAYS, RADIUS_DRIFT, RADIUS_FACTOR, STEP_MM, Walker

START_DARKNESS = 0.25  # A start's lumen is at least this dark,
START_SD_MM = 0.45  # and this clear.
START_SLACK_MM = 1.0  # How far outside it the start may lie.
SHORTEST_MM = 10.0  # A shorter dark patch is no artery, unless the scan ends there.
STEEPEST_SLOPE = 0.5  # How far a lumen may lie from where it was expected, for each mm between slices,
SHIFT_MM = 1.5  # and besides.
LONGEST_GAP_MM = 8.0  # From one slice with a lumen to the next.
DRIFT_KEPT = 0.5
SHIFT_COST, SIZE_COST = 0.04, 0.4  # In mm of standard deviation: for a mm of shift, and for a radius e times as large.
TRAIL = 4  # Points behind a walk that it cannot have come back to.
RAS_HINT = "It is in LPS millimetres: if yours is RAS, change the signs of x and y."

Step = tuple[Array, float]  # A centre and its score.


def line_from(start_mm: Array, scan: Scan, networks: Networks, side: Side | None) -> Centreline:
    """`scan` is upright. The line rises towards the head."""
    if start_mm.shape != (3,):
        raise InputError(f"The start has {start_mm.size} numbers. Give it as X,Y,Z, in LPS millimetres.")
    if not scan.grid.contains(start_mm):
        raise InputError(f"The start lies outside the scan, whose middle is at {_place(scan.grid)}. {RAS_HINT}")
    walker, centre, heading, radius_mm = _first_lumen(start_mm, scan, networks)
    onward = _through_slices if scan.slice_axis is not None else _along_lumen
    steps = [(centre, 1.0)]
    for sign in (-1, 1):
        steps.reverse()
        for step in onward(walker, centre, sign * heading, radius_mm):
            if any(np.linalg.norm(point - step[0]) < STEP_MM for point, _ in steps[:-TRAIL] if scan.slice_axis is None):
                break  # It has come round in a circle.
            steps.append(step)
    points, scores = (np.array(each) for each in zip(*steps, strict=True))
    if _is_short(points, heading, scan):
        raise _off_artery()
    order = slice(None, None, -1 if (points[-1] - points[0]) @ HEAD < 0 else 1)
    return Centreline(side or _side_of(start_mm, scan), points[order], (Name.OTHER,) * len(points), scores[order])


def _place(grid: Grid) -> str:
    return ",".join(f"{value:.0f}" for value in grid.middle_mm)


def _off_artery() -> NoArteryError:
    return NoArteryError(f"No artery was found at the start. Give a point in the middle of a dark lumen. {RAS_HINT}")


def _is_short(points_mm: Array, heading: Array, scan: Scan) -> bool:
    apart_mm = STEP_MM if scan.slice_axis is None else scan.grid.spacing_mm[scan.slice_axis]
    fills_scan = not scan.grid.contains(points_mm[[0, -1]] + np.outer([-1, 1], apart_mm * heading)).any()
    return (len(points_mm) - 1) * apart_mm < SHORTEST_MM and not fills_scan


def _first_lumen(start_mm: Array, scan: Scan, networks: Networks) -> tuple[Walker, Array, Array, float]:
    """Of the planes through the start, the one across the artery shows the clearest lumen."""
    if (axis := scan.slice_axis) is None:
        normals = unit(np.array([*np.ndindex(3, 3, 3)])[14:] - 1.0) @ scan.grid.axes
    else:
        normals, index = scan.grid.axes[[axis]], scan.grid.to_index(start_mm)
        index[axis] = index[axis].round().clip(0, scan.voxels.shape[axis] - 1)
        start_mm = scan.grid.to_mm(index)
    lumens = find_lumens(scan, Planes.through(np.tile(start_mm, (len(normals), 1)), normals, normals), networks)
    around = np.linalg.norm(lumens.centres_mm - start_mm, axis=1) < lumens.radii_mm + START_SLACK_MM
    fitting = np.flatnonzero(around & (lumens.darkness > START_DARKNESS) & (lumens.sd_mm < START_SD_MM))
    if not len(fitting):
        raise _off_artery()
    best = fitting[lumens.sd_mm[fitting].argmin()]
    walker = Walker(scan, networks, float(lumens.darkness[best]), float(lumens.sd_mm[best]))
    return walker, lumens.centres_mm[best], normals[best], float(lumens.radii_mm[best])


def _along_lumen(walker: Walker, point: Array, heading: Array, radius_mm: float) -> Iterator[Step]:
    return ((centre, WALKED_SCORE) for centre, _ in walker.walk(point, heading, radius_mm))


def _through_slices(walker: Walker, point: Array, across: Array, radius_mm: float) -> Iterator[Step]:
    """A centre in each slice. Slices that show no lumen are bridged if one soon does."""
    scan, drift, slices = walker.scan, np.zeros(3), 1
    axis = scan.slice_axis or 0
    apart_mm, normal = scan.grid.spacing_mm[axis], scan.grid.axes[axis]
    while scan.grid.contains(expected := point + slices * (apart_mm * across + drift)):
        reach_mm = SHIFT_MM + STEEPEST_SLOPE * slices * apart_mm
        guesses = expected + np.vstack([[0, 0], reach_mm / 2 * ray_directions(FAN_RAYS)]) @ plane_axes(normal)
        tangent = unit(apart_mm * normal + drift * (across @ normal))
        lumens = find_lumens(scan, Planes.through(guesses, normal, tangent), walker.networks)
        if (best := _likeliest(lumens, expected, reach_mm, radius_mm, walker)) is not None:
            move = (lumens.centres_mm[best] - point) / slices
            yield from ((point + move * count, WALKED_SCORE * (count == slices)) for count in range(1, slices + 1))
            point, drift, slices = lumens.centres_mm[best], DRIFT_KEPT * (move - apart_mm * across + drift / 2), 1
            radius_mm += min(RADIUS_DRIFT * apart_mm / STEP_MM, 1) * (lumens.radii_mm[best] - radius_mm)
        elif (slices := slices + 1) * apart_mm > LONGEST_GAP_MM:
            return


def _likeliest(lumens: Lumens, expected_mm: Array, reach_mm: float, radius_mm: float, walker: Walker) -> int | None:
    shifts_mm = np.linalg.norm(lumens.centres_mm - expected_mm, axis=1)
    growth = np.abs(np.log(lumens.radii_mm / radius_mm))
    fitting = walker.admits(lumens, lumens.centres_mm) & (shifts_mm < reach_mm) & (growth < np.log(RADIUS_FACTOR))
    costs = np.where(fitting, lumens.sd_mm + SHIFT_COST * shifts_mm + SIZE_COST * growth, np.inf)
    return int(costs.argmin()) if fitting.any() else None


def _side_of(point_mm: Array, scan: Scan) -> Side:
    """Of the middle of the body. A limb that lies wholly to one side of the scanner's own middle is on that side."""
    step = np.maximum(np.array(scan.voxels.shape) // 64, 1)
    coarse = scan.voxels[:: step[0], :: step[1], :: step[2]]
    right, left = np.quantile(scan.grid.to_mm(np.argwhere(coarse >= coarse.mean()) * step)[:, 0], [0.02, 0.98])
    middle = (right + left) / 2 if right < 0 < left else 0
    return Side.LEFT if point_mm[0] > middle else Side.RIGHT
