"""The plaque's components as voxels. They lie within the walls, so they have a label map of their own."""

from itertools import product

import numpy as np

from polarwall.analysis import Analysis
from polarwall.core.artery import Side
from polarwall.core.components import Component
from polarwall.core.geometry import Array, Grid
from polarwall.outputs.labels import slabs
from polarwall.plaque.regions import holds

COMPONENT_VALUES = {key: value for value, key in enumerate(product(Side, Component), 1)}


def component_labels(analysis: Analysis, grid: Grid) -> Array | None:
    """Those that count, on `grid`. None if no component is known in any section, so that zero would mislead."""
    composer = analysis.plaque.composer
    if not any(composer.composition(a.side, s).regions for a in analysis.arteries for s in a.sections):
        return None
    labels = np.zeros(grid.shape, np.uint8, order="F")
    for artery, section, indices in slabs(analysis.arteries, analysis.scan, grid):
        for component, region in composer.composition(artery.side, section).regions.items():
            if not region.is_empty:
                labels[*indices[holds(section, region, grid.to_mm(indices))].T] = COMPONENT_VALUES[
                    artery.side, component
                ]
    return labels
