"""From candidate lumens to the named centrelines of both carotids: link first, and name last."""

import numpy as np

from polarwall.core.artery import Name
from polarwall.core.centreline import SURE_SCORE, Centreline
from polarwall.core.scan import Scan
from polarwall.localisation.candidates import Candidates
from polarwall.networks.engine import Networks
from polarwall.tracking.centrelines import centrelines_of, in_slices
from polarwall.tracking.links import link
from polarwall.tracking.loops import round_loops
from polarwall.tracking.naming import name_tree
from polarwall.tracking.occlusion import closed_chances
from polarwall.tracking.orientation import check_facing, check_upright
from polarwall.tracking.scores import carotid_scores
from polarwall.tracking.sides import choose_sides
from polarwall.tracking.trees import grow_trees, tree_features


def track(candidates: Candidates, scan: Scan, networks: Networks) -> list[Centreline]:
    """`scan` is prepared. In a stack, each line has a point in each slice."""
    if scan.source.is_converted:
        check_facing(candidates, networks.detector)
    if not len(candidates.lumens):
        return []
    evidence, lumens, links = networks.evidence, candidates.lumens, link(candidates.lumens, networks)
    scores = carotid_scores(candidates, links, evidence)
    trees = grow_trees(candidates, scores, links)
    log_odds = np.array([evidence.tree.log_odds(tree_features(candidates, scores, tree)) for tree in trees])
    sides = choose_sides(candidates, trees, log_odds)
    if scan.source.is_converted:
        check_upright(candidates, list(sides.values()))

    lines = []
    for side, tree in sides.items():
        named = name_tree(candidates, tree, evidence)
        closed = closed_chances(candidates, tree.members, evidence)
        sure = (scores > SURE_SCORE) & ~np.isin(np.arange(len(lumens)), named.arteries.get(Name.ECA, []))
        for line in centrelines_of(lumens, links, scores, closed, side, named):
            if scan.slice_axis is not None:
                line = in_slices(line, scan.grid.axes[0])
            elif line.names[0] == Name.ICA:
                line = round_loops(line, lumens.points_mm[sure], scan, networks)
            lines.append(line)
    return lines
