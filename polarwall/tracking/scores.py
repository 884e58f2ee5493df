"""How likely each lumen is a carotid's. The networks waver from slice to slice, so its whole tracklet has a say."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import spsolve
from scipy.special import expit

from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.networks.evidence import Evidence, Features, log_odds_of
from polarwall.networks.shapes import Detection

POOLING_MM = 30.0  # How far evidence spreads over sure links.
DOUBTFUL_LINK_COST = 1.2  # Over such a link it spreads one slice.


def carotid_scores(candidates: Candidates, links: csr_array, evidence: Evidence) -> Array:
    return expit(evidence.carotid.log_odds(lumen_features(candidates, links)))


def lumen_features(candidates: Candidates, links: csr_array) -> Features:
    """For `Evidence.carotid`. The detector is not taught occluded arteries."""
    own = np.column_stack([candidates.lumens.carotid, expit(candidates.detected[:, Detection.CENTRE])])
    mapped, detected = log_odds_of(_pooled(own, links, POOLING_MM / candidates.lumens.slice_mm)).T
    return {
        "distance_map": mapped,
        "detector": detected * (1 - candidates.occluded),
        "occluded": candidates.occluded,
        "log_radius": np.log(candidates.lumens.radii_mm),
    }


def _pooled(values: Array, links: csr_array, slices: float) -> Array:
    """[lumen, value], diffused along the links."""
    conductance = links.copy()
    conductance.data = 1 / (slices**-2 + np.square(links.data / DOUBTFUL_LINK_COST))
    diffusion = diags_array(1 + conductance.sum(axis=1)) - conductance
    return spsolve(diffusion.tocsc(), values).reshape(values.shape)
