"""Turns trained weights into a whole bundle, with the ONNX files that analysis runs."""

import json
import logging
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import torch
import yaml
from torch.export import Dim

from polarwall.measurement.calibration import CALIBRATION_FILE, parse_calibration, save_calibration
from polarwall.networks import shapes
from polarwall.networks.bundles import (
    DEFINITIONS,
    NETWORKS,
    definitions_of,
    finders_of,
    shipped_bundle,
    weights_name,
    weights_path,
)
from polarwall.networks.evidence import EVIDENCE_FILE
from polarwall.networks.in_torch import digest_of, load_module

WORKFLOWS = ("inference", "train", "evaluate")
UNCALIBRATED = "The intervals were calibrated for earlier weights, and not for these."


def export(
    bundle: str | Path, trained_on: str, rotations: list[int], variant: str | None = None, source: Path | None = None
) -> None:
    """Whatever `bundle` lacks, such as a network that was not trained again, comes from `source` or the shipped one.

    `variant` names a config whose `network_def` the polar weights were trained with.
    """
    folder, source, shipped = Path(bundle), source or shipped_bundle(), shipped_bundle()
    originals = {path.relative_to(shipped): path for path in (*shipped.glob("configs/*"), shipped / "LICENSE")}
    originals |= {Path("models", weights_name(name)): weights_path(source, name) for name in NETWORKS}
    originals[EVIDENCE_FILE] = finders_of(source) / EVIDENCE_FILE
    definitions = definitions_of(source) if not (folder / DEFINITIONS).exists() else {}
    for place, original in originals.items():
        if not (folder / place).exists():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, folder / place)
    if not (folder / CALIBRATION_FILE).exists():
        earlier = parse_calibration((source / CALIBRATION_FILE).read_bytes(), source / CALIBRATION_FILE)
        save_calibration(replace(earlier, calibrated_on=UNCALIBRATED), folder)
    if variant:
        definitions["network_def"] = _yaml(shipped / "configs" / f"{variant}.yaml")["network_def"]
    _define(folder, definitions)
    for name in NETWORKS:
        own, original = (weights_path(home, name) for home in (folder, source))
        if name == "polar" or own.samefile(original) or own.read_bytes() != original.read_bytes():
            module = load_module(folder, name)
            facts = {"trained_on": trained_on, "rotations": json.dumps(rotations), "exported_from": digest_of(module)}
            save_onnx(module, *_example(name), facts, own.with_suffix(".onnx"))
        else:  # Analysis reads the first two facts from the polar network alone.
            shutil.copyfile(original.with_suffix(".onnx"), own.with_suffix(".onnx"))


def _define(bundle: Path, definitions: dict[str, object]) -> None:
    """Each workflow's config stands alone, so each states any network that differs from the bundle's."""
    usual = _yaml(bundle / DEFINITIONS)
    if changed := {key: value for key, value in definitions.items() if value != usual[key]}:
        for path in (bundle / DEFINITIONS, *(bundle / "configs" / f"{each}.yaml" for each in WORKFLOWS)):
            config = _yaml(path)
            config |= {key: value for key, value in changed.items() if key in config}
            path.write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")


def _yaml(path: Path) -> dict[str, object]:
    return yaml.safe_load(path.read_bytes())


def save_onnx(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], dynamic: dict, facts: dict[str, str], path: Path
) -> None:
    """`inputs` are examples, `dynamic` is their axes that may vary, and `facts` travel in the file."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It warns that torchvision, which is not used, is missing.
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module, kwargs=inputs, dynamic_shapes=dynamic, output_names=["pred"], verbose=False)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    program.model.metadata_props.update(facts)
    program.save(path, external_data=False)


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
