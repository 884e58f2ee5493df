"""Writes a trained tracing network as the ONNX file that `polarwall trace` runs."""

import json
from pathlib import Path

import numpy as np
import torch
from torch.export import Dim

from polarwall.core.geometry import Array
from polarwall.networks.engine import in_batches
from polarwall.training.export import save_onnx
from polarwall.vessel_tree.field import Field, Tiles
from polarwall.vessel_tree.learning.examples import Example, parts
from polarwall.vessel_tree.learning.networks import Tracer
from polarwall.vessel_tree.learning.planewise import planewise
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.model import model_path, threshold_share

LEVELS = 100  # Thresholds are tried in steps of one over this.
MOST_EXAMPLES = 40


def export(
    network: Tracer,
    bundle: str,
    name: str,
    weights: str,
    examples: list[Example],
    tiles: dict[str, int],
    trained_on: str,
) -> None:
    """`weights` names the file that training saved in `bundle`."""
    path = model_path(Path(bundle), name)
    network.cpu().eval().load_state_dict(torch.load(path.with_name(weights), weights_only=True))
    threshold = best_threshold(network, examples[:: -(-len(examples) // MOST_EXAMPLES)], Tiles(**tiles))
    facts = {"tiles": json.dumps(tiles), "threshold": str(threshold), "trained_on": trained_on}
    image = torch.rand(2, network.colours, *[tiles["side"]] * network.dims)
    save_onnx(planewise(network), {"image": image}, {"image": {0: Dim("batch")}}, facts, path)


@torch.inference_mode()
def best_threshold(network: Tracer, examples: list[Example], tiles: Tiles) -> float:
    """By the Dice of all the examples together."""
    run = in_batches(lambda patches: network(torch.from_numpy(patches)).numpy(), 1)
    counts: Array = np.zeros((2, LEVELS))  # Of background and of vessel, at each probability.
    for example in examples:
        image, targets, weight = parts(example.layers)
        field = Field(image, run, tiles)
        field.cover_all()
        vessel = field.maps[Map.VESSEL]
        levels = (vessel / threshold_share(vessel) * LEVELS).astype(int).clip(0, LEVELS - 1)
        levels += LEVELS * (targets[Map.VESSEL] > 0.5)
        counts += np.bincount(levels[weight > 0.5], minlength=2 * LEVELS).reshape(2, LEVELS)
    false, true = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
    dice = 2 * true / (true + false + true[0] + 1)
    return max(int(dice.argmax()), 1) / LEVELS
