"""Areas in a section's plane, as Shapely shapes in mm from its centre along its `plane_axes`."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import shapely

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes

type Region = shapely.Geometry
NOTHING = shapely.Polygon()


def in_plane(section: Section, points_mm: Array) -> Array:
    return (points_mm - section.centre_mm) @ plane_axes(section.normal).T


def in_patient(section: Section, points: Array) -> Array:
    return section.centre_mm + points @ plane_axes(section.normal)


def enclosed(rings: Iterable[Array]) -> Region:
    """Each ring is [point, 2]. One within another is a hole, and one that crosses itself is mended."""
    polygons = (shapely.Polygon(ring) for ring in rings if len(ring) >= 3)
    mended = (shapely.make_valid(polygon, method="structure", keep_collapsed=False) for polygon in polygons)
    return reduce(shapely.symmetric_difference, mended, NOTHING)


def region_of(section: Section, *rings_mm: Array) -> Region:
    return enclosed(in_plane(section, ring) for ring in rings_mm)


def rings_of(region: Region) -> list[Array]:
    """The inverse of `enclosed`."""
    polygons = [part for part in shapely.get_parts(region) if part.geom_type == "Polygon" and not part.is_empty]
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(np.array(polygons, object))]


def rings_mm(section: Section, region: Region) -> tuple[Array, ...]:
    return tuple(in_patient(section, ring) for ring in rings_of(region))


def area_mm2(section: Section, region: Region) -> float:
    """As seen along the artery, like every other area."""
    return float(region.area * abs(section.normal @ section.direction))


def holds(section: Section, region: Region, points_mm: Array) -> Array:
    """Whether each of `points_mm` [..., 3], dropped onto the section's plane, lies in the region."""
    return shapely.contains_xy(region, *np.moveaxis(in_plane(section, points_mm), -1, 0))
