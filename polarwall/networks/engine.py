"""Runs a bundle's trained networks on NumPy arrays: in ONNX Runtime on a CPU, in torch on a GPU."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime

from polarwall.core.contrasts import COMPONENTS_FILE, Classifier
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.resampling import ON_CPU, Sampler
from polarwall.core.threads import in_threads
from polarwall.measurement.calibration import CALIBRATION_FILE, parse_calibration
from polarwall.measurement.weights import Weights
from polarwall.networks.bundles import NETWORKS, finders_of, shipped_bundle, weights_path
from polarwall.networks.evidence import EVIDENCE_FILE, Evidence
from polarwall.networks.shapes import PATCH_CONTEXT
from polarwall.settings import Device

VALUES_AT_ONCE = 200_000  # Of input. Larger batches fall out of the processor's cache.

Network = Callable[..., Array]


@dataclass(frozen=True)
class Networks:
    """Each takes arrays whose first axis is the batch, of any length but zero."""

    detector: Network
    distance: Network
    triplet: Network
    polar: Network
    rotations: tuple[int, ...]  # In rays, from 0: the turns at which the polar network is asked.
    weights: Weights
    evidence: Evidence
    exported_from: tuple[str | None, ...] = ()  # For each network, the digest of the torch weights behind its export.
    sampler: Sampler = ON_CPU  # Cuts what they see, where they run.
    components: Classifier | None = None  # A site's own classifier of plaque components.


def load_networks(bundle: str | os.PathLike[str] | None = None, device: str = Device.AUTO) -> Networks:
    folder = shipped_bundle() if bundle is None else Path(bundle)
    paths = [weights_path(folder, name).with_suffix(".onnx") for name in NETWORKS]
    paths += [finders_of(folder) / EVIDENCE_FILE, folder / CALIBRATION_FILE]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is missing. Give the folder of a whole polarwall bundle, with its ONNX exports.")
    networks = _load_onnx(tuple((path, path.stat().st_mtime_ns) for path in paths))
    if (folder / COMPONENTS_FILE).is_file():
        networks = _with_components(networks, folder / COMPONENTS_FILE)
    if Device(device) == Device.CUDA or (Device(device) == Device.AUTO and _gpu_is_ready()):
        from polarwall.networks.in_torch import in_torch

        return in_torch(networks, folder, "cuda")
    return networks


def _with_components(networks: Networks, path: Path) -> Networks:
    try:
        classifier = Classifier.parse(text := path.read_bytes())
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged. Copy the bundle again, or train it again.") from error
    digest = hashlib.sha256(networks.weights.sha256.encode() + text.strip()).hexdigest()
    return replace(networks, components=classifier, weights=replace(networks.weights, sha256=digest))


def _gpu_is_ready() -> bool:
    """Importing torch takes longer than a whole analysis on a CPU, so a GPU pays only once that is done."""
    # Not "monai": the Deploy SDK has that name too, with or without torch.
    return "monai.networks" in sys.modules and sys.modules["torch"].cuda.is_available()


@lru_cache(maxsize=2)
def _load_onnx(models: tuple[tuple[Path, int], ...]) -> Networks:
    """`models` is each network's file, then the evidence's and the calibration's, with the time that it was written."""
    contents = [path.read_bytes() for path, _ in models]
    sessions = [open_session(path, content) for (path, _), content in zip(models[:-2], contents[:-2], strict=True)]
    facts = sessions[-1].get_modelmeta().custom_metadata_map
    evidence = Evidence.parse(contents[-2])
    calibration = parse_calibration(contents[-1], models[-1][0])
    # Hashed by their values, so that a checkout with other line endings has the same weights.
    values = json.dumps([asdict(evidence), asdict(calibration)], sort_keys=True)
    digest = hashlib.sha256(b"".join(contents[:-2]) + values.encode())
    weights = Weights(digest.hexdigest(), facts["trained_on"], calibration)
    rotations = tuple(json.loads(facts["rotations"]))
    sources = tuple(each.get_modelmeta().custom_metadata_map.get("exported_from") for each in sessions)
    detector, distance, triplet, polar = map(runner_of, sessions)
    polar = _with_context(polar, sessions[-1].get_inputs()[0].shape[1])
    return Networks(detector, distance, triplet, polar, rotations, weights, evidence, sources)


def _with_context(polar: Network, planes: int) -> Network:
    """An export takes as many planes as it was made for: three, if version 0.1.0 made it."""
    first = (PATCH_CONTEXT - planes) // 2
    return lambda patches, poses: polar(patches[:, first : first + planes], poses)


def open_session(path: Path, model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # See `threads`.
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(f"{path} is damaged. Export the bundle again, or reinstall polarwall.") from error


def runner_of(session: onnxruntime.InferenceSession, values_at_once: int = VALUES_AT_ONCE) -> Network:
    names = [each.name for each in session.get_inputs()]

    def run(*arrays: Array) -> Array:
        return session.run(None, dict(zip(names, arrays, strict=True)))[0]

    return in_batches(run, values_at_once, in_threads)


def in_batches(run: Network, values_at_once: int, spread: Callable[..., Iterable[Array]] = map) -> Network:
    def batched(*arrays: Array) -> Array:
        size = max(1, values_at_once // arrays[0][0].size)

        def batch(start: int) -> Array:
            return run(*(np.ascontiguousarray(each[start : start + size], np.float32) for each in arrays))

        return np.concatenate([*spread(batch, range(0, len(arrays[0]), size))])

    return batched
