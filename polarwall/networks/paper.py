"""The wall networks that Chen et al. compare. Each takes and gives what `Polar` does, so analysis can run any."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from monai.networks import nets
from torch import Tensor, nn

from polarwall.networks.polar import nearest_planes, sample_at, standardised, to_polar
from polarwall.networks.shapes import PATCH_PIXEL_MM, PATCH_PIXELS, RAYS, REACH_MM, SAMPLES, TARGET_SD_MM
from polarwall.networks.unet import Block

PAPER_SIZE = 256  # Rays, and samples along each; or rows and columns.
PAPER_SLICES = 3
TYPICAL_RADII_MM = (3.0, 4.3)  # Where a regression starts, so that its first steps are not spent on the average.
EDGE_STEEPNESS = 4.0  # Makes a mask's probability nearly a step, so that a ray ends where it first leaves the mask.


def square_mm(pixels: int, device: torch.device) -> Tensor:
    """[row, column, 2]: the column and row offsets of a patch's pixels, if it had `pixels` to a side."""
    steps = (torch.arange(pixels, device=device) - (pixels - 1) / 2) * (PATCH_PIXELS * PATCH_PIXEL_MM / pixels)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)


def _to_square(image: Tensor, pose: Tensor, pixels: int) -> Tensor:
    """The Cartesian patch around the pose's centre, with its columns along the pose's first ray."""
    column, row = square_mm(pixels, image.device).unbind(-1)
    cos, sin = pose[:, 2, None, None].cos(), pose[:, 2, None, None].sin()
    offsets = torch.stack([column * cos - row * sin, column * sin + row * cos], dim=-1)
    return sample_at(image, pose[:, None, None, :2] + offsets)


def _subdued(image: Tensor) -> Tensor:
    """The slices of the paper, at any gain, and with bright fat subdued as for `Polar`."""
    image = nearest_planes(image, PAPER_SLICES).clamp(min=0)
    return torch.log1p(image / (image.mean((1, 2, 3), keepdim=True) + 1e-12))


def _as_polar_gives(radii_mm: Tensor) -> Tensor:
    """These networks state no doubt of their own. Theirs is the spread between rotations, which analysis adds."""
    return torch.cat([radii_mm, torch.full_like(radii_mm, TARGET_SD_MM)], dim=1)


class Regressor(nn.Module):
    """A dense layer on a backbone's features gives both radii on 256 rays."""

    def __init__(self, backbone: nn.Module, features: int, cartesian: bool = False) -> None:
        super().__init__()
        self.backbone, self.cartesian, self.head = backbone, cartesian, nn.Linear(features, 2 * PAPER_SIZE)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.gain = features**-0.5  # Adam moves every weight at once, and each radius sums thousands of them.

    def radii_mm(self, image: Tensor, pose: Tensor) -> Tensor:
        """[patch, boundary, 256]."""
        image = _subdued(image)
        view = _to_square(image, pose, PAPER_SIZE) if self.cartesian else to_polar(image, pose, PAPER_SIZE, PAPER_SIZE)
        features = self.backbone(standardised(view).contiguous(memory_format=torch.channels_last)).flatten(1)
        change = self.head(features).float().unflatten(1, (2, PAPER_SIZE)) * self.gain
        return REACH_MM * torch.sigmoid(change + (change.new_tensor(TYPICAL_RADII_MM)[:, None] / REACH_MM).logit())

    def forward(self, image: Tensor, pose: Tensor | None = None) -> Tensor:
        pose = image.new_zeros(len(image), 3) if pose is None else pose
        return _as_polar_gives(self.radii_mm(image, pose)[..., :: PAPER_SIZE // RAYS])


class PolarReg(Regressor):
    """Two convolutions at each width, with max pooling between widths. On Cartesian patches it is Cart-Reg."""

    def __init__(self, widths: Sequence[int], cartesian: bool = False) -> None:
        levels = [(Block(a, b), Block(b, b), nn.MaxPool2d(2)) for a, b in pairwise([PAPER_SLICES, *widths])]
        layers = [layer for level in levels for layer in level][:-1]
        side = PAPER_SIZE // 2 ** (len(widths) - 1)
        super().__init__(nn.Sequential(*layers), widths[-1] * side**2, cartesian)


class PolarResReg(Regressor):
    """A ResNet in place of the plain convolutions. `layers` counts the bottleneck blocks of each stage."""

    def __init__(self, layers: list[int]) -> None:
        widths = [64, 128, 256, 512]
        resnet = nets.ResNet("bottleneck", layers, widths, 2, PAPER_SLICES, conv1_t_stride=2, feed_forward=False)
        super().__init__(resnet, widths[-1] * nets.ResNetBottleneck.expansion)


class CartesianUNet(nn.Module):
    """MONAI's U-Net paints what lies within each boundary, and rays from the centre then read the masks."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = nets.UNet(2, PAPER_SLICES, 2, widths, [2] * (len(widths) - 1), num_res_units=2, norm="batch")

    def logits(self, image: Tensor, pose: Tensor) -> Tensor:
        """[patch, boundary, row, column]."""
        return cast(Tensor, self.unet(standardised(_to_square(_subdued(image), pose, PATCH_PIXELS)))).float()

    def forward(self, image: Tensor, pose: Tensor | None = None) -> Tensor:
        pose = image.new_zeros(len(image), 3) if pose is None else pose
        along = to_polar(self.logits(image, pose), torch.zeros_like(pose))
        within = (torch.sigmoid(EDGE_STEEPNESS * along) + 1e-6).log().cumsum(dim=-1).exp()
        return _as_polar_gives((within.sum(dim=-1) * (REACH_MM / SAMPLES)).clamp(min=PATCH_PIXEL_MM))
