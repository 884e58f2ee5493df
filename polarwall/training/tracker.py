"""Fits the tracker's evidence to a bundle's finding networks: python -m polarwall.training.tracker BUNDLE

Fit it again after any change to the detector, the distance map or the triplet network.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan
from polarwall.localisation.candidates import Candidates, find_candidates
from polarwall.localisation.lumens import Lumens
from polarwall.networks.engine import Networks, load_networks
from polarwall.networks.evidence import Evidence, Features, Logistic
from polarwall.networks.shapes import CAROTID, Kind
from polarwall.simulation.lumens import true_lumens
from polarwall.simulation.other_bodies import draw_other_body
from polarwall.simulation.protocols import draw_axes
from polarwall.simulation.random_source import TRAINING_STREAM, RandomSource
from polarwall.tracking.links import Pairs, at_loose_ends, find_pairs, link
from polarwall.tracking.naming import branch_features, level_features
from polarwall.tracking.occlusion import closure_features
from polarwall.tracking.scores import carotid_scores, lumen_features
from polarwall.tracking.trees import Tree, grow_trees, tree_features
from polarwall.training.examples import scanned_stack
from polarwall.training.subjects import draw_protocol, draw_subject

# Some answers hold less well on patients than on simulation. So in a share of the examples, each of these features is
# exchanged for that of an example of which the opposite is true.
FAILURES = {"detector": 0.12, "forks": 0.06, "thrombus": 0.01}
CROPPED_SHARE = 0.3
PRIOR_SD = 1.0  # Of each weight, for a feature of unit variance.

Examples = tuple[Features, Array | np.bool]  # And whether the model's statement is true of each.


@dataclass(frozen=True, eq=False)
class Subject:
    """A simulated axial stack, and for each voxel what it truly lies in."""

    stack: Scan
    kinds: Array
    vessels: Array

    def truth(self, lumens: Lumens) -> tuple[Array, Array]:
        """The kind and the vessel of each lumen. Every false one is a vessel of its own."""
        voxels = tuple(lumens.indices.round().astype(int).T)
        kinds = self.kinds[voxels]
        return kinds, np.where(kinds == Kind.TISSUE, -lumens.numbers, self.vessels[voxels])


def simulate_subject(u: RandomSource) -> Subject:
    protocol = draw_protocol(u, routine=0.12)
    neck, scanner, spacing = draw_subject(u, protocol, occluded=0.1, absent=0.12, loop=0.08, one_sided=0.2)
    slices = u.count(10, 18) if scanner.excites_slices else u.count(20, 60)
    level = u(-10, 12) if u.coin(0.8) else u(-50, 50)
    place = Grid.around([u(-8, 8), u(-15, 10), level], draw_axes(u), 1, (slices, 160, 224))
    neck = draw_other_body(u) if u.coin(0.1) else neck
    stack = scanned_stack(u, neck, scanner, spacing, place)
    if neck.carotids and u.coin(CROPPED_SHARE):
        stack = _cropped(u, stack, neck.carotids[-1 if u.coin(0.5) else 0].main.centre_at(np.array(level)))
    depths, kinds, vessels = true_lumens(neck, stack.grid)
    return Subject(stack, np.where(depths > -0.5, kinds, Kind.TISSUE), vessels)


def _cropped(u: RandomSource, stack: Scan, around_mm: Array) -> Scan:
    """To one artery's surroundings, which tell the detector little."""
    middle = stack.grid.to_index(around_mm)[1:].clip(0, stack.voxels.shape[1:])
    top, left = (max(0, int(each - u(20, 55))) for each in middle)
    bottom, right = (int(each + u(20, 55)) for each in middle)
    voxels = stack.voxels[:, top:bottom, left:right]
    return Scan(voxels, stack.grid.part([0, top, left], voxels.shape).affine)


