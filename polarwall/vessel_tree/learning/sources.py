"""Where examples come from: users' labelled images, and simulated volumes."""

from collections.abc import Sequence

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, unit
from polarwall.simulation.random_source import TRAINING_STREAM
from polarwall.vessel_tree.learning.examples import Example
from polarwall.vessel_tree.learning.labelled import labelled_examples
from polarwall.vessel_tree.learning.targets import targets_of
from polarwall.vessel_tree.probes import frames_of
from polarwall.vessel_tree.simulation import Axes, bone_beside, depth_in, grow_tree, scan_of, share_of

SIDE = 48
RADII = (1.1, 8.5)
EMPTY_SHARE = 0.12
TWIGS_SHARE, TRUNK_SHARE, BONE_SHARE = 0.6, 0.25, 0.15
TRUNK_RADII = (10.0, 30.0)
SECOND_TREE_SHARE = 0.3  # It may touch the first, or pass through it.


def examples_from(
    folders: str | Sequence[str], dims: int, pattern: str, simulated: int, copies: int = 0
) -> list[Example]:
    if simulated and dims == 2:
        raise InputError("Only volumes can be simulated. Leave out --simulated.")
    labelled = labelled_examples(folders, dims, pattern, copies) if folders or not simulated else []
    repeats = max(1, simulated // len(labelled)) if labelled else 0  # So that they make half of each batch.
    return labelled * repeats + [_simulated(np.random.default_rng([TRAINING_STREAM, i])) for i in range(simulated)]


def _simulated(generator: np.random.Generator) -> Example:
    kind = generator.random()
    radii = np.exp(generator.uniform(np.log(RADII[0]), np.log(RADII[1]), 2 if kind > 1 - SECOND_TREE_SHARE else 1))
    twigs = generator.random() < TWIGS_SHARE
    trees = [grow_tree(SIDE, radius, 220 * (kind > EMPTY_SHARE), generator, twigs) for radius in radii]
    axes = Axes(*(np.concatenate(each) for each in zip(*(vars(tree).values() for tree in trees), strict=True)))
    depth = depth_in(axes, (SIDE,) * 3)
    trunk = _trunk(generator) if generator.random() < TRUNK_SHARE else np.full(depth.shape, -SIDE, np.float32)
    image = scan_of(np.maximum(depth, trunk), generator)
    if generator.random() < BONE_SHARE:
        image += bone_beside(np.maximum(depth, trunk), generator)
    counts = trunk < -0.5
    return Example.of(image[None], targets_of(share_of(depth), axes) * counts, counts)


def _trunk(generator: np.random.Generator) -> Array:
    """The depth in a vessel too wide for this scale. The labels do not count in it, but its branches reach its wall."""
    along, across, _ = frames_of(unit(generator.normal(0, 1, (1, 3))))[0]
    radius = generator.uniform(*TRUNK_RADII)
    offsets = np.moveaxis(np.indices((SIDE,) * 3), 0, -1) - SIDE / 2 - across * (radius + generator.uniform(0, 10))
    return (radius - np.linalg.norm(np.cross(offsets, along), axis=-1)).astype(np.float32)
