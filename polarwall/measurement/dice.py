"""Overlap between the areas that contours enclose."""

import numpy as np
import shapely

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes


def in_plane(section: Section, plane: Section) -> tuple[Array, Array]:
    """The lumen and outer contours [point, 2] about `plane`'s centre, carried to that plane along their artery."""
    slope = section.direction / (section.direction @ plane.normal)

    def carried(contour_mm: Array) -> Array:
        offsets = contour_mm - plane.centre_mm
        return (offsets - np.outer(offsets @ plane.normal, slope)) @ plane_axes(plane.normal).T

    return carried(section.lumen_mm), carried(section.outer_mm)


def lumen_outer_and_wall_dice(found: Section, truth: Section) -> tuple[float, float, float]:
    """In the truth's plane."""
    regions, true_regions = _regions(found, truth), _regions(truth, truth)
    overlaps = shapely.area(shapely.intersection(regions, true_regions))
    totals = shapely.area(regions) + shapely.area(true_regions)
    lumen, outer, wall = np.divide(2 * overlaps, totals, out=np.zeros(3), where=totals > 0).tolist()
    return lumen, outer, wall


def lumen_and_wall_dice(found: Section, truth: Section) -> tuple[float, float]:
    return lumen_outer_and_wall_dice(found, truth)[::2]


def _regions(section: Section, plane: Section) -> list[shapely.Geometry]:
    """The lumen, all within the outer contour, and the wall. A contour that crosses itself is mended."""
    polygons = [shapely.Polygon(contour) for contour in in_plane(section, plane)]
    lumen, outer = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    return [lumen, outer, outer.difference(lumen)]
