"""Lets each contour borrow from its neighbours along the artery, as far as noise leaves it in doubt."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polarwall.core.geometry import Array, ray_directions
from polarwall.segmentation.rays import THINNEST_MM

REACH = 4  # Sections on either side.
DRIFT = 0.06  # The mm by which a boundary typically moves with each mm along the artery.
OUTLIER_SDS = 1.0  # Neighbours that differ by much more than this show a real change, such as a short plaque.
SECTOR_RAYS = 4.0  # Weights change slowly around a contour, or it would turn ragged.


def smooth_along(contours_mm: Array, sd_mm: Array, along_mm: Array) -> Array:
    """`contours_mm` is [section, boundary, ray, 2], each in its own plane, and `sd_mm` is [section, boundary, ray]."""
    count, variance = len(along_mm), _by_sector(np.square(sd_mm))
    total, weights = np.zeros_like(contours_mm), np.zeros_like(variance)
    for step in range(-min(REACH, count - 1), min(REACH, count - 1) + 1):
        own = np.arange(max(0, -step), min(count, count - step))
        other = own + step
        doubt = variance[other] + (DRIFT * (along_mm[other] - along_mm[own]))[:, None, None] ** 2
        difference = _by_sector(np.square(contours_mm[other] - contours_mm[own]).sum(axis=-1))
        weight = np.exp(-0.5 * difference / (OUTLIER_SDS**2 * (doubt + variance[own]))) / doubt
        total[own] += weight[..., None] * contours_mm[other]
        weights[own] += weight
    return _uncrossed(total / weights[..., None])


def _uncrossed(contours_mm: Array) -> Array:
    """Each boundary is weighted on its own, so a thin wall's outer contour could come to lie inside its lumen."""
    rays = ray_directions(contours_mm.shape[2])
    thickness_mm = ((contours_mm[:, 1] - contours_mm[:, 0]) * rays).sum(axis=-1, keepdims=True)
    contours_mm[:, 1] += (THINNEST_MM - thickness_mm).clip(0) * rays
    return contours_mm


def _by_sector(values: Array) -> Array:
    return gaussian_filter1d(values, SECTOR_RAYS, mode="wrap")
