"""What is measured on each branch beyond its length and radius. docs/tracing.md defines each term."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from polarwall.core.geometry import Array, arc_length_mm, unit
from polarwall.vessel_tree.forest import Branch, Forest
from polarwall.vessel_tree.widths import cross_sections

ARM_RADII = (1.5, 6.0)  # An arm's direction is taken between these distances from a junction, in its widest radii.
THINNEST_REFERENCE_PIXELS = 1.5  # In a thinner vessel, a fraction of a pixel would pass for a stenosis.
THROAT_PIXELS, REFERENCE_PIXELS = 3, 5  # The lengths over which the two radii are smoothed.


@dataclass(frozen=True)
class Narrowing:
    percent: float
    position: float  # From the start of the branch, in pixels.


def branching_angles(forest: Forest) -> dict[int, float]:
    """In degrees, by the node of each junction of three arms: the smallest angle, which lies between the daughters."""
    arms: dict[int, list[Array]] = {}
    for branch in forest.branches:
        for nodes in (branch.nodes, branch.nodes[::-1]):
            arms.setdefault(int(nodes[0]), []).append(nodes)
    angles = {}
    for junction, own in arms.items():
        if len(own) == 3:
            radius = max(float(np.median(forest.radii[nodes[1:]])) for nodes in own)
            directions = [_direction(forest.points[nodes], radius) for nodes in own]
            cosine = max(float(first @ second) for first, second in combinations(directions, 2))
            angles[junction] = float(np.degrees(np.arccos(min(cosine, 1))))
    return angles


def _direction(arm: Array, radius: float) -> Array:
    """Beyond the junction itself, in which centrelines bend towards each other."""
    along = arc_length_mm(arm)
    start = min(ARM_RADII[0] * radius, along[-1] / 3)
    first, last = points_at(arm, np.array([start, start + np.ptp(ARM_RADII) * radius]))
    return unit(last - first + 1e-12)


def points_at(line: Array, distances: Array) -> Array:
    along = arc_length_mm(line)
    return np.stack([np.interp(distances, along, axis) for axis in line.T], axis=1)


def directions_at(line: Array, distances: Array) -> Array:
    return unit(points_at(line, distances + 1) - points_at(line, distances - 1) + 1e-9)


def narrowing(forest: Forest, branch: Branch, vessel: Array, threshold: float) -> Narrowing | None:
    """The greatest stenosis along a branch. `forest` is in the pixels of the probability map `vessel`.

    None if the branch is too short or thin, or if it fades, since its tightest place may then be out of sight.
    """
    line, own_radii = forest.points[branch.nodes], forest.radii[branch.nodes]
    positions = np.arange(own_radii[0], forest.length(branch) - own_radii[-1])
    if len(positions) < REFERENCE_PIXELS or own_radii.max() < THINNEST_REFERENCE_PIXELS:
        return None
    widest = np.full(len(positions), np.quantile(own_radii, 0.75))
    _, radii = cross_sections(vessel, threshold, points_at(line, positions), directions_at(line, positions), widest)
    positions, radii = positions[np.isfinite(radii)], radii[np.isfinite(radii)]
    if len(radii) < REFERENCE_PIXELS or not radii.all():
        return None
    references = _references(median_filter(radii, REFERENCE_PIXELS), *_joins_wider(forest, branch))
    if references.max() < THINNEST_REFERENCE_PIXELS:
        return None
    shares = uniform_filter1d(radii, THROAT_PIXELS) / references
    return Narrowing(100 * max(1 - float(shares.min()), 0), float(positions[shares.argmin()]))


def _references(radii: Array, wide_at_start: bool, wide_at_end: bool) -> Array:
    """The lesser of the widest radii before and after each place, so that a taper is no stenosis."""
    before = radii.max() if wide_at_start else np.maximum.accumulate(radii)
    after = radii.max() if wide_at_end else np.maximum.accumulate(radii[::-1])[::-1]
    return np.broadcast_to(np.minimum(before, after), radii.shape)


def _joins_wider(forest: Forest, branch: Branch) -> tuple[bool, bool]:
    """At its start and at its end. A narrowing right at a branch's origin has only the parent beyond it."""
    widest = forest.widest_at[branch.nodes[[0, -1]]]
    return bool(widest[0] > forest.radius(branch)), bool(widest[1] > forest.radius(branch))
