"""The U-Net that three of the four networks are built on."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Sequential):
    """Convolution, normalisation and ReLU. In a `ring`, the last row is a neighbour of the first."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, ring: bool = False) -> None:
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=(0, 1) if ring else 1, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
        self.ring = ring

    def forward(self, image: Tensor) -> Tensor:
        if self.ring:
            image = torch.cat([image[:, :, -1:], image, image[:, :, :1]], dim=2)
        for layer in self:
            image = layer(image)
        return image


class UNet(nn.Module):
    """Skips are added, not joined, which halves the cost of the way up. Its output is `stride` times smaller."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], stride: int = 1, ring: bool = False) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.first = Block(inputs, widths[0], stride, ring)
        self.down = nn.ModuleList(nn.Sequential(Block(a, b, 2, ring), Block(b, b, 1, ring)) for a, b in levels)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(levels))
        self.up = nn.ModuleList(Block(a, a, 1, ring) for a, _ in reversed(levels))
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.first(image.contiguous(memory_format=torch.channels_last))]
        for down in self.down:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for narrow, up in zip(self.narrow, self.up):  # noqa: B905 (TorchScript has no strict zip)
            features = up(skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        return self.head(features).float()
