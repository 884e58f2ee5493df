"""The paper's decoder, after N⁴-Fields: a PCA code for each patch, and the nearest entry of a dictionary."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from polarwall.vessel_tree.learning.examples import Example, Patches, parts
from polarwall.vessel_tree.learning.networks import STRIDE, Tracer
from polarwall.vessel_tree.maps import Map

DRAWS_AN_ENTRY = 12  # Most draws are empty, or repeat another.


class DictionaryTracer(Tracer):
    """For photographs. Each cell codes the `side` × `side` patch around it in `side` numbers.

    The binary patches of the nearest entries are averaged where they overlap. The other maps are decoded directly.
    """

    entries: Tensor  # [entry, pixel]
    mean: Tensor
    components: Tensor  # [component, pixel]

    def __init__(
        self, examples: list[Example], side: int, entries: int, colours: int, widths: list[int], fine_blocks: int
    ) -> None:
        super().__init__(2, colours, widths, fine_blocks)
        self.side, self.padding = side, (side - STRIDE) // 2
        self.coder = nn.Conv2d(widths[0], side, 3, padding=1)
        generator = np.random.default_rng(0)
        drawn = Patches(examples, side).draw(DRAWS_AN_ENTRY * entries, generator)
        binary = np.stack([parts(each)[1][Map.VESSEL].ravel() > 0.5 for each in drawn])
        distinct, counts = np.unique(binary, axis=0, return_counts=True)
        commonest = np.resize(np.argsort(generator.random(len(counts)) - counts), entries)
        axes = np.linalg.svd(binary - binary.mean(axis=0), full_matrices=False)[2]
        for name, values in ("entries", distinct[commonest]), ("mean", binary.mean(0)), ("components", axes[:side]):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def _codes(self, patches: Tensor) -> Tensor:
        """Of [patch, 1, row, column] images: [patch, component, cell row, cell column]."""
        kernels = self.components.view(-1, 1, self.side, self.side)
        return functional.conv2d(patches, kernels, -self.components @ self.mean, STRIDE, self.padding)

    def vessel_loss(self, features: Tensor, logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
        """Euclidean."""
        errors = (self.coder(features).float() - self._codes(truth[:, None]).float()).square()
        return (errors.mean(1) * weight[:, ::STRIDE, ::STRIDE]).mean()

    def vessel(self, features: Tensor, logits: Tensor) -> Tensor:
        known = (self.entries - self.mean) @ self.components.T
        nearest = (self.coder(features).movedim(1, -1) @ known.T - known.square().sum(1) / 2).argmax(-1)
        placed = torch.eye(self.side**2, device=features.device).view(-1, 1, self.side, self.side)
        total = functional.conv_transpose2d(self.entries[nearest].movedim(-1, 1), placed, None, STRIDE, self.padding)
        return total[:, 0] / (self.side // STRIDE) ** 2
