"""Which lumens can be one vessel, and what it costs a path to step from one to another.

Lumens that overlap in neighbouring slices make Chen et al.'s tracklets, and the triplet network helps to merge those
across gaps. Here both are links of one graph, so that a path can leave a tracklet part way.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree

from polarwall.core.geometry import Array
from polarwall.localisation.lumens import Lumens
from polarwall.localisation.stack import piece
from polarwall.networks.engine import Network, Networks
from polarwall.networks.evidence import Features
from polarwall.networks.shapes import STACK_PIXEL_MM, TRIPLET_PIXELS, Kind

LONGEST_GAP_MM = 20.0  # Longer gaps are occlusions or another vessel, so they stay open.
FURTHEST_SHIFT_MM = 16.0
LINK_MM = 8.0  # The networks err alike over about this length, so that much artery weighs as one link.
COSTLIEST = 7.0  # A link that is less likely than one in a thousand is none.


@dataclass(frozen=True, eq=False)
class Pairs:
    """Lumens that are near enough to be linked. The first of each pair is in the same slice as the second, or lower."""

    first: Array
    second: Array
    skipped: Array  # The slices between them.
    features: Features  # For `Evidence.touching` and `Evidence.across_gap`.


def link(lumens: Lumens, networks: Networks) -> csr_array:
    """[lumen, lumen], symmetric: the weighted negative log-probability of each link, and the mm that it skips."""
    pairs, evidence = find_pairs(lumens, networks.triplet), networks.evidence
    touching, across_gap = (model.log_odds(pairs.features) for model in (evidence.touching, evidence.across_gap))
    costs = np.logaddexp(0, -np.where(pairs.skipped, across_gap, touching))
    kept = costs < COSTLIEST
    upwards = coo_array(
        ((LINK_MM * costs + lumens.slice_mm * pairs.skipped)[kept], (pairs.first[kept], pairs.second[kept])),
        (len(lumens),) * 2,
    )
    return (upwards + upwards.T).tocsr()


def chance_of(costs: Array) -> Array:
    """Of links with these costs."""
    return np.exp(-costs / LINK_MM)


def find_pairs(lumens: Lumens, triplet: Network) -> Pairs:
    slice_mm, places = lumens.slice_mm, lumens.indices[:, 1:] * STACK_PIXEL_MM
    most_steps = 1 + max(1, LONGEST_GAP_MM // slice_mm)
    scaled = np.column_stack([lumens.slices / (most_steps + 0.5), places / FURTHEST_SHIFT_MM])
    first, second = KDTree(scaled).query_pairs(1, p=np.inf, output_type="ndarray").T
    shifts_mm = np.linalg.norm(places[first] - places[second], axis=1)
    near = shifts_mm < FURTHEST_SHIFT_MM
    first, second, shifts_mm = first[near], second[near], shifts_mm[near]

    steps, radii_mm, embeddings = lumens.slices[second] - lumens.slices[first], lumens.radii_mm, _embed(lumens, triplet)
    internal, external = lumens.kinds[:, Kind.ICA] + lumens.kinds[:, Kind.OCCLUDED], lumens.kinds[:, Kind.ECA]
    vessels = np.column_stack([lumens.carotid, lumens.kinds[:, [Kind.VEIN, Kind.OTHER]]])
    vessels = np.sqrt(vessels / vessels.sum(axis=1, keepdims=True))
    shared = _shared_pixels(lumens)[first, second] if len(first) else np.zeros(0)  # SciPy would give a sparse array.
    areas = lumens.pixels[np.stack([first, second])]
    overlap = np.sqrt(shared / areas.max(axis=0))
    features = {
        "overlap_of_larger": overlap,
        "overlap_of_smaller": np.sqrt(shared / areas.min(axis=0)),
        # The distance map may change its mind about a vessel, so its kinds count only where the outlines leave doubt.
        "other_kind": (1 - (vessels[first] * vessels[second]).sum(axis=1)) * (1 - overlap),
        "continuity": np.tanh(lumens.depth_between_mm(first, second)),
        "shift_in_radii": shifts_mm / (radii_mm[first] + radii_mm[second]),
        "slope": shifts_mm / np.sqrt(1 + steps * slice_mm),
        "log_rise": np.log1p(steps * slice_mm),
        "same_slice": steps == 0,
        "log_radius_ratio": np.abs(np.log(radii_mm[first] / radii_mm[second])),
        "other_branch": internal[first] * external[second] + external[first] * internal[second],
        "embedding_distance": np.square(embeddings[first] - embeddings[second]).sum(axis=1),
    }
    return Pairs(first, second, (steps - 1).clip(0), features)


def _embed(lumens: Lumens, triplet: Network) -> Array:
    corners = np.round(lumens.indices[:, 1:] - TRIPLET_PIXELS / 2)
    places = zip(lumens.slices, corners, strict=True)
    return triplet(np.stack([piece(lumens.stack.voxels, *place, (TRIPLET_PIXELS,) * 2) for place in places]))


def _shared_pixels(lumens: Lumens) -> csr_array:
    """[lumen, lumen in the next slice]."""
    below, above = lumens.regions[:-1], lumens.regions[1:]
    both = (below > 0) & (above > 0)
    count = max(lumens.regions.max(), 1) + 1
    shared = coo_array((np.ones(both.sum()), (below[both], above[both])), (count, count)).tocsr()
    return shared[lumens.numbers][:, lumens.numbers]
