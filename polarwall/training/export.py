"""Turns trained weights into a whole bundle, with the ONNX files that analysis runs."""

import json
import shutil
from pathlib import Path

import torch
from torch.export import Dim

from polarwall.networks import shapes
from polarwall.networks.engine import NETWORKS, shipped_bundle
from polarwall.networks.in_torch import load_module


def export(bundle: str, trained_on: str, rotations: list[int]) -> None:
    """Whatever `bundle` lacks, such as a network that was not trained again, comes from the shipped one."""
    folder, shipped = Path(bundle), shipped_bundle()
    for source in (*shipped.glob("configs/*"), *shipped.glob("models/*.pt"), shipped / "LICENSE"):
        target = folder / source.relative_to(shipped)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    for name in NETWORKS:
        inputs, dynamic = _example(name)
        module = load_module(folder, name)
        program = torch.onnx.export(module, kwargs=inputs, dynamic_shapes=dynamic, output_names=["pred"], verbose=False)
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # Stack traces, with the paths of this machine.
        program.model.metadata_props.update(trained_on=trained_on, rotations=json.dumps(rotations))
        program.save(folder / "models" / f"{name}.onnx", external_data=False)


def _example(name: str) -> tuple[dict[str, torch.Tensor], dict[str, dict[int, Dim]]]:
    batch = {0: Dim("batch")}
    if name == "polar":
        image = torch.rand(2, shapes.PATCH_CONTEXT, shapes.PATCH_PIXELS, shapes.PATCH_PIXELS)
        return {"image": image, "pose": torch.zeros(2, 3)}, {"image": batch, "pose": {0: Dim.DYNAMIC}}  # type: ignore[dict-item]
    if name == "triplet":
        return {"image": torch.rand(2, shapes.STACK_CONTEXT, shapes.TRIPLET_PIXELS, shapes.TRIPLET_PIXELS)}, {
            "image": batch
        }
    free = dict.fromkeys((2, 3), Dim.DYNAMIC)
    return {"image": torch.rand(2, shapes.STACK_CONTEXT, 96, 128)}, {"image": {**batch, **free}}  # type: ignore[dict-item]
