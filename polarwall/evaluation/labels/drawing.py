"""Contours as they were drawn, made into sections."""

from dataclasses import replace

import numpy as np
from skimage.measure import points_in_poly

from polarwall.core.artery import Name, Section, Side
from polarwall.core.geometry import HEAD, Array, arc_length_mm, plane_axes
from polarwall.evaluation.labels.case import Run
from polarwall.measurement.contours import area_mm2, centroid_mm

POINTS = 128  # Evenly spaced on each contour, so that no measure depends on how often its reader clicked.
SMALLEST_LUMEN_MM2 = 0.1
WITHIN_OUTER = 0.75  # The least share of a lumen's contour that lies within the outer one, or on it.
ON_CONTOUR = 0.98  # A lumen is shrunk by this for that test, since the contours meet where a wall is not seen.


class UnusableError(ValueError):
    """One section cannot be a label. The message ends the phrase "3 sections left out: "."""


def drawn_section(lumen_mm: Array, outer_mm: Array, normal: Array, thickness_mm: float) -> Section:
    """From two closed contours [point, 3] in one plane, which may run either way round and start anywhere."""
    if min(len(lumen_mm), len(outer_mm)) < 3:
        raise UnusableError("a contour has under three points")
    normal = normal * np.copysign(1, normal @ HEAD)
    axes, origin = plane_axes(normal), lumen_mm[0]
    lumen, outer = (evenly_spaced((contour - origin) @ axes.T) for contour in (lumen_mm, outer_mm))
    if area_mm2(lumen) < SMALLEST_LUMEN_MM2:
        raise UnusableError("the lumen has no area")
    middle = centroid_mm(lumen)
    within = points_in_poly(middle + ON_CONTOUR * (lumen - middle), outer).mean()
    if area_mm2(outer) <= area_mm2(lumen) or within < WITHIN_OUTER:
        raise UnusableError("the lumen is not within the outer wall")
    centre, lumen, outer = (origin + points @ axes for points in (middle, lumen, outer))
    return Section(0, thickness_mm, centre, normal, normal, lumen, outer)


def evenly_spaced(contour: Array) -> Array:
    closed = np.vstack([contour, contour[:1]])
    along = arc_length_mm(closed)
    places = np.linspace(0, along[-1], POINTS, endpoint=False)
    return np.stack([np.interp(places, along, axis) for axis in closed.T], axis=1)


def drawn_run(side: Side | None, external: bool | None, named: list[tuple[Name, Section]]) -> Run:
    """From sections in parallel planes, in any order."""
    names, sections = zip(*sorted(named, key=lambda pair: pair[1].centre_mm @ pair[1].normal), strict=True)
    along = arc_length_mm(np.array([section.centre_mm for section in sections]))
    placed = (replace(section, position_mm=float(position)) for section, position in zip(sections, along, strict=True))
    return Run(side, external, names, tuple(placed))
