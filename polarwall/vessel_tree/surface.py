"""The surface of a volume's vessels, as a closed mesh."""

import numpy as np
from scipy.ndimage import find_objects
from skimage.measure import marching_cubes

from polarwall.core.geometry import Array, Grid


def surface_of(probability: Array, threshold: float, affine: Array) -> Array:
    """[triangle, corner, 3] in LPS mm, anticlockwise as seen from outside. `affine` is that of `probability`."""
    boxes = find_objects((probability > threshold).view(np.uint8))
    if not boxes:
        return np.empty((0, 3, 3))
    box = tuple(slice(max(each.start - 1, 0), each.stop + 1) for each in boxes[0])
    points, faces, _, _ = marching_cubes(np.pad(probability[box], 1), threshold)
    corners = Grid(probability.shape, affine).to_mm(points + [each.start - 1 for each in box])[faces]
    return corners if np.linalg.det(corners).sum() > 0 else corners[:, ::-1]
