"""The square of image around a section that the polar network sees."""

import numpy as np

from polarwall.geometry import Array, Grid, plane_axes
from polarwall.networks.shapes import PATCH_CONTEXT, PATCH_CONTEXT_MM, PATCH_PIXEL_MM, PATCH_PIXELS
from polarwall.resampling import sample
from polarwall.scan import Scan

STEEPEST_COSINE = 0.4  # A centreline that seems flatter than this against the slices is taken to be this steep.


def patch(scan: Scan, centre_mm: Array, normal: Array, tangent: Array) -> Array:
    """[context, row, column]: the section between its neighbours along `tangent`. See `plane_axes`."""
    apart_mm = PATCH_CONTEXT_MM if scan.slice_axis is None else scan.grid.spacing_mm[scan.slice_axis]
    cosine = tangent @ normal
    onward = normal + (tangent - cosine * normal) / max(cosine, STEEPEST_COSINE)
    if scan.slice_axis is not None and scan.voxels.shape[scan.slice_axis] == 1:
        onward = normal
    axes = np.stack([onward, *plane_axes(normal)[::-1]])
    grid = Grid.around(
        centre_mm, axes, [apart_mm, PATCH_PIXEL_MM, PATCH_PIXEL_MM], [PATCH_CONTEXT, *[PATCH_PIXELS] * 2]
    )
    return sample(scan.voxels, scan.grid, grid)
