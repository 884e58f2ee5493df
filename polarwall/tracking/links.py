"""Which lumens can be one vessel, and what it costs a path to step from one to another.

Lumens that overlap in neighbouring slices make Chen et al.'s tracklets, and the triplet network helps to merge those
at their loose ends. Here both are links of one graph, so that a path can leave a tracklet part way.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree
from scipy.special import expit

from polarwall.core.geometry import Array
from polarwall.localisation.lumens import Lumens
from polarwall.localisation.stack import piece
from polarwall.networks.engine import Network, Networks
from polarwall.networks.evidence import Evidence, Features, Logistic, log_odds_of
from polarwall.networks.shapes import STACK_PIXEL_MM, TRIPLET_PIXELS, Kind

LONGEST_GAP_MM = 20.0  # Longer gaps are occlusions or another vessel, so they stay open.
FURTHEST_SHIFT_MM = 16.0
LINK_MM = 8.0  # The networks err alike over about this length, so that much artery weighs as one link.
FAINTEST_LINK = 0.001


@dataclass(frozen=True, eq=False)
class Pairs:
    """Lumens that are near enough to be linked. The first of each pair is in the same slice as the second, or lower."""

    first: Array
    second: Array
    steps: Array  # In slices.
    features: Features

    def only(self, kept: Array) -> "Pairs":
        features = {name: values[kept] for name, values in self.features.items()}
        return Pairs(self.first[kept], self.second[kept], self.steps[kept], features)


def link(lumens: Lumens, networks: Networks) -> csr_array:
    """[lumen, lumen], symmetric: the weighted negative log-probability of each link, and the mm that it skips."""
    pairs, evidence = find_pairs(lumens, networks.triplet), networks.evidence
    touching, loose = pairs.only(pairs.steps <= 1), at_loose_ends(lumens, pairs, evidence)
    chances = _chances(lumens, touching, evidence.touching).maximum(_chances(lumens, loose, evidence.merging)).tocoo()
    skipped = (lumens.slices[chances.col] - lumens.slices[chances.row] - 1).clip(0)
    chances.data = -LINK_MM * np.log(chances.data) + lumens.slice_mm * skipped
    return (chances + chances.T).tocsr()


def at_loose_ends(lumens: Lumens, pairs: Pairs, evidence: Evidence) -> Pairs:
    """Those that would lead from a tracklet's end, or to one's start, with the features for `Evidence.merging`."""
    onward = _chances(lumens, pairs.only(pairs.steps == 1), evidence.touching)
    ends, starts = 1 - onward.max(axis=1).toarray()[pairs.first], 1 - onward.max(axis=0).toarray()[pairs.second]
    common = lumens.kinds[:, Kind.CCA]
    features = {
        **pairs.features,
        "both_loose": ends * starts,
        "both_carotid": log_odds_of(np.minimum(lumens.carotid[pairs.first], lumens.carotid[pairs.second])),
        "leaves_common": common[pairs.first] * (lumens.carotid - common)[pairs.second] * starts,
    }
    return replace(pairs, features=features).only((pairs.steps > 0) & (np.maximum(ends, starts) > 0.5))


def _chances(lumens: Lumens, pairs: Pairs, model: Logistic) -> csr_array:
    """[first lumen, second lumen]. None is 1, since SciPy takes a cost of zero for no link."""
    chances = expit(model.log_odds(pairs.features)).clip(max=1 - 1e-9)
    kept = chances > FAINTEST_LINK
    return coo_array((chances[kept], (pairs.first[kept], pairs.second[kept])), (len(lumens),) * 2).tocsr()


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
    return Pairs(first, second, steps, features)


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
