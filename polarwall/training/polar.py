"""How the polar network, or another in its place, learns from sections."""

from typing import cast

import torch
from monai.losses import DiceLoss
from torch import Tensor, nn

from polarwall.networks.paper import PAPER_SIZE, CartesianUNet, Regressor, square_mm
from polarwall.networks.polar import Polar, mean_and_sd_mm, ray_vectors, sample_radii_mm
from polarwall.networks.shapes import PATCH_CONTEXT, PATCH_PIXEL_MM, PATCH_PIXELS, RAYS, REACH_MM, TARGET_SD_MM
from polarwall.training.augmentation import Warp, coin, offsets, rescanned
from polarwall.training.task import Batch, Task

DISTRIBUTION_WEIGHT = 0.1
PULL_WEIGHT = 0.5
ZOOM = 1.12
WAVELENGTHS_MM = (6.0, 30.0)
ALONE_SHARE = 0.22  # Of sections: those without neighbours, like a single slice.


class PolarTask(Task):
    fields = ("image", "radii_mm")

    def __init__(self, pull_weight: float = PULL_WEIGHT) -> None:
        self.pull_weight = pull_weight

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        image, corners = _augmented(batch["image"], _corners_mm(batch["radii_mm"]))
        pose = _random_pose(corners[:, 0].norm(dim=-1))
        truth = _crossings_mm(corners, pose, PAPER_SIZE if isinstance(network, Regressor) else RAYS)
        if isinstance(network, Regressor):
            return polar_iou_loss(network.radii_mm(image, pose), truth)
        if isinstance(network, CartesianUNet):
            return _mask_loss(network.logits(image, pose), truth)
        logits = cast(Polar, network).logits(image, pose)
        found = mean_and_sd_mm(logits)[0]
        entropy = DISTRIBUTION_WEIGHT * _cross_entropy(logits, truth)
        return polar_iou_loss(found, truth) + entropy + self.pull_weight * _pull(found, truth).square()


def prepare_sections(batch: Batch, device: torch.device, non_blocking: bool = False) -> tuple[Tensor, Tensor]:
    """For an evaluator: each section as it is, and its true radii on the network's rays."""
    radii = batch["radii_mm"].to(device)
    return batch["image"].to(device).float(), radii_from(radii, radii.new_zeros(len(radii), 3))


def wall_dice(output: dict[str, Tensor]) -> Tensor:
    """The mean of a batch, from such an evaluator's output. Each ray stands for a sector."""
    found, truth = output["pred"][:, :2].square(), output["label"].square()
    shared = (found[:, 1].minimum(truth[:, 1]) - found[:, 0].maximum(truth[:, 0])).clamp(min=0)
    return (2 * shared.sum(dim=1) / (found.diff(dim=1) + truth.diff(dim=1)).sum(dim=(1, 2))).mean()


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    target = torch.softmax(-0.5 * ((sample_radii_mm(truth.device) - truth[..., None]) / TARGET_SD_MM) ** 2, dim=-1)
    return -(target * logits.log_softmax(dim=-1)).sum(dim=-1).mean()


def _pull(found: Tensor, truth: Tensor) -> Tensor:
    """How far a batch's slope of found against true mean thickness falls short of 1.

    A best guess leans towards the usual wall, and would understate every plaque and every change.
    """
    found_mm, true_mm = (each.diff(dim=1).mean(dim=(1, 2)) for each in (found, truth))
    unusual = true_mm - true_mm.mean()
    return ((true_mm - found_mm) * unusual).sum() / (unusual.square().sum() + 1)


def _mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Dice and cross-entropy against the share of each pixel that lies within each boundary."""
    pixels = square_mm(PATCH_PIXELS, truth.device)
    rays = (torch.atan2(pixels[..., 1], pixels[..., 0]) * RAYS / (2 * torch.pi)).round().long() % RAYS
    within = ((truth[..., rays] - pixels.norm(dim=-1)) / PATCH_PIXEL_MM + 0.5).clamp(0, 1)
    dice = DiceLoss(sigmoid=True, squared_pred=True)(logits, within)
    return dice + nn.functional.binary_cross_entropy_with_logits(logits, within)


def polar_iou_loss(found: Tensor, truth: Tensor) -> Tensor:
    return (found.maximum(truth).sum(dim=(1, 2)) / found.minimum(truth).sum(dim=(1, 2))).log().mean()


def _augmented(image: Tensor, corners_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Warped and rescanned; some mirrored, some upside down, and some without neighbours."""
    mirrored, warp = coin(image, 0.5), Warp.draw(image, 0, ZOOM, WAVELENGTHS_MM)
    image = torch.where(coin(image, 0.5), image.flip(1), image)
    image = torch.where(mirrored, image.transpose(2, 3), image).float()
    corners_mm = torch.where(mirrored, corners_mm.flip(-1), corners_mm)
    places = warp(offsets(image.shape[2:], image) * PATCH_PIXEL_MM).unflatten(1, image.shape[2:])
    image = nn.functional.grid_sample(image, places / (PATCH_PIXELS * PATCH_PIXEL_MM / 2), "bicubic", "border", False)
    image = rescanned(image.abs())
    image = torch.where(coin(image, ALONE_SHARE), image[:, PATCH_CONTEXT // 2, None], image)
    return image, warp.undone(corners_mm.flatten(1, 2)).view_as(corners_mm)


def _random_pose(lumen_mm: Tensor) -> Tensor:
    """Centres mostly a little off and sometimes far off, so that re-centring has something to work with."""
    share, heading, turn = torch.rand(3, len(lumen_mm), device=lumen_mm.device)
    furthest = (0.8 * lumen_mm.amin(dim=1)).clamp(max=2.5)
    distance = torch.where(share < 0.65, (0.6 * share).minimum(furthest), furthest * (share - 0.65) / 0.35)
    heading = 2 * torch.pi * heading
    return torch.stack([distance * heading.cos(), distance * heading.sin(), 2 * torch.pi * turn], dim=1)


def radii_from(radii_mm: Tensor, pose: Tensor, count: int = RAYS) -> Tensor:
    """[patch, boundary, ray]: where rays from another pose first cross contours given by radii about the middle."""
    return _crossings_mm(_corners_mm(radii_mm), pose, count)


def _corners_mm(radii_mm: Tensor) -> Tensor:
    """[patch, boundary, corner, 2]."""
    return radii_mm[..., None] * ray_vectors(radii_mm.new_zeros(1), radii_mm.shape[-1])


def _crossings_mm(corners_mm: Tensor, pose: Tensor, count: int) -> Tensor:
    corners = (corners_mm - pose[:, None, None, :2]).transpose(2, 3)
    rays = ray_vectors(pose[:, 2], count)[:, None]
    with torch.autocast(pose.device.type, enabled=False):
        along, across = rays @ corners, torch.stack([-rays[..., 1], rays[..., 0]], dim=-1) @ corners
    next_along, next_across = along.roll(-1, -1), across.roll(-1, -1)
    crossing = along + (next_along - along) * across / (across - next_across)
    return torch.where(((across > 0) != (next_across > 0)) & (crossing > 0), crossing, REACH_MM).amin(dim=-1)
