"""A bundle's networks as torch modules: to run on a GPU, or to export."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from polarwall.errors import InputError
from polarwall.geometry import Array
from polarwall.networks.engine import NETWORKS, Network, Networks, in_batches

try:
    import torch
    from monai.bundle import ConfigParser
except ModuleNotFoundError as error:
    raise InputError(
        'Running on a GPU and exporting need torch and MONAI. In a clone of polarwall, run: pip install ".[torch]"'
    ) from error

VALUES_AT_ONCE = 16_000_000


def load_module(bundle: Path, name: str) -> torch.nn.Module:
    parser = ConfigParser()
    parser.read_config(bundle / "configs" / "networks.yaml")
    module = parser.get_parsed_content(f"{name}_def")
    module.load_state_dict(torch.load(bundle / "models" / f"{name}.pt", map_location="cpu", weights_only=True))
    return module.eval()


@lru_cache(maxsize=2)
def in_torch(networks: Networks, bundle: Path, device: str) -> Networks:
    """The same networks, run by torch on `device`."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA GPU. Use --device cpu, or install a CUDA build of torch.")
    detector, distance, triplet, polar = (_runner(load_module(bundle, name).to(device), device) for name in NETWORKS)
    return replace(networks, detector=detector, distance=distance, triplet=triplet, polar=polar)


def _runner(module: torch.nn.Module, device: str) -> Network:
    def run(*arrays: Array) -> Array:
        # TF32 convolutions would move contours away from those that a CPU finds.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return module(*(torch.from_numpy(array).to(device) for array in arrays)).cpu().numpy()

    return in_batches(run, VALUES_AT_ONCE)
