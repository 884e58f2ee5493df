"""The networks that commands.py compares with. All are untrained, and timed in torch on a few inputs."""

import time

import numpy as np
import torch
from monai.bundle import ConfigParser
from monai.data.utils import dense_patch_slices
from monai.networks.nets import DynUNet
from torch import nn

from polarwall.networks.bundles import shipped_bundle

ROTATIONS = 26
PAPER_PARAMETERS = 4_639_104
# The widths of Polar-Reg's 3 × 3 × 3 convolutions, and after each group how it pools the angle and the radius.
PAPER_LEVELS = [
    ((32, 32), (2, 2)),
    ((64, 64), (2, 2)),
    ((128, 128), (2, 2)),
    ((256, 128), (2, 2)),
    ((64, 64), (1, 2)),
    ((32, 32), (1, 2)),
    ((16, 16), None),
]
WINDOW = (160, 64, 192)  # About the 128³ voxels that nnU-Net plans for, shaped to fit a slab.


def best_seconds(network, device, *inputs):
    network, inputs, times = network.to(device).eval(), [each.to(device) for each in inputs], []
    for _ in range(3):
        start = time.perf_counter()
        with torch.inference_mode():
            network(*inputs).cpu()
        times.append(time.perf_counter() - start)
    return min(times)


def published_polar_reg():
    """Its count of parameters is exactly the paper's, whose library also counts the running statistics."""
    layers, before = [], 1
    for widths, pool in PAPER_LEVELS:
        for width in widths:
            layers += [nn.Conv3d(before, width, 3, padding=1), nn.ReLU(inplace=True)]
            before = width
        layers += [nn.BatchNorm3d(before), nn.MaxPool3d((1, *pool))] if pool else []
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(before * 3 * 16 * 4, 512))
    assert sum(each.numel() for each in network.state_dict().values() if each.dim()) == PAPER_PARAMETERS
    return network.to(memory_format=torch.channels_last_3d)


def paper_seconds(device):
    """For all rotations of one section: the published Polar-Reg, and the bundle's lighter one."""
    count = ROTATIONS if device == "cuda" else 2
    patches = torch.rand(count, 1, 3, 256, 256).contiguous(memory_format=torch.channels_last_3d)
    parser = ConfigParser()
    parser.read_config(shipped_bundle() / "configs" / "polar_reg.yaml")
    lighter = parser.get_parsed_content("network_def").to(memory_format=torch.channels_last)
    return (
        best_seconds(published_polar_reg(), device, patches) * ROTATIONS / count,
        best_seconds(lighter, device, torch.rand(count, 3, 96, 96)) * ROTATIONS / count,
    )


def dynunet_seconds(device, shape):
    """For windows that overlap by half over a scan of this shape, with no mirroring and no ensemble."""
    strides = [1, 2, 2, 2, 2, (2, 1, 2)]
    network = DynUNet(3, 1, 3, [3] * 6, strides, strides[1:], filters=[32, 64, 128, 256, 320, 320])
    windows = len(dense_patch_slices(shape, WINDOW, np.array(WINDOW) // 2))
    return windows * best_seconds(network, device, torch.rand(1, 1, *WINDOW))
