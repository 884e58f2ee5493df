"""The networks that find arteries. Each takes pieces of the axial stack, [piece, context, row, column], at any gain."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarwall.networks.shapes import STACK_CONTEXT, Detection, Kind
from polarwall.networks.unet import Block, UNet


def _middle(image: Tensor) -> Tensor:
    return image.narrow(1, image.shape[1] // 2, 1)


def _by_brightness(image: Tensor) -> Tensor:
    """Scaled so that tissue is about 1, however much air surrounds it."""
    image = image.clamp(min=0)
    brightness = image.mean((1, 2, 3), keepdim=True) / (image.sqrt().mean((1, 2, 3), keepdim=True) + 1e-12)
    return image / (brightness.square() + 1e-12)


def _by_surroundings(image: Tensor, cell: int) -> Tensor:
    """Divided by the mean over five cells, which takes out the coil's shading. Zero padding does not count."""
    middle = _middle(image)
    sums = torch.cat([middle, (middle > 0).float()], dim=1)
    sums = functional.avg_pool2d(functional.avg_pool2d(sums, cell), 5, stride=1, padding=2)
    mean = sums[:, :1] / (sums[:, 1:] + 1e-3)
    return image / (functional.interpolate(mean, scale_factor=float(cell), mode="bilinear") + 0.03)


class Detector(nn.Module):
    """Wide context: a box, a name and a side for every place that may be a carotid. See `Detection`."""

    def __init__(self, widths: Sequence[int] = (32, 48, 64, 96, 128)) -> None:
        super().__init__()
        self.unet = UNet(STACK_CONTEXT + 1, len(Detection), widths, stride=2)
        cast(Tensor, self.unet.head.bias).data[Detection.CENTRE] = -6  # Few places are centres.

    def forward(self, image: Tensor) -> Tensor:
        image = _by_brightness(image)
        return self.unet(torch.log1p(torch.cat([_by_surroundings(image, 8), _middle(image)], dim=1)))


class DistanceMap(nn.Module):
    """Narrow context: how deep in a lumen each pixel lies, and what kind of vessel that is. See `Lumen`."""

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 64)) -> None:
        super().__init__()
        self.unet = UNet(STACK_CONTEXT, 1 + len(Kind), widths)

    def forward(self, image: Tensor) -> Tensor:
        return self.unet(torch.log1p(_by_surroundings(_by_brightness(image), 4)))


class Triplet(nn.Module):
    """A unit vector for the vessel in the middle of each patch. Patches of one vessel lie close together."""

    def __init__(self, widths: Sequence[int] = (16, 32, 32, 64, 64), features: int = 64) -> None:
        super().__init__()
        blocks = [Block(a, b, stride=2) for a, b in pairwise(widths)]
        self.layers = nn.Sequential(
            Block(STACK_CONTEXT, widths[0]), *blocks, nn.Flatten(), nn.Linear(4 * widths[-1], features)
        )

    def forward(self, image: Tensor) -> Tensor:
        image = torch.log1p(_by_brightness(image)).contiguous(memory_format=torch.channels_last)
        return functional.normalize(self.layers(image).float(), p=2.0, dim=1)
