"""From candidates to named centrelines: which side's tree is believed, and where it branches."""

from dataclasses import replace

import numpy as np

from polarwall.core.artery import Name, Side
from polarwall.core.centreline import DOUBTFUL_SCORE, Centreline
from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.networks.engine import Networks
from polarwall.tracking.tracklets import link
from polarwall.tracking.tree import CCA, ICA, Tree, best_tree, common_count

WEAKEST_TRACK = 0.4  # Mean score over the slices that a track spans.
WEAKER_SIDE = 0.75  # A side with less than this share of the other's strength is all in doubt,
WEAKEST_SIDE = 0.5  # and with less than this is another vessel,
PROOF_MM = 50.0  # unless this much of it was seen: no vein passes for a carotid for so long.
SHORTEST_TRACK_MM = 10.0
CLOSEST_SIDES_MM = 12.0  # Tracks nearer than this are one artery found twice.
SURE_NAME = 0.7
FORK_SLICES = 2  # On either side of the bifurcation: those whose names place it between two slices.


def track(candidates: Candidates, networks: Networks) -> list[list[Centreline]]:
    """For each side with a carotid, its main line and any external, with a point in each slice of the stack."""
    if not len(candidates.scores):
        return []
    links = link(candidates, networks.triplet)
    trees = {side: best_tree(candidates, links, side) for side in Side}
    strengths = _strengths(candidates, trees)
    if min(strengths.values()) >= WEAKEST_TRACK:
        right_x, left_x = (np.median(candidates.points_mm[tree.main, 0]) for tree in trees.values())
        if left_x - right_x < CLOSEST_SIDES_MM:
            both = np.concatenate([tree.main for tree in trees.values()])
            strengths[Side.RIGHT if candidates.scores[both] @ (candidates.left[both] - 0.5) > 0 else Side.LEFT] = 0
    sides = []
    for side, tree in trees.items():
        seen_mm = candidates.scores[tree.main].sum() * candidates.stack.grid.spacing_mm[0]
        share = 1 if seen_mm >= PROOF_MM else strengths[side] / max(*strengths.values(), WEAKEST_TRACK)
        if strengths[side] >= WEAKEST_TRACK and share >= WEAKEST_SIDE:
            lines, ceiling = _centrelines(candidates, side, tree), DOUBTFUL_SCORE if share < WEAKER_SIDE else 1
            sides.append([replace(line, scores=np.minimum(line.scores, ceiling)) for line in lines])
    return sides


def _strengths(candidates: Candidates, trees: dict[Side, Tree]) -> dict[Side, float]:
    """Mean scores. A tree much shorter than the other side's loses, or a vein would stand in for a missing artery."""
    grid, spans = candidates.stack.grid, {side: _span(candidates, tree) for side, tree in trees.items()}
    shortest = min(max(SHORTEST_TRACK_MM / grid.spacing_mm[0], 2), grid.shape[0] / 2)
    longest = max(map(len, spans.values()))
    return {side: (len(span) >= shortest) * span.sum() / np.sqrt(len(span) * longest) for side, span in spans.items()}


def _span(candidates: Candidates, tree: Tree) -> Array:
    """A tree's score in each slice, from its lowest to its highest. The external counts beyond an occlusion."""
    beyond = candidates.slices[tree.external] > candidates.slices[tree.main[-1]]
    members = np.append(tree.main, tree.external[beyond & (common_count(candidates, tree.main) > 0)])
    slices = candidates.slices[members]
    scores = np.zeros(np.ptp(slices) + 1)
    scores[slices - slices[0]] = candidates.scores[members]
    return scores


def _centrelines(candidates: Candidates, side: Side, tree: Tree) -> list[Centreline]:
    slices, points, scores = _in_each_slice(candidates, tree.main)
    count, chances = common_count(candidates, tree.main), candidates.names[tree.main]
    if not len(tree.external) and np.append(chances[:count, CCA], chances[count:, ICA]).mean() < SURE_NAME:
        return [Centreline(side, points, (Name.CAROTID,) * len(slices), scores)]
    fork = _fork_slice(candidates, tree.main, count)
    apex = None
    if count and (count < len(tree.main) or len(tree.external)):
        apex = np.array([np.interp(fork, slices, axis) for axis in points.T])
    names = tuple(Name.CCA if index < fork else Name.ICA for index in slices)
    lines = [Centreline(side, points, names, scores, apex)]
    if len(tree.external):
        _, points, scores = _in_each_slice(candidates, tree.external)
        lines.append(Centreline(side, points, (Name.ECA,) * len(points), scores, apex))
    return lines


def _in_each_slice(candidates: Candidates, members: Array) -> tuple[Array, Array, Array]:
    """The slices that a track spans, and its centre and score in each."""
    seen = candidates.slices[members]
    slices = np.arange(seen[0], seen[-1] + 1)
    points = np.stack([np.interp(slices, seen, axis) for axis in candidates.points_mm[members].T], axis=1)
    at = np.searchsorted(seen, slices)
    return slices, points, np.where(seen[at] == slices, candidates.scores[members][at], 0)


def _fork_slice(candidates: Candidates, main: Array, count: int) -> float:
    """The fractional slice of the bifurcation: each slice near it adds its chance of being the common carotid."""
    seen = candidates.slices[main]
    if count in (0, len(main)):
        return float(seen[-1] + 0.5 if count else seen[0] - 0.5)
    middle = (seen[count - 1] + seen[count] + 1) // 2
    near = np.arange(middle - FORK_SLICES, middle + FORK_SLICES)
    return float(near[0] - 0.5 + np.interp(near, seen, candidates.names[main, CCA], left=1, right=0).sum())
