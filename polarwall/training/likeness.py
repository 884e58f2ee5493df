"""How the triplet network learns from slabs."""

from itertools import islice

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from polarwall.core.geometry import Array
from polarwall.localisation.stack import piece
from polarwall.networks.shapes import STACK_PIXEL_MM, TRIPLET_PIXELS
from polarwall.training.examples import ABSENT, SLAB_PIXELS
from polarwall.training.lesson import Batch, collate

TRIPLET_MARGIN = 0.4


class TripletLesson:
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        triplets = (self._triplet(record, generator) for record in records * 4)  # Some lack an artery.
        return collate(list(islice(({"image": each} for each in triplets if each is not None), len(records))))

    def _triplet(self, record: Array, generator: Generator) -> Array | None:
        """One main artery in two slices, and in the second the external artery or some other dark spot nearby."""
        present = record["names"] > ABSENT
        slots = np.flatnonzero(present.any(axis=0))
        if not len(slots):
            return None
        slot = generator.choice(slots[slots % 2 == (slots % 2).min()])  # An external one only if there is no other.
        slices = np.flatnonzero(present[:, slot])
        tail, head = generator.choice(slices, 2, replace=len(slices) < 2)
        anchor, positive = record["lumens"][[tail, head], slot].mean(axis=1)
        if present[head, slot ^ 1] and generator.random() < 0.4:
            negative = record["lumens"][head, slot ^ 1].mean(axis=0)
        else:
            away = (record["half_widths_mm"][head, slot] + generator.uniform(1, 14, 16)) / STACK_PIXEL_MM
            spots = positive + (away * np.exp(1j * generator.uniform(0, 2 * np.pi, 16))).view(float).reshape(-1, 2)
            rows, columns = spots.astype(int).clip(0, SLAB_PIXELS - 1).T
            negative = spots[record["image"][head, rows, columns].argmin()]
        patches = []
        for index, middle in ((tail, anchor), (head, positive), (head, negative)):
            corner = np.round(middle + generator.normal(0, 0.6, 2) - TRIPLET_PIXELS / 2).astype(int)
            patches.append(piece(record["image"], index, corner, (TRIPLET_PIXELS,) * 2))
        return np.stack(patches)

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        anchor, positive, negative = network(batch["image"].flatten(0, 1).float()).unflatten(0, (-1, 3)).unbind(1)
        near, far = ((anchor - other).square().sum(dim=1) for other in (positive, negative))
        return (near - far + TRIPLET_MARGIN).clamp(min=0).mean()
