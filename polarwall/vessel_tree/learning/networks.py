"""One network for photographs and volumes: a U-Net whose cells each describe a patch, and a decoder."""

from collections.abc import Sequence

import torch
from monai.networks.blocks import Convolution
from monai.networks.layers import Conv
from monai.networks.utils import pixelshuffle
from torch import Tensor, nn
from torch.nn import functional

from polarwall.vessel_tree.maps import Map

STRIDE = 2  # Pixels from one cell to the next.
FIRST_KERNEL = 6
USUAL_LOGIT = -2.0


def _block(dims: int, inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    activation = ("relu", {"inplace": True})
    padding = (kernel - 1) // 2
    return Convolution(dims, inputs, outputs, stride, kernel, act=activation, norm="batch", bias=False, padding=padding)


class Level(nn.Module):
    """Adds what the coarser levels see to the features of one level."""

    def __init__(self, dims: int, widths: Sequence[int]) -> None:
        super().__init__()
        own, coarser, *rest = widths
        self.coarser = nn.Sequential(
            _block(dims, own, coarser, 2),
            _block(dims, coarser, coarser),
            Level(dims, widths[1:]) if rest else nn.Identity(),
            Conv[Conv.CONV, dims](coarser, own, 1),
        )
        self.enlarge = nn.Upsample(scale_factor=2)
        self.merge = _block(dims, own, own)

    def forward(self, features: Tensor) -> Tensor:
        return self.merge(features + self.enlarge(self.coarser(features)))


class Tracer(nn.Module):
    """From [patch, colour, *pixels] to [patch, `Map`, *pixels]. Sides are multiples of 2 ** len(widths).

    A volume's intensities have no scale, so each of its patches is standardised.
    """

    def __init__(self, dims: int, colours: int, widths: Sequence[int], fine_blocks: int) -> None:
        super().__init__()
        self.dims, self.colours = dims, colours
        self.features = nn.Sequential(
            _block(dims, colours, widths[0], STRIDE, FIRST_KERNEL),
            *(_block(dims, widths[0], widths[0]) for _ in range(fine_blocks)),
            Level(dims, widths),
        )
        self.decoder = Conv[Conv.CONV, dims](widths[0], len(Map) * STRIDE**dims, 1)
        nn.init.constant_(self.decoder.bias[: Map.RADIUS * STRIDE**dims], USUAL_LOGIT)
        self.layout = torch.channels_last if dims == 2 else torch.channels_last_3d

    def describe(self, image: Tensor) -> Tensor:
        if self.dims == 3:
            image = image - image.mean((2, 3, 4), keepdim=True)
            image = image / (image.square().mean((2, 3, 4), keepdim=True).sqrt() + 1e-4)
        return self.features(image.contiguous(memory_format=self.layout))

    def logits(self, features: Tensor) -> Tensor:
        """The radius comes as its logarithm."""
        return pixelshuffle(self.decoder(features), self.dims, STRIDE).float()

    def vessel_loss(self, features: Tensor, logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
        found = logits.sigmoid() * weight
        dice = (2 * (found * truth).sum() + 1) / (found.sum() + (truth * weight).sum() + 1)
        return functional.binary_cross_entropy_with_logits(logits, truth, weight) + (1 - dice) / 4

    def vessel(self, features: Tensor, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def forward(self, image: Tensor) -> Tensor:
        features = self.describe(image)
        vessel, ridge, branch, radius = self.logits(features).unbind(1)
        return torch.stack([self.vessel(features, vessel), ridge.sigmoid(), branch.sigmoid(), radius.exp()], dim=1)
