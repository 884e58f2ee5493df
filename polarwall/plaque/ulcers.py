"""Proposes ulcers: pockets of blood that reach from the lumen into plaque."""

import numpy as np
import shapely

from polarwall.core.artery import Section
from polarwall.core.geometry import Array
from polarwall.plaque.patch import Patch
from polarwall.plaque.regions import NOTHING, Region, region_of
from polarwall.plaque.views import View

BODY_SHARE = 0.8  # The lumen's body is what a disc can sweep whose radius is this share of the largest that fits.
BLIND_WITHIN_MM = 4.0  # Up and down the artery, an ulcer has ended by here.
EDGE_QUANTILE = 0.03  # Of the signal in a lumen.
FORK_MM = (-6.0, 0.0)  # Just below the flow divider, every lumen has two lobes.
SHALLOWEST_MM = 1.0
THINNEST_PLAQUE_MM = 2.0  # From the mouth of a pocket to the outer contour.
THINNEST_FLOOR_MM = 1.0  # And from its floor. A branch's mouth has only a normal wall there.


def ulcers_in(section: Section, flow: Region = NOTHING, onward: Region = NOTHING) -> Region:
    """A pocket juts out of the lumen's rounded body, or out of where the blood runs `onward`.

    `flow` is where a time of flight shows blood, which finds a pocket that the lumen's contour has cut off.
    """
    outer = region_of(section, section.outer_mm)
    pockets = [] if onward.is_empty else _pockets(flow, onward, outer)
    if not FORK_MM[0] < section.position_mm < FORK_MM[1]:
        lumen = region_of(section, section.lumen_mm) if flow.is_empty else flow
        radius_mm = BODY_SHARE * shapely.maximum_inscribed_circle(lumen, 0.1).length
        body = lumen.buffer(-radius_mm, quad_segs=4).buffer(radius_mm + 0.1, quad_segs=6)
        pockets += [each for each in _pockets(lumen, body, outer) if each.distance(outer.boundary) > THINNEST_FLOOR_MM]
    return shapely.union_all([NOTHING, *pockets])


def onward_blood(patch: Patch, flow: Array, time_of_flight: View) -> Region:
    """All that it spans a little up and down the artery. An ulcer is blind, while a branch or a bulb runs on."""
    offsets_mm = np.multiply.outer([-BLIND_WITHIN_MM, 0, BLIND_WITHIN_MM], patch.section.direction)
    below, own, above = time_of_flight.at(patch.points_mm + offsets_mm[:, None, None])
    if not flow.any() or np.isnan([below[patch.outer], above[patch.outer]]).any():
        return NOTHING
    level = np.quantile(own[flow], EDGE_QUANTILE)
    return shapely.union_all([patch.region(plane > level).convex_hull for plane in (below, above)])


def _pockets(blood: Region, body: Region, outer: Region) -> list[Region]:
    """The parts of `blood` that reach far beyond `body`, into plaque."""
    return [
        part
        for part in shapely.get_parts(blood.difference(body))
        if not part.difference(body.buffer(SHALLOWEST_MM)).is_empty
        and part.intersection(body.buffer(0.1)).centroid.distance(outer.boundary) > THINNEST_PLAQUE_MM
    ]
