"""Where examples come from: users' labelled images, and simulated volumes."""

from collections.abc import Sequence

import numpy as np

from polarwall.core.errors import InputError
from polarwall.simulation.random_source import TRAINING_STREAM
from polarwall.vessel_tree.learning.examples import Example
from polarwall.vessel_tree.learning.labelled import labelled_examples
from polarwall.vessel_tree.learning.targets import targets_of
from polarwall.vessel_tree.simulation import Axes, depth_in, grow_tree, scan_of, share_of

SIDE = 48
RADII = (1.1, 8.5)
EMPTY_SHARE = 0.12
SECOND_TREE_SHARE = 0.3  # It may touch the first, or pass through it.


def examples_from(folders: str | Sequence[str], dims: int, pattern: str, simulated: int, copies: int = 0) -> list[Example]:
    if simulated and dims == 2:
        raise InputError("Only volumes can be simulated. Leave out --simulated.")
    labelled = labelled_examples(folders, dims, pattern, copies) if folders or not simulated else []
    repeats = max(1, simulated // len(labelled)) if labelled else 0  # So that they make half of each batch.
    return labelled * repeats + [_simulated(np.random.default_rng([TRAINING_STREAM, i])) for i in range(simulated)]


def _simulated(generator: np.random.Generator) -> Example:
    kind = generator.random()
    radii = np.exp(generator.uniform(np.log(RADII[0]), np.log(RADII[1]), 2 if kind > 1 - SECOND_TREE_SHARE else 1))
    trees = [grow_tree(SIDE, radius, 220 * (kind > EMPTY_SHARE), generator) for radius in radii]
    axes = Axes(*(np.concatenate(each) for each in zip(*(vars(tree).values() for tree in trees), strict=True)))
    depth = depth_in(axes, (SIDE,) * 3)
    return Example.of(scan_of(depth, generator)[None], targets_of(share_of(depth), axes), np.ones(depth.shape))
