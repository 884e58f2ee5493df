"""One section as pixels: its contours as depths, and each contrast as a ratio to muscle."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter, label

from polarwall.core.artery import Section
from polarwall.core.contrasts import Contrast
from polarwall.core.geometry import Array
from polarwall.plaque.regions import NOTHING, Region, enclosed, in_patient, in_plane

PIXEL_MM = 0.25
MARGIN_MM = 2.5  # Beyond the outer contour.
SMALLEST_MM2 = 1.0  # A smaller region is noise.


@dataclass(frozen=True, eq=False)
class Patch:
    """Arrays are [x, y], along the section's `plane_axes`."""

    section: Section
    corner_mm: Array  # [2]: the first pixel's centre.
    points_mm: Array  # [x, y, 3], LPS
    lumen: Array  # Whether each pixel lies within that contour.
    outer: Array
    ratios: dict[Contrast, Array] = field(default_factory=dict)  # Of the contrasts that cover the section.

    @staticmethod
    def of(section: Section) -> "Patch":
        from skimage.draw import polygon2mask

        contours = [in_plane(section, each) for each in (section.lumen_mm, section.outer_mm)]
        corner_mm = contours[1].min(axis=0) - MARGIN_MM
        shape = tuple(((np.ptp(contours[1], axis=0) + 2 * MARGIN_MM) / PIXEL_MM + 1).astype(int))
        lumen, outer = (polygon2mask(shape, (contour - corner_mm) / PIXEL_MM) for contour in contours)
        points = corner_mm + PIXEL_MM * np.moveaxis(np.indices(shape), 0, -1)
        return Patch(section, corner_mm, in_patient(section, points), lumen, outer | lumen)

    @cached_property
    def wall(self) -> Array:
        return self.outer & ~self.lumen

    @cached_property
    def lumen_depth_mm(self) -> Array:
        """Negative outside the lumen."""
        return _depth_mm(self.lumen)

    @cached_property
    def outer_depth_mm(self) -> Array:
        return _depth_mm(self.outer)

    def smooth(self, contrast: Contrast, by_mm: float) -> Array:
        return gaussian_filter(self.ratios[contrast], by_mm / PIXEL_MM, truncate=3)

    def region(self, mask: Array) -> Region:
        """Without its specks."""
        parts, _ = label(mask)
        kept = mask & (np.bincount(parts.ravel()) * PIXEL_MM**2 >= SMALLEST_MM2)[parts]
        if not kept.any():
            return NOTHING
        return enclosed(self.rings(kept * 2.0 - 1)).simplify(PIXEL_MM / 2)

    def rings(self, values: Array) -> list[Array]:
        """Around where `values` are positive, each as [point, 2] in the section's plane."""
        from skimage.measure import find_contours

        rings = find_contours(np.pad(values, 1, constant_values=-1), 0)
        return [self.corner_mm + (ring - 1) * PIXEL_MM for ring in rings]


def joined_to(mask: Array, seeds: Array) -> Array:
    """The parts of `mask` that hold a seed."""
    parts, _ = label(mask)
    return np.isin(parts, parts[mask & seeds])


def _depth_mm(mask: Array) -> Array:
    return PIXEL_MM * np.where(mask, distance_transform_edt(mask) - 0.5, 0.5 - distance_transform_edt(~mask))
