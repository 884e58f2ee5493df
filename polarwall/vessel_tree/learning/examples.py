"""Images with their targets, and random patches of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from polarwall.core.geometry import Array
from polarwall.vessel_tree.maps import Map

ON_VESSEL_SHARE = 0.7  # Of patches. The others lie anywhere.
RESAMPLED_SHARE = 0.6  # Of a photograph's patches. The others keep the camera's own sharpness.
ZOOMS = (0.7, 1.55)


@dataclass(frozen=True, eq=False)
class Example:
    """`layers` is [layer, *pixels]: the image's colours, then each `Map`, then where the labels count."""

    layers: Array

    @staticmethod
    def of(image: Array, targets: Array, counts: Array) -> "Example":
        return Example(np.concatenate([image, targets, counts[None]], dtype=np.float16))

    @cached_property
    def on_vessels(self) -> Array:
        return np.argwhere(parts(self.layers)[1][Map.RIDGE] > 0.6)


def parts(layers: Array) -> tuple[Array, Array, Array]:
    """The image, the targets and the weight, as views."""
    return layers[: -len(Map) - 1], layers[-len(Map) - 1 : -1], layers[-1]


class Patches:
    """Draws float32 layers with `side` pixels along each axis, turned, mirrored and, in 2D, zoomed."""

    def __init__(self, examples: list[Example], side: int) -> None:
        self.examples, self.side = examples, side

    def draw(self, count: int, generator: np.random.Generator) -> list[Array]:
        return [self._patch(self.examples[i], generator) for i in generator.integers(len(self.examples), size=count)]

    def _patch(self, example: Example, generator: np.random.Generator) -> Array:
        dims = example.layers.ndim - 1
        centre = generator.integers(example.layers.shape[1:])
        if len(example.on_vessels) and generator.random() < ON_VESSEL_SHARE:
            centre = generator.choice(example.on_vessels) + generator.integers(-self.side // 3, self.side // 3, dims)
        if dims == 2 and generator.random() < RESAMPLED_SHARE:
            patch = self._resampled(example.layers, centre, generator)
        else:
            patch = _window(example.layers, centre, self.side)
        mirrored = [axis + 1 for axis in range(dims) if generator.random() < 0.5]
        return patch.permute(0, *(1 + generator.permutation(dims))).flip(mirrored).numpy()

    def _resampled(self, layers: Array, centre: Array, generator: np.random.Generator) -> torch.Tensor:
        zoom, angle = np.exp(generator.uniform(*np.log(ZOOMS))), generator.uniform(0, np.pi / 2)
        cos, sin = np.cos(angle), np.sin(angle)
        wide = int(self.side / zoom * (cos + sin)) + 2
        turn = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]], dtype=torch.float32) * (self.side / zoom / wide)
        grid = functional.affine_grid(turn, [1, 1, self.side, self.side], align_corners=False)
        patch = functional.grid_sample(_window(layers, centre, wide)[None], grid, align_corners=False)[0]
        parts(patch.numpy())[1][Map.RADIUS] *= zoom
        return patch


def _window(layers: Array, centre: Array, side: int) -> torch.Tensor:
    """Moved to fit in the image. Where even that is too small, it is filled with pixels that do not count."""
    corner = np.minimum(centre - side // 2, np.array(layers.shape[1:]) - side).clip(0)
    window = torch.from_numpy(layers[:, *(slice(start, start + side) for start in corner)]).float()
    return functional.pad(window, [gap for length in window.shape[:0:-1] for gap in (0, side - length)])
