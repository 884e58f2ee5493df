"""A bundle's tracing network, run in ONNX Runtime."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.networks.engine import Network, open_session, runner_of
from polarwall.vessel_tree.field import Tiles

NAMES = {2: "fundus", 3: "volume"}
POSSIBLE, USUAL_PRECISION = 0.1, 0.85  # See `threshold_share`.
LEAST_SHARE = 2 / 3  # Or grain would be traced where there is no vessel.


@dataclass(frozen=True)
class Model:
    network: Network
    tiles: Tiles
    threshold: float  # The least probability of a vessel, as chosen on its training images.
    trained_on: str
    sha256: str


def threshold_share(vessel: Array) -> float:
    """Of the model's threshold, for a photograph with these probabilities. A soft or faint one needs less.

    It follows the precision that the network itself expects of the pixels that are possibly vessel.
    """
    if vessel.ndim == 3 or not len(possible := vessel[vessel > POSSIBLE]):
        return 1
    precision = np.average(possible, weights=possible)
    return float(np.clip((precision / USUAL_PRECISION) ** 2, LEAST_SHARE, 1))


def model_path(bundle: Path, name: str) -> Path:
    return bundle / "models" / f"trace_{name}.onnx"


def load_model(dims: int, bundle: Path | None = None) -> Model:
    path = model_path(bundle or Path(str(files("polarwall.tracer_bundle"))), NAMES[dims])
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Give a bundle that was made by the tracer's train.yaml, or leave out --bundle."
        )
    return _load(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _load(path: Path, written_ns: int) -> Model:
    content = path.read_bytes()
    session = open_session(path, content)
    facts = session.get_modelmeta().custom_metadata_map
    if "tiles" not in facts:
        raise InputError(f"{path} is not a tracing network. Export it again with the tracer's train.yaml.")
    tiles, digest = Tiles(**json.loads(facts["tiles"])), hashlib.sha256(content).hexdigest()
    network = runner_of(session, values_at_once=1)  # A patch for each thread: a few tips ask for only a few.
    return Model(network, tiles, float(facts["threshold"]), facts["trained_on"], digest)
