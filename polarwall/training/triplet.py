"""How the triplet network learns from slabs: the same vessel across a gap, against the one beside it."""

from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from polarwall.core.geometry import Array
from polarwall.localisation.stack import piece
from polarwall.networks.shapes import TRIPLET_PIXELS, Kind
from polarwall.training.augmentation import rescanned
from polarwall.training.examples import ABSENT, SLAB_SLICES
from polarwall.training.task import Batch, Task

MARGIN = 0.4
ATTEMPTS = 8  # For each record, since some lack an artery or a neighbour.
NEARNESS_PIXELS = 12.0  # A neighbour that is this much further away is drawn e times less often.


class TripletTask(Task):
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        triplets = (_triplet(record, generator) for record in records * ATTEMPTS)
        found = islice((each for each in triplets if each is not None), len(records))
        return {"image": torch.from_numpy(np.stack([*found]))}

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        anchor, positive, negative = network(rescanned(batch["image"].flatten(0, 1))).unflatten(0, (-1, 3)).unbind(1)
        near, far = ((anchor - other).square().sum(dim=1) for other in (positive, negative))
        return (near - far + MARGIN).clamp(min=0).mean()


def _triplet(record: Array, generator: Generator) -> Array | None:
    """A carotid in two slices, and in the second a dark neighbour that it does not run into."""
    tail, head = generator.choice(SLAB_SLICES, 2, replace=False).tolist()
    slots = np.flatnonzero((record["names"][[tail, head]] > ABSENT).all(axis=0))
    if not len(slots):
        return None
    anchor, positive = record["lumens"][[tail, head], generator.choice(slots)].mean(axis=1)
    negative = _neighbour(record, head, positive, record["kinds"][tail, *_pixel(record, anchor)], generator)
    patches = []
    for index, middle in ((tail, anchor), (head, positive), (head, negative)):
        corner = np.round(middle + generator.normal(0, 0.5, 2) - TRIPLET_PIXELS / 2).astype(int)
        patches.append(piece(record["image"], index, corner, (TRIPLET_PIXELS,) * 2))
    return np.stack(patches)[..., :: generator.choice([-1, 1])]


def _pixel(record: Array, place: Array) -> tuple[int, ...]:
    return tuple(place.round().astype(int).clip(0, np.subtract(record["kinds"].shape[1:], 1)))


def _neighbour(record: Array, index: int, own: Array, kind: int, generator: Generator) -> Array:
    """The middle of another lumen or, where none is labelled, a dark spot nearby."""
    vessels, depths = record["vessels"][index], record["depths"][index]
    others = (depths > 0) & (vessels != vessels[_pixel(record, own)])
    if kind == Kind.CCA:
        others &= record["kinds"][index] != Kind.ECA
    pixels = np.argwhere(others)
    if not len(pixels):
        spots = own + generator.uniform(10, 25, (16, 1)) * np.exp(2j * np.pi * generator.random((16, 1))).view(float)
        return min(spots, key=lambda spot: record["image"][index, *_pixel(record, spot)])
    remoteness = np.linalg.norm(pixels - own, axis=1) / NEARNESS_PIXELS + generator.gumbel(size=256)[vessels[others]]
    return pixels[vessels[others] == vessels[others][remoteness.argmin()]].mean(axis=0)
