"""Proposes ulcers: pockets of blood that reach from the lumen into plaque."""

import shapely

from polarwall.core.artery import Section
from polarwall.plaque.regions import NOTHING, Region, region_of

BODY_SHARE = 0.8  # The lumen's body is what a disc can sweep whose radius is this share of the largest that fits.
SHALLOWEST_MM = 1.0
THINNEST_PLAQUE_MM = 2.0  # From the mouth of a pocket to the outer contour. A branch's mouth has less.


def ulcers_in(section: Section, flow: Region = NOTHING) -> Region:
    """`flow` is where a time of flight shows blood, which finds a pocket that the lumen's contour has cut off."""
    lumen, outer = region_of(section, section.lumen_mm).union(flow), region_of(section, section.outer_mm)
    radius_mm = BODY_SHARE * shapely.maximum_inscribed_circle(lumen, 0.1).length
    body = lumen.buffer(-radius_mm, quad_segs=4).buffer(radius_mm + 0.1, quad_segs=6)
    if body.is_empty:
        return NOTHING
    pockets = [
        part
        for part in shapely.get_parts(lumen.difference(body))
        if not part.difference(body.buffer(SHALLOWEST_MM)).is_empty
        and part.intersection(body.buffer(0.1)).centroid.distance(outer.boundary) > THINNEST_PLAQUE_MM
    ]
    return shapely.union_all([NOTHING, *pockets])
