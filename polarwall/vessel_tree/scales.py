"""Tracks a volume at several scales, since the network knows radii of only 1 to 8 voxels.

Each coarser scale halves the image, and follows only the vessels that are too wide for the scale before it.
"""

from collections.abc import Callable

import numpy as np

from polarwall.core.geometry import Array
from polarwall.vessel_tree.blood import faintest_blood
from polarwall.vessel_tree.field import Field, Tiles
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.probes import half_ellipse
from polarwall.vessel_tree.tracker import Tracker

COARSEST = 8
SHORTEST_SIDE = 8  # Of a coarse image.
WIDE_PIXELS = 3.5  # The least radius that a coarse scale follows, in its own pixels.
NEARLY_WIDE = 0.8  # Of that. From here on, the coarser scale is asked too.
FEW_PATCHES = 128  # A volume that takes no more is evaluated everywhere.

Scales = dict[int, Field]  # By how many of the image's pixels lie along one of theirs, the finest first.


def pyramid(image: Array) -> dict[int, Array]:
    """A photograph has one scale, which its field of view sets."""
    images, factor = {1: image}, 1
    while image.ndim == 4 and factor < COARSEST and min(image.shape[1:]) >= 2 * SHORTEST_SIDE:
        for axis in (1, 2, 3):
            image = _halved(image, axis)
        factor *= 2
        images[factor] = image
    return images


def _halved(image: Array, axis: int) -> Array:
    """An odd last plane stays as it is."""
    planes = np.moveaxis(image, axis, 0)
    means, odd = planes[::2].astype(np.float32), planes[1::2]
    means[: len(odd)] += odd
    means[: len(odd)] /= 2
    return np.moveaxis(means, 0, axis)


def rescaled(points: Array, factor: float) -> Array:
    """In pixels that are smaller by `factor`."""
    return (points + 0.5) * factor - 0.5


def thinnest_at(factor: int) -> float:
    return WIDE_PIXELS if factor > 1 else 0


def track_all(scales: Scales) -> dict[int, Tracker]:
    """The coarse scales are surveyed everywhere. Each scale is then evaluated only where they saw a vessel."""
    finest = scales[1]
    if len(scales) == 1 or np.prod(np.divide(finest.shape, finest.tiles.core)) <= FEW_PATCHES:
        finest.cover_all()
    for factor, field in [*scales.items()][1:]:
        survey = Field(field.image, field.network, Tiles(field.tiles.side, field.tiles.side, field.tiles.snap))
        survey.cover_all()
        crests = survey.new_crests()
        _cover(field, crests[survey.nearest(Map.RADIUS, crests) > NEARLY_WIDE * WIDE_PIXELS])
        if factor == 2:
            _cover(finest, rescaled(crests, factor))
        field.patches += survey.patches
    return _tracked(scales, lambda tracker, factor, others: tracker.run())


def track_from(scales: Scales, start: Array, seen_at: int) -> dict[int, Tracker]:
    """`start` is in the image's pixels, and lies on a ridge at the scale `seen_at`."""

    def run(tracker: Tracker, factor: int, others: dict[int, Tracker]) -> None:
        beside = [np.empty((0, len(start) + 1))]
        for own, other in others.items():
            points, radii = other.nodes()
            beside.append(np.column_stack([rescaled(points, own / factor), radii * own / factor]))
            if own < factor:  # A thin vessel may end on the wall of a wide one, or grow into one.
                chosen = other.at_ends() | (radii > 2 * NEARLY_WIDE * WIDE_PIXELS)
                _cover(tracker.field, beside[-1][chosen, :-1])
        seeds = rescaled(start[None], 1 / factor)[: factor == seen_at and not tracker.points]
        tracker.run(seeds, np.concatenate(beside))

    return _tracked(scales, run)


def _tracked(scales: Scales, run: Callable[[Tracker, int, dict[int, Tracker]], None]) -> dict[int, Tracker]:
    """The scales take turns until none finds more. Branches are sought all over the walls of the wide vessels."""
    trackers = {factor: Tracker(field, thinnest_at(factor)) for factor, field in scales.items()}
    rays = half_ellipse(3)[0]
    found = -1
    while found < (found := sum(len(tracker.points) for tracker in trackers.values())):
        for factor, tracker in trackers.items():
            others = {own: other for own, other in trackers.items() if own != factor and other.points}
            coarser = [own for own in others if own > factor]
            faintest = faintest_blood(trackers.values()) if coarser else 0
            for own in coarser:
                points, radii = others[own].nodes()
                blood = others[own].field.brightness(points) > faintest
                walls = points[blood, None] + radii[blood, None, None] * np.vstack([rays, -rays])
                _cover(tracker.field, rescaled(walls.reshape(-1, 3), own / factor))
            run(tracker, factor, others)
        if len(trackers) == 1:
            break
    return trackers


def _cover(field: Field, points: Array) -> None:
    field.cover(points, np.zeros(points.shape))
