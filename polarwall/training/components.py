"""Trains the classifier of plaque components: from nothing on simulated plaques, or onwards on a site's labels.

`python -m polarwall.training.components FILE` makes the shipped one.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.components import Component
from polarwall.core.contrasts import Classifier
from polarwall.core.geometry import Array
from polarwall.core.resampling import sample_at
from polarwall.evaluation.components import labelled_patches
from polarwall.evaluation.labels.case import Case
from polarwall.measurement.measures import measure
from polarwall.outputs.plain import plain
from polarwall.plaque.classifier import CLASSES, FEATURES_PER_INPUT, INPUTS, candidates, features, shipped_classifier
from polarwall.plaque.patch import Patch
from polarwall.settings import Settings
from polarwall.simulation.exam.blocks import simulate_blocks

NECKS, STEPS, BATCH, WIDTH = 150, 5000, 512, 48
TUNING_STEPS = 1000
TRAINED = "Core and calcium are proposed by a classifier that was trained"
DROPPED = 0.25  # The chance that each contrast is hidden from an example, so that any set of them will do.
CLASS_WEIGHTS = (1.0, 1.3, 1.5, 1.0)  # A rare class is otherwise drawn too small.

Examples = tuple[Array, Array]  # Features [pixel, feature], and each pixel's index in CLASSES.


def examples_of(patch: Patch, masks: Mapping[Component, Array]) -> Examples:
    classes = np.zeros(patch.outer.shape, np.int64)
    for component, mask in masks.items():
        if component in CLASSES:
            classes[mask] = CLASSES.index(component)
    return features(patch), classes[candidates(patch)]


def simulated_examples(necks: int) -> Iterator[Examples]:
    for block in (block for case in range(necks) for block in simulate_blocks(case)):
        for section in block.sections:
            if _has_plaque(section):
                patch = Patch.of(section)
                points_mm = patch.points_mm.reshape(-1, 3)
                ratios = {
                    name: sample_at(scan, points_mm).reshape(patch.outer.shape) for name, scan in block.scans.items()
                }
                yield examples_of(replace(patch, ratios=ratios), block.lesions.masks(patch.points_mm))


def fitted(examples: list[Examples], trained_on: str, start: Classifier | None = None) -> Classifier:
    import torch

    generator = torch.Generator().manual_seed(0)
    inputs, targets = (torch.from_numpy(np.concatenate(each)) for each in zip(*examples, strict=True))
    if start:
        layers = [torch.tensor(layer, dtype=torch.float32) for layer in start.layers]
    else:
        sizes = pairwise((inputs.shape[1], WIDTH, WIDTH, len(CLASSES)))
        layers = [torch.randn(rows + 1, columns, generator=generator) / rows**0.5 for rows, columns in sizes]
    steps, rate = (TUNING_STEPS, 1e-3) if start else (STEPS, 1e-2)
    optimiser = torch.optim.AdamW([layer.requires_grad_() for layer in layers], rate, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    for _ in range(steps):
        chosen = torch.randint(len(inputs), (BATCH,), generator=generator)
        values, kept = inputs[chosen], torch.rand(BATCH, len(INPUTS), generator=generator) > DROPPED
        values[:, : len(INPUTS) * FEATURES_PER_INPUT] *= kept.repeat_interleave(FEATURES_PER_INPUT, dim=1)
        for index, layer in enumerate(layers):
            values = (values.relu() if index else values) @ layer[:-1] + layer[-1]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(values, targets[chosen], torch.tensor(CLASS_WEIGHTS)).backward()
        optimiser.step()
        schedule.step()
    return Classifier(tuple(layer.detach().numpy() for layer in layers), trained_on)


def tuned(cases: Sequence[Case], own: Classifier | None) -> Classifier | None:
    """Onwards from a site's `own` classifier or the shipped one. It stays as it is if no case can teach it."""
    examples = [
        examples_of(each.patch, each.masks)
        for case in cases
        for each in labelled_patches(case, own)
        if {Component.CORE, Component.CALCIUM} <= set(each.masks) and _has_plaque(each.patch.section)
    ]
    if not examples:
        return own
    sentence = f"{TRAINED} on simulated plaques, and then on {len(examples)} labelled sections."
    return fitted(examples, sentence, own or shipped_classifier())


def _has_plaque(section: Section) -> bool:
    return measure(section).max_thickness_mm > Settings().plaque_above_mm


def encoded(classifier: Classifier) -> bytes:
    return json.dumps(plain(classifier, 3), separators=(",", ":")).encode() + b"\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(
        encoded(fitted(list(simulated_examples(NECKS)), f"{TRAINED} only on simulated plaques."))
    )
