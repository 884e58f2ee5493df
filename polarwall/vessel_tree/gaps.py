"""Tells a gap in one vessel, which a track may cross, from the space between two. All is in pixels."""

import numpy as np
from scipy import ndimage

from polarwall.core.geometry import Array, unit
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.probes import centred

GAP_COSINE = 0.78  # A vessel carries on beyond a gap this nearly ahead, and runs this nearly the same way.
VALLEY_SHARE = 0.5  # Of the vessel probability at a link's fainter end.
SAMPLES = np.linspace(0, 1, 16)[:, None, None]
DETOUR_PIXELS = 3  # How far a way round a valley may stray, as it does in the crotch of a junction.
END_PIXELS = 5.0  # A vessel that runs out within this, beyond its radius, ends there.


def joins_two_vessels(field: Field, starts: Array, ends: Array) -> Array:
    """[link]: whether each crosses background without carrying on from the end of a vessel.

    In a volume it must join two ends. In a photograph one is enough, since a thin branch fades where it leaves a trunk.
    """
    along = field.linear(Map.VESSEL, starts + SAMPLES * (ends - starts))
    levels = VALLEY_SHARE * np.minimum(along[0], along[-1])
    valleys = np.flatnonzero(along.min(axis=0) < levels)
    across = [link for link in valleys if not _has_way_round(field, starts[link], ends[link], levels[link])]
    wrong = np.zeros(len(levels), bool)
    if across:
        facing = _ends_facing(field, starts[across], ends[across]), _ends_facing(field, ends[across], starts[across])
        wrong[across] = ~(np.any(facing, axis=0) if len(field.shape) == 2 else np.all(facing, axis=0))
    return wrong


def _has_way_round(field: Field, start: Array, end: Array, level: float) -> bool:
    pixels = np.transpose(field.pixels(np.array([start, end])))
    corner = (pixels.min(axis=0) - DETOUR_PIXELS).clip(0)
    box = tuple(map(slice, corner, pixels.max(axis=0) + DETOUR_PIXELS + 1))
    parts, _ = ndimage.label(field.maps[Map.VESSEL][box] >= level)
    first, second = parts[*(pixels - corner).T]
    return bool(first == second)


def _ends_facing(field: Field, points: Array, targets: Array) -> Array:
    """Whether the vessel at each point runs towards its target, and ends on the way."""
    points, axes = centred(field, points)
    cosines = (axes * unit(targets - points)).sum(axis=1)
    ahead = axes * (np.sign(cosines) * (END_PIXELS + field.nearest(Map.RADIUS, points)))[:, None]
    along = field.linear(Map.VESSEL, points + SAMPLES * ahead)
    return (np.abs(cosines) > GAP_COSINE) & (along.min(axis=0) < VALLEY_SHARE * along[0])
