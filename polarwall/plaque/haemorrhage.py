"""Haemorrhage in a section: wall that is brighter than muscle by the published ratio, in its own right."""

import numpy as np
from scipy.ndimage import distance_transform_edt, label

from polarwall.core.contrasts import Contrast
from polarwall.core.geometry import Array
from polarwall.plaque.patch import PIXEL_MM, Patch, joined_to

SMOOTHING_MM, SURE_SMOOTHING_MM = 0.2, 0.4  # For its edge, and for whether it is there at all.
THINNEST_WALL_MM = 1.8  # Haemorrhage lies in plaque.
PROMINENCE = 0.4  # Of muscle's signal.
LEAST_SHARE = 0.4  # Of a bright region that a contour cuts, as between two arteries that share a plaque.
FIBROUS_RATIO = 1.1
EDGE_MM = 0.8  # Blur spreads an edge over no more than this.


def haemorrhage_in(patch: Patch, contrast: Contrast, least_ratio: float) -> Array:
    """The ratio decides whether there is any. Its edge lies at half its height, or blur would swell a very bright one
    and shrink a faint one.

    Bright fat, a node or slow blood spills over a contour too, but has its peak and its bulk on the far side.
    """
    from skimage.morphology import reconstruction

    ratios = patch.smooth(contrast, SMOOTHING_MM)
    bright = ratios > least_ratio
    if not (bright & patch.wall).any():
        return bright & patch.wall
    in_plaque = patch.wall & (patch.outer_depth_mm - patch.lumen_depth_mm > THINNEST_WALL_MM)
    sure = in_plaque & (patch.smooth(contrast, SURE_SMOOTHING_MM) > least_ratio)
    spilled = reconstruction(np.where(patch.wall, ratios.min(), ratios), ratios)
    seeds = sure & ((ratios - spilled > PROMINENCE) | _lies_in_plaque(patch, bright, in_plaque))
    if not seeds.any():
        return seeds
    near = PIXEL_MM * distance_transform_edt(~joined_to(bright & patch.wall, seeds)) <= EDGE_MM
    half_way = (np.median(ratios[seeds]) + FIBROUS_RATIO) / 2
    return joined_to(near & patch.wall & (ratios > half_way), seeds)


def _lies_in_plaque(patch: Patch, bright: Array, in_plaque: Array) -> Array:
    """The bright regions of which much does. Suppressed fat and slow blood are no brighter than wall on a T1."""
    parts, _ = label(bright)

    def mean_of(values: Array) -> Array:
        return (np.bincount(parts.ravel(), values.ravel()) / np.bincount(parts.ravel()).clip(1))[parts]

    on_t1 = mean_of(patch.ratios[Contrast.T1]) > FIBROUS_RATIO if Contrast.T1 in patch.ratios else True
    return bright & (mean_of(in_plaque) >= LEAST_SHARE) & on_t1
