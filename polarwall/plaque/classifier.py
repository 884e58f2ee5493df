"""Proposes lipid core and calcium, pixel by pixel, from whichever contrasts a section has."""

from functools import cache
from pathlib import Path

import numpy as np

from polarwall.core.components import Component
from polarwall.core.contrasts import SHOWS_HAEMORRHAGE, Classifier, Contrast
from polarwall.core.geometry import Array
from polarwall.plaque.patch import Patch

SHIPPED = Path(__file__).parent / "assets" / "components.json"
CLASSES = (None, Component.CORE, Component.CALCIUM, Component.HAEMORRHAGE)  # None is fibrous wall, or blood.
INPUTS = ((Contrast.T1,), (Contrast.T2,), (Contrast.PD,), (Contrast.POST,), (Contrast.TOF,), SHOWS_HAEMORRHAGE)
FEATURES_PER_INPUT = 4
INTO_LUMEN_MM = 2.0  # Calcium at the lumen's edge is as black as blood, so the contour may hold it.


@cache
def shipped_classifier() -> Classifier:
    return Classifier.parse(SHIPPED.read_bytes())


def candidates(patch: Patch) -> Array:
    """The pixels that are classified."""
    return patch.outer & (patch.lumen_depth_mm < INTO_LUMEN_MM)


def features(patch: Patch) -> Array:
    """[candidate, feature]: four for each of INPUTS, which are 0 where it is absent, and then the pixel's place."""
    columns = []
    for choices in INPUTS:
        contrast = next((each for each in choices if each in patch.ratios), None)
        if contrast is None:
            columns += [np.zeros(patch.outer.shape)] * FEATURES_PER_INPUT
            continue
        fine, coarse = (np.arcsinh(2 * patch.smooth(contrast, by_mm)) - 1.5 for by_mm in (0.25, 0.8))
        ones = np.ones(fine.shape)
        columns += [ones, 2 * fine, 2 * coarse, 2 * np.quantile(fine[patch.wall], 0.75) * ones]
    lumen_mm, outer_mm = patch.lumen_depth_mm, patch.outer_depth_mm
    columns += [lumen_mm.clip(-3, 3), outer_mm.clip(0, 3) - 1, (outer_mm - lumen_mm).clip(0, 6) / 2 - 1]
    return np.stack(columns, axis=-1)[candidates(patch)].astype(np.float32)


def classified(patch: Patch, classifier: Classifier) -> dict[Component, Array]:
    values = features(patch)
    for index, layer in enumerate(classifier.layers):
        values = (values.clip(0) if index else values) @ layer[:-1] + layer[-1]
    classes = np.zeros(patch.outer.shape, int)
    classes[candidates(patch)] = values.argmax(axis=1)
    reach = patch.outer if Contrast.TOF in patch.ratios else patch.wall
    return {
        Component.CORE: patch.wall & (classes == CLASSES.index(Component.CORE)),
        Component.CALCIUM: reach & (classes == CLASSES.index(Component.CALCIUM)),
    }
