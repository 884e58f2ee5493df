"""Lets each contour borrow from its neighbours along the artery, as far as noise leaves it in doubt."""

import numpy as np

from polarwall.geometry import Array

REACH = 3  # Sections on either side.
DRIFT = 0.06  # The mm by which a boundary typically moves with each mm along the artery.
OUTLIER_SDS = 2.0  # Neighbours that differ by much more than this show a real change, such as a short plaque.


def smooth_along(contours_mm: Array, sd_mm: Array, along_mm: Array) -> Array:
    """`contours_mm` is [section, boundary, ray, 2], each in its own plane, and `sd_mm` is [section, boundary, ray]."""
    count, variance = len(along_mm), sd_mm.mean(axis=-1) ** 2
    total, weights = np.zeros_like(contours_mm), np.zeros_like(variance)
    for step in range(-REACH, REACH + 1):
        own = np.arange(max(0, -step), min(count, count - step))
        other = own + step
        doubt = variance[other] + (DRIFT * (along_mm[other] - along_mm[own]))[:, None] ** 2
        difference = np.square(contours_mm[other] - contours_mm[own]).sum(axis=-1).mean(axis=-1)
        weight = np.exp(-0.5 * difference / (OUTLIER_SDS**2 * (doubt + variance[own]))) / doubt
        total[own] += weight[..., None, None] * contours_mm[other]
        weights[own] += weight
    return total / weights[..., None, None]
