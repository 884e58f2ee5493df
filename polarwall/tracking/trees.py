"""Trees of lumens, before any has a side or a name: a trunk, and a branch where one lumen becomes two."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from polarwall.core.artery import Name
from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.localisation.lumens import Lumens
from polarwall.networks.evidence import Features, log_odds_of
from polarwall.networks.shapes import NAMES, Detection, Kind
from polarwall.tracking.links import LINK_MM, chance_of
from polarwall.tracking.paths import best_path

MOST_TREES = 4
SHEATH_MM = 22.0  # A carotid's branches lie this near its trunk, and the other side's further away.
END_COST = 3.0  # Arteries seldom start or end inside a scan,
RUNNING_ON_COST = 6.0  # and still less where their lumen runs on.
THROMBUS_SCORE = 0.7
BRANCH_LOG_ODDS = 2.0  # For a second artery above the bifurcation, and against one below it.


@dataclass(frozen=True, eq=False)
class Tree:
    """Lumens, from the feet to the head. The trunk is the longest way through, whichever artery that ends in."""

    trunk: Array
    branch: Array  # It may be empty.
    gain: float
    joined: float  # The probability that the branch leaves the trunk, and does not just run beside it.

    @property
    def members(self) -> Array:
        return np.concatenate([self.trunk, self.branch])

    def x_mm(self, lumens: Lumens) -> float:
        return float(np.median(lumens.points_mm[self.members, 0]))


def grow_trees(candidates: Candidates, scores: Array, links: csr_array) -> list[Tree]:
    """The best first, and none beside a better one. `scores` is the probability that each lumen is a carotid's.

    A thrombus scores little, since it looks like a node. Where an artery leads into it, the distance map is believed.
    """
    lumens, up = candidates.lumens, candidates.lumens.stack.grid.axes[0]
    scores = np.maximum(scores, THROMBUS_SCORE * lumens.kinds[:, Kind.OCCLUDED])
    doubts = 1 - scores
    starts, stops = _end_costs(lumens, links)
    found: list[Tree] = []
    for _ in range(MOST_TREES):
        trunk = best_path(lumens, links, doubts, up, starts, stops)
        if not len(trunk.members):
            break
        doubts[trunk.members] = np.inf
        forked = _forked(candidates, trunk.members)
        as_branch = expit(log_odds_of(scores) + BRANCH_LOG_ODDS * (2 * forked - 1))
        branch_doubts = np.where(np.isfinite(doubts), 1 - as_branch, np.inf)
        forks = _fork_costs(lumens, links, trunk.members, starts - LINK_MM * np.log(forked + 1e-9))
        branch = best_path(lumens, links, branch_doubts, up, forks, stops)
        doubts[branch.members] = np.inf
        joined = chance_of(links[branch.members[:1]][:, trunk.members].data).max(initial=0)
        tree = Tree(trunk.members, branch.members, trunk.gain + branch.gain, joined)
        if all(abs(tree.x_mm(lumens) - other.x_mm(lumens)) > SHEATH_MM for other in found):
            found.append(tree)
    return found


def _end_costs(lumens: Lumens, links: csr_array) -> Array:
    """[2, lumen]: of starting and of stopping at each. Both are free at the ends of the stack."""
    pairs, runs_on = links.tocoo(), np.zeros((2, len(lumens)))
    rises = lumens.slices[pairs.col] - lumens.slices[pairs.row]
    np.maximum.at(runs_on, ((rises > 0).astype(int), pairs.row), chance_of(pairs.data) * (rises != 0))
    return (END_COST + RUNNING_ON_COST * runs_on) * (lumens.slices != [[0], [len(lumens.regions) - 1]])


def _forked(candidates: Candidates, trunk: Array) -> Array:
    """For each lumen, the probability that it lies above the trunk's bifurcation, by the trunk's names alone."""
    votes, slices = 2 * candidates.names[trunk, NAMES.index(Name.CCA)] - 1, candidates.lumens.slices
    above = np.cumsum(softmax(np.append(0, np.cumsum(votes))))[:-1]
    return np.interp(slices, np.maximum.accumulate(slices[trunk]), above)


def _fork_costs(lumens: Lumens, links: csr_array, trunk: Array, unlinked: Array) -> Array:
    """What it costs a branch to start at each lumen: a link to the trunk or, beside it, the cost when `unlinked`."""
    beside = KDTree(lumens.points_mm[trunk]).query(lumens.points_mm)[0] < SHEATH_MM
    costs = np.where(beside, unlinked, np.inf)
    from_trunk = links[trunk].tocoo()
    np.minimum.at(costs, from_trunk.col, from_trunk.data)
    return costs


def tree_features(candidates: Candidates, scores: Array, tree: Tree) -> Features:
    """For `Evidence.tree`. Its score is that of its surest lumens, since any artery may fade or close further on."""
    surest = np.sort(scores[tree.trunk])[-int(np.ceil(2 * LINK_MM / candidates.lumens.slice_mm)) :]
    return {
        "score": log_odds_of(surest.mean()),
        "detector": log_odds_of(expit(candidates.detected[tree.trunk, Detection.CENTRE]).mean()),
        "log_gain": np.log(tree.gain),
        "forks": tree.joined * np.tanh(scores[tree.branch].sum() * candidates.lumens.slice_mm / LINK_MM),
    }
