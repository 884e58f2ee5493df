"""How the polar network, or another in its place, learns from sections."""

from typing import cast

import torch
from monai.losses import DiceLoss
from numpy.random import Generator
from torch import Tensor, nn

from polarwall.core.geometry import Array
from polarwall.networks.paper import PAPER_SIZE, CartesianUNet, Regressor, square_mm
from polarwall.networks.polar import Polar, mean_and_sd_mm, ray_vectors, sample_radii_mm
from polarwall.networks.shapes import PATCH_CONTEXT, PATCH_PIXEL_MM, PATCH_PIXELS, RAYS, TARGET_SD_MM
from polarwall.training.task import Batch, Task, collate, jitter_intensity

DISTRIBUTION_WEIGHT = 0.1


class PolarTask(Task):
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        return collate([{"image": record["image"], "radii_mm": record["radii_mm"]} for record in records])

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        image, radii = _augmented(batch["image"], batch["radii_mm"])
        pose = _random_pose(radii[:, 0])
        if isinstance(network, Regressor):
            return polar_iou_loss(network.radii_mm(image, pose), radii_from(radii, pose, PAPER_SIZE))
        if isinstance(network, CartesianUNet):
            return _mask_loss(network.logits(image, pose), radii_from(radii, pose))
        return _distribution_loss(cast(Polar, network).logits(image, pose), radii_from(radii, pose))


def prepare_sections(batch: Batch, device: torch.device, non_blocking: bool = False) -> tuple[Tensor, Tensor]:
    """For an evaluator: each section as it is, and its true radii on the network's rays."""
    radii = batch["radii_mm"].to(device)
    return batch["image"].to(device).float(), radii_from(radii, radii.new_zeros(len(radii), 3))


def wall_dice(output: dict[str, Tensor]) -> Tensor:
    """The mean of a batch, from such an evaluator's output. Each ray stands for a sector."""
    found, truth = output["pred"][:, :2].square(), output["label"].square()
    shared = (found[:, 1].minimum(truth[:, 1]) - found[:, 0].maximum(truth[:, 0])).clamp(min=0)
    return (2 * shared.sum(dim=1) / (found.diff(dim=1) + truth.diff(dim=1)).sum(dim=(1, 2))).mean()


def _distribution_loss(logits: Tensor, truth: Tensor) -> Tensor:
    target = torch.softmax(-0.5 * ((sample_radii_mm(truth.device) - truth[..., None]) / TARGET_SD_MM) ** 2, dim=-1)
    cross_entropy = -(target * logits.log_softmax(dim=-1)).sum(dim=-1).mean()
    return polar_iou_loss(mean_and_sd_mm(logits)[0], truth) + DISTRIBUTION_WEIGHT * cross_entropy


def _mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Dice and cross-entropy against the share of each pixel that lies within each boundary."""
    pixels = square_mm(PATCH_PIXELS, truth.device)
    rays = (torch.atan2(pixels[..., 1], pixels[..., 0]) * RAYS / (2 * torch.pi)).round().long() % RAYS
    within = ((truth[..., rays] - pixels.norm(dim=-1)) / PATCH_PIXEL_MM + 0.5).clamp(0, 1)
    dice = DiceLoss(sigmoid=True, squared_pred=True)(logits, within)
    return dice + nn.functional.binary_cross_entropy_with_logits(logits, within)


def polar_iou_loss(found: Tensor, truth: Tensor) -> Tensor:
    return (found.maximum(truth).sum(dim=(1, 2)) / found.minimum(truth).sum(dim=(1, 2))).log().mean()


def _augmented(image: Tensor, radii_mm: Tensor) -> tuple[Tensor, Tensor]:
    """With other intensities; some mirrored, some upside down, and some without neighbours, like a single slice."""
    mirrored, order = torch.rand(2, len(image), 1, 1, 1, device=image.device)
    image = jitter_intensity(image)
    image = torch.where(
        order < 0.22, image[:, PATCH_CONTEXT // 2, None], torch.where(order < 0.61, image.flip(1), image)
    )
    radii_mm = torch.where(mirrored[..., 0] < 0.5, radii_mm.flip(-1).roll(1, -1), radii_mm)
    return torch.where(mirrored < 0.5, image.flip(2), image), radii_mm


def _random_pose(lumen_mm: Tensor) -> Tensor:
    """Centres mostly a little off and sometimes far off, so that re-centring has something to work with."""
    share, heading, turn = torch.rand(3, len(lumen_mm), device=lumen_mm.device)
    furthest = (0.8 * lumen_mm.amin(dim=1)).clamp(max=2.5)
    distance = torch.where(share < 0.65, (0.6 * share).minimum(furthest), furthest * (share - 0.65) / 0.35)
    heading = 2 * torch.pi * heading
    return torch.stack([distance * heading.cos(), distance * heading.sin(), 2 * torch.pi * turn], dim=1)


def radii_from(radii_mm: Tensor, pose: Tensor, count: int = RAYS) -> Tensor:
    """[patch, boundary, ray]: where rays from another pose first cross contours given by radii about the middle."""
    corners = radii_mm[..., None] * ray_vectors(torch.zeros_like(pose[:, 2]), radii_mm.shape[-1])[:, None]
    corners = (corners - pose[:, None, None, :2]).transpose(2, 3)
    rays = ray_vectors(pose[:, 2], count)[:, None]
    with torch.autocast(pose.device.type, enabled=False):
        along, across = rays @ corners, torch.stack([-rays[..., 1], rays[..., 0]], dim=-1) @ corners
    next_along, next_across = along.roll(-1, -1), across.roll(-1, -1)
    crossing = along + (next_along - along) * across / (across - next_across)
    return torch.where(((across > 0) != (next_across > 0)) & (crossing > 0), crossing, 100).amin(dim=-1)
