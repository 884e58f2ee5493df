"""Gives a section other contours, if they can be a lumen and its wall."""

from dataclasses import replace

import numpy as np
from skimage.measure import points_in_poly

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes
from polarwall.measurement.contours import area_mm2, centroid_mm

SMALLEST_LUMEN_MM2 = 0.1


def with_contours(section: Section, lumen_mm: Array, outer_mm: Array) -> Section | None:
    """The contours are [point, 3], in the section's plane. Its centre follows the lumen."""
    axes = plane_axes(section.normal)
    lumen, outer = ((contour - section.centre_mm) @ axes.T for contour in (lumen_mm, outer_mm))
    if area_mm2(lumen) < SMALLEST_LUMEN_MM2 or _any_edges_cross(lumen, outer) or not points_in_poly(lumen, outer).all():
        return None
    centre_mm = section.centre_mm + centroid_mm(lumen) @ axes
    return replace(section, centre_mm=centre_mm, lumen_mm=lumen_mm, outer_mm=outer_mm)


def _any_edges_cross(*contours: Array) -> bool:
    """Two edges cross if each has the other's ends on either side of it. Points are taken as complex numbers."""
    starts = np.concatenate(contours) @ [1, 1j]
    ends = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours]) @ [1, 1j]
    edges = (ends - starts).conj()[:, None]
    straddles = (edges * (starts - starts[:, None])).imag * (edges * (ends - starts[:, None])).imag < -1e-12
    return bool((straddles & straddles.T).any())