def fit_evidence(subjects: Sequence[Subject], networks: Networks) -> Evidence:
    """The models of links and lumens come first, since trees are grown with them."""
    found = [(subject, find_candidates(subject.stack, networks)) for subject in subjects]
    found = [(subject, candidates) for subject, candidates in found if len(candidates.lumens)]
    paired = [(subject, each.lumens, find_pairs(each.lumens, networks.triplet)) for subject, each in found]
    touching = [_link_examples(subject, lumens, pairs.only(pairs.steps <= 1)) for subject, lumens, pairs in paired]
    evidence = replace(networks.evidence, touching=_fit(touching))
    loose = [_link_examples(each, lumens, at_loose_ends(lumens, pairs, evidence)) for each, lumens, pairs in paired]
    evidence = replace(evidence, merging=_fit(loose))
    linked = [
        (each, link(each.lumens, replace(networks, evidence=evidence)), subject.truth(each.lumens)[0])
        for subject, each in found
    ]
    lumens = [(lumen_features(each, links), np.isin(kinds, CAROTID)) for each, links, kinds in linked]
    evidence = replace(evidence, carotid=_fit(lumens))

    trees, levels, closures = [], [], []
    branches: list[Examples] = []
    for candidates, links, kinds in linked:
        scores = carotid_scores(candidates, links, evidence)
        for tree in grow_trees(candidates, scores, links):
            is_carotid = np.isin(kinds[tree.trunk], CAROTID).mean() > 0.5
            trees.append((tree_features(candidates, scores, tree), is_carotid))
            if is_carotid:
                levels.append(_level_examples(candidates, tree, kinds))
                closures.append(_closure_examples(candidates, tree, kinds))
                branches += _branch_examples(candidates, tree, kinds)
    return replace(
        evidence,
        tree=_fit(trees),
        common=_fit(levels),
        closed=_fit(closures),
        internal=replace(_fit(branches), intercept=0.0),
    )


def _link_examples(subject: Subject, lumens: Lumens, pairs: Pairs) -> Examples:
    """Of the pairs with at least one lumen of a carotid."""
    kinds, vessels = subject.truth(lumens)
    ends = np.stack([pairs.first, pairs.second])
    mains = (vessels - (kinds == Kind.ECA))[ends]  # An external carotid is numbered next after its common.
    same = (vessels[pairs.first] == vessels[pairs.second]) | (
        (mains[0] == mains[1]) & (kinds[ends] == Kind.CCA).any(axis=0)
    )
    chosen = np.isin(kinds[pairs.first], CAROTID) | np.isin(kinds[pairs.second], CAROTID)
    return pairs.only(chosen).features, same[chosen]


def _level_examples(candidates: Candidates, tree: Tree, kinds: Array) -> Examples:
    _, features = level_features(candidates, tree)
    own = kinds[tree.trunk[np.unique(candidates.lumens.slices[tree.trunk], return_index=True)[1]]]
    known = np.isin(own, CAROTID)
    return {name: values[known] for name, values in features.items()}, own[known] == Kind.CCA


def _closure_examples(candidates: Candidates, tree: Tree, kinds: Array) -> Examples:
    known = tree.members[np.isin(kinds[tree.members], CAROTID)]
    features = closure_features(candidates, tree.members)
    return {name: values[known] for name, values in features.items()}, kinds[known] == Kind.OCCLUDED


def _branch_examples(candidates: Candidates, tree: Tree, kinds: Array) -> Iterator[Examples]:
    limbs = [limb[kinds[limb] != Kind.CCA] for limb in (tree.trunk, tree.branch)]
    if all(map(len, limbs)) and sum((kinds[limb] == Kind.ECA).mean() > 0.5 for limb in limbs) == 1:
        for first, second in (limbs, limbs[::-1]):
            yield branch_features(candidates, first, second), (kinds[second] == Kind.ECA).mean() > 0.5


def _fit(examples: Sequence[Examples]) -> Logistic:
    generator, names = np.random.default_rng(0), list(examples[0][0])
    columns = {name: np.hstack([features[name] for features, _ in examples]).astype(float) for name in names}
    truth = np.hstack([true for _, true in examples])
    for name in sorted(FAILURES.keys() & columns.keys()):
        failed = generator.random(len(truth)) < FAILURES[name]
        of_true, of_false = (generator.choice(columns[name][truth == each], len(truth)) for each in (True, False))
        columns[name] = np.where(failed, np.where(truth, of_false, of_true), columns[name])
    table = np.column_stack(list(columns.values()))
    middles, scales = table.mean(axis=0), np.where(table.std(axis=0) > 0, table.std(axis=0), 1)
    design = np.column_stack([np.ones(len(table)), (table - middles) / scales])

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        log_odds, prior = design @ weights, np.append(0, weights[1:]) / PRIOR_SD**2
        loss = np.logaddexp(0, np.where(truth, -log_odds, log_odds)).sum() + prior @ weights / 2
        return loss, design.T @ (expit(log_odds) - truth) + prior

    intercept, *standardised = minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    weights = standardised / scales
    return Logistic(round(intercept - weights @ middles, 3), dict(zip(names, weights.round(3).tolist(), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--necks", type=int, default=300)
    options = parser.parse_args()
    subjects = [simulate_subject(RandomSource(TRAINING_STREAM, *b"tracker", neck)) for neck in range(options.necks)]
    fit_evidence(subjects, load_networks(options.bundle)).save(options.bundle)


if __name__ == "__main__":
    main()
