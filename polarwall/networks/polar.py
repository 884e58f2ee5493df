"""The polar network: from a patch around a lumen's centre to a lumen and an outer radius on every ray."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarwall.networks import shapes  # TorchScript reads a constant only as an attribute of a module.
from polarwall.networks.unet import UNet


def sample_radii_mm(device: torch.device | None = None, count: int = shapes.SAMPLES) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) * (shapes.REACH_MM / count)


def ray_vectors(turn: Tensor, count: int = shapes.RAYS) -> Tensor:
    """[patch, ray, 2]: unit vectors as column, row. Each patch's first ray lies `turn` radians from its columns."""
    angles = turn[:, None] + torch.arange(count, device=turn.device) * (2 * torch.pi / count)
    return torch.stack([angles.cos(), angles.sin()], dim=-1)


def sample_at(image: Tensor, points_mm: Tensor) -> Tensor:
    """`points_mm` is [patch, row, column, 2]: column and row offsets from each patch's middle."""
    grid = points_mm / (shapes.PATCH_PIXELS * shapes.PATCH_PIXEL_MM / 2)
    return functional.grid_sample(image, grid, padding_mode="border", align_corners=False)


def to_polar(image: Tensor, pose: Tensor, rays: int = shapes.RAYS, samples: int = shapes.SAMPLES) -> Tensor:
    """[patch, context, ray, sample]. `pose` is [patch, 3]: the centre's column and row offsets in mm, and the turn."""
    offsets = ray_vectors(pose[:, 2], rays)[:, :, None] * sample_radii_mm(image.device, samples)[:, None]
    return sample_at(image, pose[:, None, None, :2] + offsets)


def nearest_planes(image: Tensor, count: int = shapes.NEAR_CONTEXT) -> Tensor:
    """[patch, count, ...]: the middle of the context."""
    return image.narrow(1, (image.shape[1] - count) // 2, count)


def standardised(image: Tensor) -> Tensor:
    """By the nearest planes, since further ones may lie beyond the scan."""
    centred = image - nearest_planes(image).mean((1, 2, 3), keepdim=True)
    return centred / (nearest_planes(centred).square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-3)


def mean_and_sd_mm(logits: Tensor) -> tuple[Tensor, Tensor]:
    radii, chances = sample_radii_mm(logits.device), logits.softmax(dim=-1)
    mean = (chances * radii).sum(dim=-1)
    return mean, (chances * (radii - mean[..., None]).square()).sum(dim=-1).sqrt()


class Polar(nn.Module):
    """Wraps around in angle, and gives each ray a distribution over radius for each boundary."""

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 96, 128), context: int = shapes.PATCH_CONTEXT) -> None:
        super().__init__()
        self.context = context
        self.unet = UNet(context + 2, 2, widths, ring=True)

    def logits(self, image: Tensor, pose: Tensor) -> Tensor:
        """[patch, boundary, ray, sample]."""
        polar = to_polar(nearest_planes(image, self.context), pose).clamp(min=0)
        level = nearest_planes(polar)[..., : shapes.SAMPLES // 2].mean((1, 2, 3), keepdim=True)
        polar = torch.log1p(polar / (level + 1e-12))
        middle = nearest_planes(polar, 1)
        radius = (sample_radii_mm(image.device) / shapes.REACH_MM).expand_as(middle)
        return self.unet(torch.cat([standardised(polar), middle, radius], dim=1))

    def forward(self, image: Tensor, pose: Tensor | None = None) -> Tensor:
        """[patch, 4, ray] in mm: the lumen and outer radii, then the standard deviation of each."""
        pose = image.new_zeros((image.shape[0], 3)) if pose is None else pose
        return torch.cat(mean_and_sd_mm(self.logits(image, pose)), dim=1)
