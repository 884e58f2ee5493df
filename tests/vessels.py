"""Trees of straight tubes with known measures, drawn without the simulator."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from polarwall import Scan
from polarwall.core.geometry import Grid

ORIGIN_MM = np.array([31.0, -12, 80])
ROOT, FORK, LEFT, RIGHT, FAR, NEAR = ORIGIN_MM + np.array(
    [[0, -2, -19], [1, 0, -4], [-12, 4, 13], [9, -2, 5], [9, -7, 18], [19, 6, 9]]
)
TREE = [(ROOT, FORK, 2.2), (FORK, LEFT, 1.5), (FORK, RIGHT, 1.7), (RIGHT, FAR, 1.2), (RIGHT, NEAR, 1.0)]


def depth(points, tubes):
    """How far each point lies inside the tubes, each of which is a start, an end and a radius."""
    deepest = np.full(points.shape[:-1], -np.inf)
    for start, end, radius in tubes:
        along, offsets = np.subtract(end, start), points - start
        nearest = (offsets @ along / (along @ along)).clip(0, 1)[..., None] * along
        deepest = np.maximum(deepest, radius - np.linalg.norm(offsets - nearest, axis=-1))
    return deepest


def angiogram(tubes=TREE, dark=False, spacing_mm=(0.6, 0.55, 0.8)):
    """A tilted, anisotropic scan, and its true mask."""
    axes = Rotation.from_euler("xyz", (9, -7, 14), degrees=True).as_matrix()
    grid = Grid.around(ORIGIN_MM + np.array([2, 0, 0]), axes, spacing_mm, np.array([46, 36, 50]) // spacing_mm)
    inside = depth(grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1)), tubes)
    blood = gaussian_filter((inside / 0.6 + 0.5).clip(0, 1), 0.5)
    voxels = 500 + (-400 if dark else 400) * blood + np.random.default_rng(0).normal(0, 35, grid.shape)
    return Scan(voxels.round().astype(np.int16), grid.affine), inside > 0


def retina(tubes, shape=(300, 420)):
    """A crop of a fundus photograph, and its true mask. Tubes are in column and row."""
    inside = depth(np.stack(np.indices(shape)[::-1], axis=-1), tubes)
    generator = np.random.default_rng(0)
    blood = gaussian_filter((inside + 0.5).clip(0, 1), 1.2)[..., None]
    mottle = 0.12 * gaussian_filter(generator.normal(0, 1, shape), 5)[..., None]
    colours = np.array([190, 95, 40]) * (1 + mottle - blood * [0.1, 0.27, 0.12]) + generator.normal(0, 1.5, (*shape, 3))
    return colours.clip(0, 255).astype(np.uint8), inside > 0
