"""What makes an example new each time it is drawn. It is all done in torch, on whichever device trains."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

WAVES = 4
STRAIN = 0.06  # The most that one wave typically stretches its surroundings.
STRETCH = 0.08  # Of one axis against the other.
TEXTURES = {3: 0.1, 12: 0.2}  # By their grain in pixels, the greatest strength.
NOISE = 0.06  # At most this share of the tissue's signal.


def uniform(like: Tensor, low: float, high: float, chance: float = 1.0) -> Tensor:
    """One value for each item of a batch, shaped to multiply it. Where the chance fails, it is 0."""
    value, draw = torch.rand(2, len(like), *[1] * (like.dim() - 1), device=like.device)
    return (low + (high - low) * value) * (draw < chance)


def coin(like: Tensor, chance: float) -> Tensor:
    return uniform(like, 0, 1) < chance


def weighted_choice(weights: Tensor) -> Tensor:
    """One index along the last axis. Unlike `torch.multinomial`, it never waits for a GPU."""
    return (weights / torch.empty_like(weights).exponential_()).argmax(dim=-1)


@dataclass(frozen=True, eq=False)
class Warp:
    """For each item of a batch, a smooth map of the plane that keeps the origin. Points are [item, point, 2]."""

    matrices: Tensor  # [item, 2, 2]
    frequencies: Tensor  # [item, 2, wave]
    phases: Tensor  # [item, 1, wave]
    amplitudes: Tensor  # [item, wave, 2]

    @staticmethod
    def draw(like: Tensor, turn: float, zoom: float, wavelengths: tuple[float, float]) -> "Warp":
        """With at most this turn in radians, and this factor of zoom."""
        each = like.new_empty(len(like), dtype=torch.float32)
        angle, scale = uniform(each, -turn, turn, 0.7), zoom ** uniform(each, -1, 1, 0.7)
        cos, sin, stretch = angle.cos(), angle.sin(), uniform(each, -STRETCH, STRETCH, 0.5).exp()
        matrices = torch.stack([cos * stretch, -sin * stretch, sin / stretch, cos / stretch], dim=1) * scale[:, None]
        share, heading, phases = torch.rand(3, len(like), 1, WAVES, device=like.device)
        sizes = 2 * torch.pi / wavelengths[0] * (wavelengths[0] / wavelengths[1]) ** share
        frequencies = sizes * torch.cat([(2 * torch.pi * heading).cos(), (2 * torch.pi * heading).sin()], dim=1)
        amplitudes = torch.randn_like(frequencies) * uniform(frequencies, 0, STRAIN) / sizes
        return Warp(matrices.view(-1, 2, 2), frequencies, 2 * torch.pi * phases, amplitudes.mT)

    @property
    def scales(self) -> Tensor:
        first, second, third, fourth = self.matrices.flatten(1).T
        return (first * fourth - second * third).sqrt()

    def __call__(self, points: Tensor) -> Tensor:
        with torch.autocast(points.device.type, enabled=False):
            waves = torch.baddbmm(self.phases, points, self.frequencies).sin() - self.phases.sin()
            return torch.baddbmm(points @ self.matrices, waves, self.amplitudes)

    def undone(self, targets: Tensor) -> Tensor:
        """The points that it takes to these. It must be near the identity."""
        points = targets
        for _ in range(8):
            points = points + targets - self(points)
        return points


def offsets(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """[item, pixel, 2]: the column and row of each pixel, from the middle."""
    rows, columns = (torch.arange(count, device=like.device) - (count - 1) / 2 for count in shape)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1).view(1, -1, 2).expand(len(like), -1, -1)


def rescanned(images: Tensor) -> Tensor:
    """[item, plane, row, column], with other tissue, filters, noise and display. Padding stays 0."""
    images = images.float()
    tissue = images.square().sum((1, 2, 3), keepdim=True) / (images.sum((1, 2, 3), keepdim=True) + 1e-12)
    imaged = images > 0
    gains = torch.randn_like(images[..., :1, :1]) * uniform(images, 0, 0.08, 0.2)
    texture = sum(_clouds(images, grain) * uniform(images, 0, most, 0.3) for grain, most in TEXTURES.items())
    images = images * torch.exp(gains + texture)
    images = torch.addcmul(images, torch.randn_like(images), tissue * uniform(images, 0, NOISE, 0.25))
    soft = functional.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    images = torch.lerp(images, soft, uniform(images, -0.8, 1, 0.4)).abs()

    ceiling = torch.where(coin(images, 0.2), tissue * uniform(images, 1.5, 3), torch.inf)
    images = (images.minimum(ceiling) - tissue * uniform(images, 0, 0.15, 0.15)).clamp(min=0)
    return images ** uniform(images, -0.2, 0.2).exp() * imaged


def _clouds(like: Tensor, grain: int) -> Tensor:
    """[item, 1, row, column]: smooth noise."""
    coarse = torch.randn(len(like), 1, *(2 + math.ceil(side / grain) for side in like.shape[2:]), device=like.device)
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear")
