"""3D convolutions rewritten as 2D ones for export. ONNX Runtime has fast kernels only for those."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional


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


def planewise(network: nn.Module) -> nn.Module:
    """A copy. Its kernels, strides and padding must be the same along all axes."""
    network = deepcopy(network)
    for name, module in [*network.named_modules()]:
        if isinstance(module, nn.Conv3d) and module.kernel_size[0] > 1:
            network.set_submodule(name, Planewise(module))
    return network
