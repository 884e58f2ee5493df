"""Which lumens of a carotid are filled, and where that makes an occlusion."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import expit

from polarwall.core.geometry import Array, ray_directions
from polarwall.localisation.candidates import Candidates
from polarwall.networks.evidence import Evidence, Features, log_odds_of
from polarwall.networks.shapes import STACK_PIXEL_MM

OCCLUSION_MM = 8.0  # A shorter closed stretch, with an open artery beyond it, is a tight stenosis.
CAUTION_LOG_ODDS = 2.0  # To measure thrombus as an open lumen is the worse error.


def closed_chances(candidates: Candidates, tree: Array, evidence: Evidence) -> Array:
    """For every lumen."""
    return expit(evidence.closed.log_odds(closure_features(candidates, tree)) + CAUTION_LOG_ODDS)


def closure_features(candidates: Candidates, tree: Array) -> Features:
    """For `Evidence.closed`, of every lumen. Blood is as dark as the darkest quarter of the lumens of `tree`."""
    lumens = candidates.lumens
    rays = np.insert(ray_directions(12), 0, 0, axis=1) / STACK_PIXEL_MM

    def on_rings(radii_mm: Array) -> Array:
        points = lumens.indices[:, None] + radii_mm[:, None, None] * rays
        return map_coordinates(lumens.stack.voxels, np.moveaxis(points, -1, 0), order=1, mode="nearest").mean(axis=1)

    brightness = on_rings(lumens.radii_mm / 3) / (on_rings(lumens.radii_mm + STACK_PIXEL_MM) + 1e-12)
    brightness = brightness.clip(max=1.2)
    return {
        "thrombus": log_odds_of(candidates.occluded),
        "brighter_than_blood": brightness - np.quantile(brightness[tree], 0.25),
        "log_radius": np.log(lumens.radii_mm),
    }


def open_count(closed: Array, slice_mm: float) -> int:
    """How many of an artery's lumens lie below an occlusion, from the probability that each is closed.

    An occlusion is a stretch that is mostly closed, and is long or never opens again.
    """
    totals = np.append(0, np.cumsum(2 * closed - 1))
    stretches = totals - np.minimum.accumulate(totals)  # The most closed one that ends at each lumen.
    long = np.flatnonzero(stretches * slice_mm > OCCLUSION_MM)
    if not len(long) and stretches[-1] < 0.5:
        return len(closed)
    return int(totals[: long[0] if len(long) else None].argmin())
