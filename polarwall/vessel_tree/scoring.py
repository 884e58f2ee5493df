"""Traced masks and trees against true ones. All is in pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from polarwall.core.geometry import Array
from polarwall.vessel_tree.forest import Forest
from polarwall.vessel_tree.simulation import Axes

ON_AXIS_PIXELS = 1.5  # A centreline is found within this, or half the true radius if that is more.
JUNCTION_PIXELS = 3.0  # A junction is found within this beyond the true radius.


@dataclass(frozen=True)
class TreeScore:
    length: float  # Of what was traced.
    found: float  # Shares of the true length,
    false: float  # and of the traced length.
    junctions: int
    junctions_traced: int
    junctions_found: int
    radius_error: float  # The mean of its size, as a share of the true radius.


def dice(found: Array, true: Array) -> float:
    return float(2 * np.count_nonzero(found & true) / (np.count_nonzero(found) + np.count_nonzero(true)))


def matches(found: Array, true: Array, within: Array | float) -> int:
    """How many of the true points have a found one of their own `within` this distance."""
    near = cdist(found, true) <= within
    return int(near[linear_sum_assignment(near, maximize=True)].sum())


def score_tree(forest: Forest, truth: Axes) -> TreeScore:
    points, radii = forest.sampled(0.5)
    slack = np.maximum(ON_AXIS_PIXELS, truth.radii / 2)
    distances, nearest = KDTree(truth.points).query(points)
    true = distances <= slack[nearest]
    return TreeScore(
        length=sum(map(forest.length, forest.branches)),
        found=float(np.mean(KDTree(points).query(truth.points)[0] <= slack)),
        false=float(1 - true.mean()),
        junctions=int(truth.forks.sum()),
        junctions_traced=len(forest.junctions),
        junctions_found=matches(
            forest.junctions, truth.points[truth.forks], truth.radii[truth.forks] + JUNCTION_PIXELS
        ),
        radius_error=float(np.abs(radii / truth.radii[nearest] - 1)[true].mean()),
    )
