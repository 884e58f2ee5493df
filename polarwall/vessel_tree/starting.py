"""Where tracking starts, and whether a volume's vessels are bright or dark."""

import numpy as np

from polarwall.core.geometry import Array
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.field import CREST, Field
from polarwall.vessel_tree.maps import Map, ridge_width
from polarwall.vessel_tree.probes import CLEAR_RIDGE, SURE_RIDGE
from polarwall.vessel_tree.scales import Scales, rescaled, thinnest_at

SLACK_PIXELS = 3.0  # How far beside its vessel a start may lie.
SCOUTS = {1: 12, 2: 6, 4: 2, 8: 1}  # Patches in each turn, by scale.
CLEARNESS_POWER = 12
SCOUTING_TURNS = 6  # At most, while there is doubt.
CLEAR_FACTOR, LEAST_PIXELS = 3.0, 20.0  # There is no doubt if one kind shows this many times the length, and this much.


def from_start(kinds: dict[Vessels, Scales], start: Array) -> tuple[Vessels, int, Array] | None:
    """The kind and the scale that show the clearest vessel at `start`, and the point on its ridge."""
    found: list[tuple[float, Vessels, int, Array]] = []
    for factor in next(iter(kinds.values())):
        point = rescaled(start, 1 / factor)
        for kind, scales in kinds.items():
            field = scales[factor]
            field.cover(point[None], np.zeros((1, len(start))))
            crests = field.new_crests()
            radii = field.nearest(Map.RADIUS, crests)
            apart = np.linalg.norm(crests - point, axis=1) / (radii + SLACK_PIXELS / factor)
            ridge = field.nearest(Map.RIDGE, crests) * (apart < 1) * (radii >= thinnest_at(factor))
            worth = ridge * (2 - apart) * (ridge > SURE_RIDGE if factor > 1 else 1)
            if worth.any():
                found.append((worth.max(), kind, factor, rescaled(crests[worth.argmax()], factor)))
        if any(each[0] > 2 * SURE_RIDGE for each in found):
            break
    return max(found, key=lambda each: each[0])[1:] if found else None


def clearest(kinds: dict[Vessels, Scales]) -> Vessels:
    """The kind with the most clear centreline in the patches whose voxels vary most."""
    if len(kinds) == 1:
        return next(iter(kinds))
    patches = {factor: _by_variance(field) for factor, field in next(iter(kinds.values())).items()}
    lengths = dict.fromkeys(kinds, 0.0)
    for turn in range(SCOUTING_TURNS):
        scouts = [patch for factor, own in patches.items() for patch in own[turn * SCOUTS[factor] :][: SCOUTS[factor]]]
        for kind, scales in kinds.items():
            lengths[kind] += _clear_length(scales[1].network(np.stack(scouts))) if scouts else 0
        if max(lengths.values()) > max(CLEAR_FACTOR * min(lengths.values()), LEAST_PIXELS):
            break
    return max(lengths, key=lengths.__getitem__)


def _clear_length(maps: Array) -> float:
    """Roughly, in the patches' pixels. A wide ridge counts no more than a thin one, and a doubtful one hardly."""
    ridge = maps[:, Map.RIDGE]
    seen = ridge > CREST
    clearness = (ridge[seen] / CLEAR_RIDGE).clip(max=1) ** CLEARNESS_POWER
    return float((clearness / (np.pi * ridge_width(maps[:, Map.RADIUS][seen]) ** 2)).sum())


def _by_variance(field: Field) -> list[Array]:
    side = field.tiles.side
    corners = np.array([*np.ndindex(*((np.array(field.shape) - 1) // side + 1))]) * side
    return sorted((field.patch_at(corner)[0] for corner in corners), key=lambda patch: -patch[:, ::2, ::2].std())
