"""Where a bundle keeps each network, and how it defines them."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from polarwall.networks.evidence import EVIDENCE_FILE
from polarwall.networks.shapes import NEAR_CONTEXT

NETWORKS = ("detector", "distance", "triplet", "polar")
DEFINITIONS = Path("configs", "networks.yaml")


def shipped_bundle() -> Path:
    return Path(str(files("polarwall.bundle")))


def is_first_format(bundle: Path) -> bool:
    """Whether version 0.1.0 trained it. Only its polar network is used: its finders cannot tell vessels apart."""
    return (bundle / "models" / "polar.onnx").is_file() and not (bundle / EVIDENCE_FILE).is_file()


def finders_of(bundle: Path) -> Path:
    """The bundle whose finding networks and evidence go with this one's polar network."""
    return shipped_bundle() if is_first_format(bundle) else bundle


def weights_name(name: str) -> str:
    """MONAI wants a bundle's main network in model.pt."""
    return "model.pt" if name == "polar" else f"{name}.pt"


def weights_path(bundle: Path, name: str) -> Path:
    """Of the .pt file. The ONNX export lies beside it."""
    if name != "polar":
        return finders_of(bundle) / "models" / weights_name(name)
    return bundle / "models" / ("polar.pt" if is_first_format(bundle) else weights_name(name))


def definition_key(name: str) -> str:
    return "network_def" if name == "polar" else f"{name}_def"


def definitions_of(bundle: Path) -> dict[str, Any]:
    """The config of each network, under its `definition_key`."""
    own, finders = (yaml.safe_load((each / DEFINITIONS).read_bytes()) for each in (bundle, finders_of(bundle)))
    polar = own["polar_def" if is_first_format(bundle) else "network_def"]
    if is_first_format(bundle) and polar["_target_"] == "polarwall.networks.polar.Polar":
        polar = polar | {"context": NEAR_CONTEXT}
    return finders | {"network_def": polar}
