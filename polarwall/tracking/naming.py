"""Names the parts of a carotid tree, from the evidence of all of it: where it forks, and which branch is which."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from polarwall.core.artery import Name
from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.networks.evidence import Evidence, Features, log_odds_of
from polarwall.networks.shapes import NAMES
from polarwall.tracking.trees import Tree

CCA, ICA, ECA = (NAMES.index(name) for name in (Name.CCA, Name.ICA, Name.ECA))
SURE_NAME = 0.7  # Of an artery that is seen alone.
PROXIMAL_MM = 24.0  # The branches are told apart over this length, before either winds or shrinks.


@dataclass(frozen=True, eq=False)
class NamedTree:
    arteries: dict[Name, Array]  # The lumens of each, none empty.
    apex_slice: float | None  # The level of the bifurcation, if that is in view.


def name_tree(candidates: Candidates, tree: Tree, evidence: Evidence) -> NamedTree:
    slices = candidates.lumens.slices
    apex = locate_bifurcation(candidates, tree, evidence)
    heights = np.maximum.accumulate(slices[tree.trunk])
    common = tree.trunk[heights < apex]
    limbs = [limb for limb in (tree.trunk[heights >= apex], tree.branch[slices[tree.branch] >= apex]) if len(limb)]
    if len(limbs) == 2:
        in_order = evidence.internal.log_odds(branch_features(candidates, *limbs)) > 0
        names = [Name.ICA, Name.ECA] if in_order else [Name.ECA, Name.ICA]
    else:
        names = [Name.ECA if _is_external(candidates, limb) else Name.ICA for limb in limbs]
    named = dict(zip([Name.CCA, *names], [common, *limbs], strict=True))
    arteries = {name: named[name] for name in NAMES if len(named.get(name, ()))}
    if len(limbs) < 2:
        is_common = candidates.names[tree.trunk, CCA]
        if np.where(heights < apex, is_common, 1 - is_common).mean() < SURE_NAME:
            return NamedTree({Name.CAROTID: tree.trunk}, None)
    return NamedTree(arteries, apex if len(common) and limbs else None)


def locate_bifurcation(candidates: Candidates, tree: Tree, evidence: Evidence) -> float:
    """The expected level, in slices, below which all is common carotid. It may lie beyond either end of the tree."""
    levels, features = level_features(candidates, tree)
    places = np.concatenate([[levels[0] - 0.5], (levels[:-1] + levels[1:]) / 2, [levels[-1] + 0.5]])
    return float(places @ softmax(np.append(0, np.cumsum(evidence.common.log_odds(features)))))


def level_features(candidates: Candidates, tree: Tree) -> tuple[Array, Features]:
    """The slices that the trunk passes through, and their features for `Evidence.common`."""
    lumens = candidates.lumens
    levels, first_visits = np.unique(lumens.slices[tree.trunk], return_index=True)
    trunk = tree.trunk[first_visits]
    in_branch = dict(zip(lumens.slices[tree.branch][::-1], tree.branch[::-1], strict=True))
    other = np.array([in_branch.get(level, own) for level, own in zip(levels, trunk, strict=True)])
    paired = other != trunk
    fork = lumens.slices[tree.branch].min(initial=levels[-1] + 1)

    def common(names: Array) -> Array:
        return log_odds_of(names[[trunk, other], CCA].mean(axis=0))

    return levels, {
        "distance_map": common(candidates.mapped_names),
        "detector": common(candidates.detected_names),
        "below_fork": (levels < fork) * tree.joined,
        "above_fork": levels >= fork,
        "joined": paired * np.tanh(lumens.depth_between_mm(trunk, other)),
    }


def branch_features(candidates: Candidates, first: Array, second: Array) -> Features:
    """For `Evidence.internal`. Each changes sign if the branches change places."""
    lumens = candidates.lumens
    count = int(np.ceil(PROXIMAL_MM / lumens.slice_mm))
    shared = min(len(first), len(second), count)

    def lead(values: Array, length: int | None) -> Array:
        return values[first[:length]].mean() - values[second[:length]].mean()

    def internal(names: Array) -> Array:
        return log_odds_of(names[:, ICA] / (names[:, ICA] + names[:, ECA] + 1e-9))

    return {
        "distance_map": lead(internal(candidates.mapped_names), None),
        "detector": lead(internal(candidates.detected_names) * (1 - candidates.occluded), None),
        "log_radius": lead(np.log(lumens.radii_mm), count),
        "backwards": np.tanh(lead(lumens.points_mm[:, 1], shared) / lumens.radii_mm[first].mean()),
    }


def upside_down_votes(candidates: Candidates, tree: Tree) -> float:
    """How much better the trunk's names fit a common carotid that lies above its branches than below them."""
    votes = 2 * candidates.names[tree.trunk, CCA] - 1
    above, below = (np.cumsum(each).max(initial=0) for each in (votes[::-1], votes))
    return float(above - below)


def _is_external(candidates: Candidates, limb: Array) -> bool:
    _, internal, external = candidates.names[limb].sum(axis=0)
    return bool(external > SURE_NAME * (internal + external))
