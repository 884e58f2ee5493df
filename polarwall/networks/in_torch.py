"""A bundle's networks as torch modules: to run on a GPU, or to export."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.core.resampling import Sampler
from polarwall.core.scan import Scan
from polarwall.networks.bundles import NETWORKS, definition_key, definitions_of, weights_path
from polarwall.networks.engine import Network, Networks, in_batches

try:
    import torch
    from monai.bundle import ConfigParser
except ModuleNotFoundError as error:
    raise InputError(
        'Running on a GPU and exporting need torch and MONAI. In a clone of polarwall, run: pip install ".[torch]"'
    ) from error

VALUES_AT_ONCE = 16_000_000
_ONE_AT_A_TIME = Lock()  # cuDNN's flags belong to the process, and each thread would put them back under another.


def load_module(bundle: Path, name: str) -> torch.nn.Module:
    module = ConfigParser(definitions_of(bundle)).get_parsed_content(definition_key(name))
    module.load_state_dict(torch.load(weights_path(bundle, name), map_location="cpu", weights_only=True))
    return module.eval()


def digest_of(module: torch.nn.Module) -> str:
    values = (value.cpu().contiguous().numpy().tobytes() for value in module.state_dict().values())
    return hashlib.sha256(b"".join(values)).hexdigest()


@lru_cache(maxsize=2)
def in_torch(networks: Networks, bundle: Path, device: str) -> Networks:
    """The bundle's networks, run by torch on `device`."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA GPU. Use --device cpu, or install a CUDA build of torch.")
    return with_modules(networks, [load_module(bundle, name).to(device) for name in NETWORKS], device)


def with_modules(networks: Networks, modules: Sequence[torch.nn.Module], device: str) -> Networks:
    """`modules` follow NETWORKS. Results keep the bundle's hash only if these are the weights that it exported."""
    digests, weights = tuple(map(digest_of, modules)), networks.weights
    if digests != networks.exported_from:
        weights = replace(weights, sha256=hashlib.sha256("".join([weights.sha256, *digests]).encode()).hexdigest())
    runners = {name: _runner(module.eval(), device) for name, module in zip(NETWORKS, modules, strict=True)}
    return replace(networks, weights=weights, sampler=TorchSampler(device), **runners)  # type: ignore[arg-type]


def _runner(module: torch.nn.Module, device: str) -> Network:
    def run(*arrays: Array) -> Array:
        # TF32 convolutions would move contours away from those that a CPU finds.
        with _ONE_AT_A_TIME, torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return module(*(torch.from_numpy(array).to(device) for array in arrays)).cpu().numpy()

    return in_batches(run, VALUES_AT_ONCE)


class TorchSampler(Sampler):
    """A scan goes to the device once, and stays there as long as it lives."""

    def __init__(self, device: str) -> None:
        self.device = device
        self._volumes: WeakKeyDictionary[Scan, torch.Tensor] = WeakKeyDictionary()

    def planes(self, scan: Scan, grids: Sequence[Grid]) -> Array:
        shape = np.array(scan.voxels.shape)[:, None]
        matrices = np.linalg.solve(scan.affine, [grid.affine for grid in grids])[:, :3, 1:]
        matrices = (2 * matrices + [0, 0, 1]) / shape - [0, 0, 1]  # torch's volumes span −1 to 1, last axis first.
        pixels = np.stack([*np.indices(grids[0].shape[1:]), np.ones(grids[0].shape[1:])], axis=-1)
        points = (self._moved(pixels)[..., None, :] * self._moved(matrices[:, None, None, ::-1])).sum(dim=-1)
        volume = self._volume(scan)[None, None]
        planes = torch.nn.functional.grid_sample(volume, points[None], padding_mode="border", align_corners=False)
        return planes[0, 0].cpu().numpy()

    def resized(self, scan: Scan, matrices: Sequence[Array]) -> Array:
        volume = self._volume(scan)
        for matrix in matrices:
            volume = torch.tensordot(volume, self._moved(matrix), ([0], [1]))
        return volume.cpu().numpy()

    def _volume(self, scan: Scan) -> torch.Tensor:
        """Sent in the order and the type in which it is stored, and turned and converted there."""
        with _ONE_AT_A_TIME:
            if scan not in self._volumes:
                flipped = tuple(axis for axis, stride in enumerate(scan.voxels.strides) if stride < 0)
                stored = np.require(np.flip(scan.voxels, flipped), scan.voxels.dtype.newbyteorder("="), ["W"])
                self._volumes[scan] = torch.from_numpy(stored).to(self.device).float().flip(flipped).contiguous()
            return self._volumes[scan]

    def _moved(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(np.array(array, np.float32)).to(self.device)
