"""The squares of image that the polar network sees: a section between its neighbours along the artery.

The planes of a centreline, stacked, are its artery made straight. Averaging them lowers noise without blurring the
wall, so a section's further neighbours are averaged in ever longer bands. The network decides how far to trust them.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.ndimage import map_coordinates

from polarwall.core.geometry import Array, Grid, ray_directions
from polarwall.core.resampling import ON_CPU, Sampler
from polarwall.core.scan import Scan
from polarwall.networks.shapes import PATCH_BANDS_MM, PATCH_CONTEXT, PATCH_CONTEXT_MM, PATCH_PIXEL_MM, PATCH_PIXELS
from polarwall.segmentation.planes import Planes

STEEPEST_COSINE = 0.4  # A centreline that seems flatter than this against the slices is taken to be this steep.
ADJACENT = (0.5, 1.6)  # Planes this far apart, as a share of the usual step, are each other's neighbours.


def patch(scan: Scan, centre_mm: Array, normal: Array, tangent: Array) -> Array:
    """[row, column]: a section on its own. Columns and rows follow `plane_axes`."""
    return _straightened(scan, Planes.through(centre_mm[None], normal, tangent), np.zeros(1, int), ON_CPU)[1]


def patches_along(scan: Scan, planes: Planes, sampler: Sampler = ON_CPU) -> Array:
    """[section, context, row, column]. Columns and rows follow the planes' axes."""
    step = step_mm(scan)
    steps = (np.diff(planes.centres_mm, axis=0) * planes.normals[1:]).sum(axis=1) / step
    runs = np.split(np.arange(len(planes.normals)), 1 + np.flatnonzero((steps < ADJACENT[0]) | (steps > ADJACENT[1])))
    weights = _weights(step)
    reach = weights.shape[1] // 2
    patches = np.empty((len(planes.normals), PATCH_CONTEXT, PATCH_PIXELS**2), np.float32)
    for run in runs:
        images = _straightened(scan, planes, run, sampler).reshape(len(run) + 2, -1)
        padded = np.pad(images, [(reach, reach), (0, 0)], "edge")
        for place, section in enumerate(run, start=1):
            np.matmul(weights, padded[place : place + 2 * reach + 1], out=patches[section])
    return patches.reshape(*patches.shape[:2], PATCH_PIXELS, PATCH_PIXELS)


def signal_on_rings(patches: Array, origins_mm: Array, radii_mm: Array) -> Array:
    """[section, ring, ray], as are the radii, which run from the origins [section, 2] in each section's own image."""
    points_mm = origins_mm[:, None, None] + radii_mm[..., None] * ray_directions(radii_mm.shape[-1])
    columns, rows = np.moveaxis(points_mm / PATCH_PIXEL_MM + (PATCH_PIXELS - 1) / 2, -1, 0)
    own = np.broadcast_to(np.arange(len(patches))[:, None, None], rows.shape)
    return map_coordinates(patches[:, PATCH_CONTEXT // 2], [own, rows, columns], float, order=1, mode="nearest")


def step_mm(scan: Scan) -> float:
    """From one plane to the next."""
    return PATCH_CONTEXT_MM if scan.slice_axis is None else float(scan.grid.spacing_mm[scan.slice_axis])


@lru_cache
def _weights(apart_mm: float) -> Array:
    """[context, plane]: the share of each plane around a section. The next plane stands in where slices are thick."""
    reach = int(np.ceil(PATCH_BANDS_MM[-1] / apart_mm))
    planes = np.arange(-reach, reach + 1)

    def overlap(low_mm: float, high_mm: float) -> Array:
        return (np.minimum(high_mm / apart_mm, planes + 0.5) - np.maximum(low_mm / apart_mm, planes - 0.5)).clip(0)

    above = np.stack([overlap(*band) * (planes > 0) + 1e-6 * (planes == 1) for band in pairwise(PATCH_BANDS_MM)])
    weights = np.vstack([above[::-1, ::-1], overlap(-PATCH_BANDS_MM[0], PATCH_BANDS_MM[0]), above])
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _straightened(scan: Scan, planes: Planes, run: Array, sampler: Sampler) -> Array:
    """[plane, row, column]: the planes of a run, and one more beyond either end."""
    order = np.concatenate([run[:1], run, run[-1:]])
    centres = planes.centres_mm[order].astype(float)
    if 1 not in scan.voxels.shape:
        for end, sign in ((0, -1), (-1, 1)):
            normal, tangent = planes.normals[run[end]], planes.tangents[run[end]]
            cosine = tangent @ normal
            onward = normal + (tangent - cosine * normal) / max(cosine, STEEPEST_COSINE)
            centres[end] += sign * step_mm(scan) * onward
    axes = np.concatenate([planes.normals[order, None], planes.axes[order, ::-1]], axis=1)
    grids = [
        Grid.around(*each, PATCH_PIXEL_MM, [1, PATCH_PIXELS, PATCH_PIXELS]) for each in zip(centres, axes, strict=True)
    ]
    return sampler.planes(scan, grids)
