"""How bright a volume's blood is. An organ or a limb may be a tube too, but is fainter than the clear vessels."""

from collections.abc import Iterable

import numpy as np

from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.probes import CLEAR_RIDGE
from polarwall.vessel_tree.tracker import Tracker

FEWEST_CLEAR = 8  # Nodes.
TISSUE_PIXELS = 5.0  # Beyond a vessel's wall.
_AXES = np.vstack([np.eye(3), -np.eye(3)])


def faintest_blood(trackers: Iterable[Tracker]) -> float:
    """Half way from the tissue around the clear vessels of all scales to their blood."""
    blood, tissue = [], []
    for tracker in trackers:
        field, (points, radii) = tracker.field, tracker.nodes()
        clear = field.linear(Map.RIDGE, points) > CLEAR_RIDGE
        blood += [*field.brightness(points[clear])]
        tissue += [*field.brightness(points[clear, None] + (TISSUE_PIXELS + radii[clear, None, None]) * _AXES)]
    return float(np.median(blood) + np.median(tissue)) / 2 if len(blood) >= FEWEST_CLEAR else -np.inf
