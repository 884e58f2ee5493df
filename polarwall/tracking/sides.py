"""Which trees are the carotids, and on which side each lies."""

from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.networks.shapes import Detection
from polarwall.tracking.trees import Tree

LEAST_LOG_ODDS = 0.8  # To measure another vessel is worse than to find none.


def choose_sides(candidates: Candidates, trees: list[Tree], log_odds: Array) -> dict[Side, Tree]:
    """The best tree that is likely a carotid, and the next on the other side of the neck. Right comes first."""
    likely = [tree for tree, odds in zip(trees, log_odds, strict=True) if odds > LEAST_LOG_ODDS]
    if not likely:
        return {}
    best, *others = sorted(likely, key=lambda tree: -tree.gain)
    for other in others:
        right, left = sorted((best, other), key=lambda tree: tree.x_mm(candidates.lumens))
        if _leftness(candidates, left) > _leftness(candidates, right):
            return {Side.RIGHT: right, Side.LEFT: left}
    return {Side.LEFT if _leftness(candidates, best) > 0.5 else Side.RIGHT: best}


def _leftness(candidates: Candidates, tree: Tree) -> float:
    return candidates.detections.vote(Detection.LEFT, candidates.lumens.indices[tree.members])
