"""Follows any dark lumen from one point: for `--start`, for the editor, and round a carotid's loops.

The distance map knows a lumen best in cross-section. So a 3D scan is cut, every few millimetres, into a new short stack
across the last heading, and the path through each is found as it is through the axial stack.
"""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np
from scipy.sparse import csr_array

from polarwall.core.artery import End, Name, Side, State
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import HEAD, Array, arc_length_mm, unit
from polarwall.core.scan import Scan
from polarwall.localisation.areas import around, whole
from polarwall.localisation.lumens import Lumens, find_lumens
from polarwall.localisation.stack import stack_along, stack_of_slices
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import STACK_SLICE_MM, Kind
from polarwall.tracking.centrelines import EDGE_MM, in_slices, through_lumens
from polarwall.tracking.links import link
from polarwall.tracking.paths import best_path

REACH_MM = 65.0  # From the start, within thick slices.
SHORTEST_MM = 8.0  # A shorter dark patch is no artery.
LOCAL_STACK = (11, 56, 56)  # With two slices behind the point that it starts from.
TURNED_COSINE = 0.85  # Once a path has turned this far, it is cut across again.
LUMEN_PRIOR = 1.5  # In log-odds: whoever starts here has seen a lumen.
RAS_HINT = "It is in LPS millimetres: if yours is RAS, change the signs of x and y."


def follow_lumen(start_mm: Array, scan: Scan, networks: Networks, side: Side) -> Centreline:
    """Both ways. `scan` is prepared. The line rises towards the head."""
    if start_mm.shape != (3,):
        raise InputError(f"The start has {start_mm.size} numbers. Give it as X,Y,Z, in LPS millimetres.")
    if not scan.grid.contains(start_mm):
        middle = ",".join(f"{value:.0f}" for value in scan.grid.middle_mm)
        raise InputError(f"The start lies outside the scan, whose middle is at {middle}. {RAS_HINT}")
    line = (_in_volume if scan.slice_axis is None else _in_thick_slices)(start_mm, scan, networks, side)
    if line is None or (arc_length_mm(line.points_mm)[-1] < SHORTEST_MM and End.LOST in (line.start, line.end)):
        raise NoArteryError(f"No artery was found at the start. Give a point in the middle of a dark lumen. {RAS_HINT}")
    return line if (line.points_mm[-1] - line.points_mm[0]) @ HEAD >= 0 else line.reversed()


def walk(scan: Scan, point_mm: Array, heading: Array, networks: Networks, behind_mm: Array) -> Iterator[Array]:
    """Centres along a 3D scan's lumen, until it is lost, leaves the scan, or comes back to itself or to `behind_mm`."""
    while True:
        lumens, first = _across(scan, point_mm, heading, networks)
        if first is None:
            return
        ahead = lumens.points_mm[_onward(lumens, link(lumens, networks), first, heading)]
        steps = unit(np.diff(ahead, axis=0))
        if not len(steps):
            return
        count = max(1, len([*takewhile(lambda cosine: cosine > TURNED_COSINE, steps[:-1] @ heading)]))
        for point_mm in ahead[1 : count + 1]:
            returned = np.linalg.norm(behind_mm[:-2] - point_mm, axis=1).min(initial=np.inf) < STACK_SLICE_MM * 0.75
            if returned or not scan.grid.contains(point_mm):
                return
            behind_mm = np.vstack([behind_mm, point_mm])
            yield point_mm
        heading = unit(steps[count - 1 : count + 1].sum(axis=0))


def _in_thick_slices(start_mm: Array, scan: Scan, networks: Networks, side: Side) -> Centreline | None:
    stack = stack_of_slices(scan, networks.sampler)
    area = around(stack.grid.to_index(start_mm)[1:], REACH_MM, stack)
    lumens, up = find_lumens(stack, [area] * len(stack.voxels), networks.distance, LUMEN_PRIOR), stack.grid.axes[0]
    if (first := _lumen_at(lumens, start_mm)) is None:
        return None
    links = link(lumens, networks)
    below, above = (_onward(lumens, links, first, sign * up) for sign in (-1, 1))
    members = np.append(below[:0:-1], above)
    closed = np.zeros(len(members), bool)
    return in_slices(
        through_lumens(stack, lumens.indices[members], _open(lumens)[members], closed, side, Name.OTHER), up
    )


def _in_volume(start_mm: Array, scan: Scan, networks: Networks, side: Side) -> Centreline | None:
    """It sets out across the one of the scan's three planes in which the lumen is clearest."""
    views = [(*_across(scan, start_mm, axis, networks), axis) for axis in scan.grid.axes]
    seen = [(_open(lumens)[at] / lumens.radii_mm[at], lumens, at, axis) for lumens, at, axis in views if at is not None]
    if not seen:
        return None
    _, lumens, first, heading = max(seen, key=lambda view: view[0])
    centre = lumens.points_mm[first]
    points = centre[None]
    for sign in (-1, 1):
        points = np.vstack([points[::-1], *walk(scan, centre, sign * heading, networks, points[::-1])])
    if len(points) == 1:
        return None
    beyond = points[[0, -1]] + EDGE_MM * unit(points[[0, -1]] - points[[1, -2]])
    start, end = (End.LOST if inside else End.EDGE for inside in scan.grid.contains(beyond))
    count = len(points)
    return Centreline(side, points, (Name.OTHER,) * count, np.ones(count), None, (State.SEEN,) * count, start, end)


def _across(scan: Scan, point_mm: Array, heading: Array, networks: Networks) -> tuple[Lumens, int | None]:
    """The lumens ahead of a point, and which of them it lies in."""
    middle = point_mm + (LOCAL_STACK[0] // 2 - 2) * STACK_SLICE_MM * heading
    stack = stack_along(scan, middle, heading, LOCAL_STACK)
    lumens = find_lumens(stack, [whole(stack)] * len(stack.voxels), networks.distance, LUMEN_PRIOR)
    return lumens, _lumen_at(lumens, point_mm)


def _lumen_at(lumens: Lumens, point_mm: Array) -> int | None:
    """The point may lie a little outside it, or in a slice that does not show it."""
    outside_mm = np.linalg.norm(lumens.points_mm - point_mm, axis=1) - lumens.radii_mm
    index = lumens.stack.grid.to_index(point_mm)
    outside_mm += np.abs(lumens.slices - index[0]) * lumens.slice_mm
    voxel = index.round().clip(0, np.subtract(lumens.regions.shape, 1)).astype(int)
    outside_mm[lumens.numbers == lumens.regions[*voxel]] = -np.inf
    return int(outside_mm.argmin()) if outside_mm.min(initial=np.inf) < 1.5 * lumens.slice_mm else None


def _open(lumens: Lumens) -> Array:
    """The probability that each is an open lumen, of whatever kind."""
    return 1 - lumens.kinds[:, Kind.TISSUE] - lumens.kinds[:, Kind.OCCLUDED]


def _onward(lumens: Lumens, links: csr_array, first: int, heading: Array) -> Array:
    """From `first` on. Of two branches that run as far, it takes the wider."""
    doubts = 1 - _open(lumens) * np.tanh(lumens.radii_mm)
    doubts[first] = 0
    return best_path(lumens, links, doubts, heading, np.where(np.arange(len(lumens)) == first, 0, np.inf)).members
