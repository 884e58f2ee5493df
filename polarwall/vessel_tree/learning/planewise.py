"""3D layers rewritten as 2D ones for export. ONNX Runtime has fast kernels only for those."""

from copy import deepcopy
from typing import Any

import torch
from monai.networks.blocks import Convolution
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from polarwall.vessel_tree.learning.networks import Tracer


class Planewise(nn.Module):
    """Gives what `convolution` does: each plane is convolved with its neighbours stacked as further channels."""

    def __init__(self, convolution: nn.Conv3d) -> None:
        super().__init__()
        self.depth, self.stride = convolution.kernel_size[0], convolution.stride[0]
        self.padding = int(convolution.padding[0])
        self.weight = nn.Parameter(convolution.weight.detach().transpose(1, 2).flatten(1, 2).contiguous())
        self.bias = convolution.bias

    def forward(self, volumes: Tensor) -> Tensor:
        planes = functional.pad(volumes.transpose(1, 2), [0] * 6 + [self.padding] * 2)
        last = planes.shape[1] - self.depth
        stacked = torch.cat([planes[:, first : first + last + 1 : self.stride] for first in range(self.depth)], dim=2)
        result = functional.conv2d(stacked.flatten(0, 1), self.weight, self.bias, self.stride, self.padding)
        return result.unflatten(0, (-1, stacked.shape[1])).transpose(1, 2)


class Doubled(nn.Module):
    """Gives what an enlargement by two does, from the nearest voxels."""

    def forward(self, volumes: Tensor) -> Tensor:
        planes = functional.interpolate(volumes.transpose(1, 2).flatten(0, 1), scale_factor=2.0)
        twice = torch.stack([planes, planes], dim=1)
        return twice.reshape(-1, 2 * volumes.shape[2], *planes.shape[1:]).transpose(1, 2)


def planewise(network: Tracer) -> Tracer:
    """For inference. Its kernels, strides and padding must be the same along all axes."""
    if network.dims == 2:
        return network
    network = deepcopy(network)
    blocks: list[Any] = [each for each in network.modules() if isinstance(each, Convolution)]
    for block in blocks:  # A normalisation on its own would need the planes as a volume again.
        block.conv, block.adn.N = fuse_conv_bn_eval(block.conv, block.adn.N), nn.Identity()
    for name, module in [*network.named_modules()]:
        if isinstance(module, nn.Conv3d):
            network.set_submodule(name, Planewise(module))
        elif isinstance(module, nn.Upsample):
            network.set_submodule(name, Doubled())
    return network
