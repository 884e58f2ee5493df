"""Gives sections that were drawn in slices their tilt, length and position along the artery."""

from dataclasses import replace
from itertools import product

import numpy as np

from polarwall.core.artery import Artery, Name, Section, Side, Verdict
from polarwall.core.geometry import Array, plane_axes, ray_directions
from polarwall.core.scan import Scan
from polarwall.evaluation.metrics import radii_mm
from polarwall.exchange.naming import Named, height_mm
from polarwall.measurement.contours import area_mm2
from polarwall.measurement.dice import in_plane
from polarwall.networks.shapes import RAYS
from polarwall.segmentation.planes import tangents_along
from polarwall.settings import Plane

JOINED_WITHIN_MM = 3.0  # Thin slices that are labelled this close together stand for those between them too.
FORK_WITHIN_MM = 4.5  # With more between the common and the internal carotid, the bifurcation's place is unknown.
STEEPEST_COSINE = 0.3  # An artery that seems to run flatter than this has only jumped sideways.
AREA_KEPT = 0.99  # By rays from the middle. A contour that keeps less has a bay which they do not reach.


def placed_arteries(named: Named, upright: Scan, plane: Plane) -> list[Artery]:
    arteries = []
    for side, name in product(Side, Name):
        if sections := named.get((side, name)):
            apex_mm = _apex_height_mm(named, side)
            arteries.append(Artery(side, name, _placed(sections, apex_mm, upright, plane), apex_mm is not None))
    return arteries


def _apex_height_mm(named: Named, side: Side) -> float | None:
    common, internal = named.get((side, Name.CCA)), named.get((side, Name.ICA))
    if not (common and internal):
        return None
    below_mm, above_mm = height_mm(common[-1]), height_mm(internal[0])
    return (below_mm + above_mm) / 2 if 0 < above_mm - below_mm <= FORK_WITHIN_MM else None


def _placed(sections: list[Section], apex_mm: float | None, upright: Scan, plane: Plane) -> tuple[Section, ...]:
    normal = sections[0].normal
    heights_mm = np.array([height_mm(section) for section in sections])
    tangents = tangents_along(np.array([section.centre_mm for section in sections]), upright)
    is_tilted = (tangents @ normal > STEEPEST_COSINE) & (plane == Plane.NORMAL)
    directions = np.where(is_tilted[:, None], tangents, normal)
    stretches = 1 / (directions @ normal)  # Length along the artery, for each mm across the slices.
    lengths_mm = stretches * _slab_thicknesses_mm(heights_mm, sections[0].length_mm)
    positions_mm = np.append(0, np.cumsum(np.diff(heights_mm) * (stretches[:-1] + stretches[1:]) / 2))
    if apex_mm is not None:
        nearest = np.abs(heights_mm - apex_mm).argmin()
        positions_mm += (heights_mm[nearest] - apex_mm) * stretches[nearest] - positions_mm[nearest]
    return tuple(
        replace(_on_rays(section), position_mm=position, length_mm=length, direction=direction, verdict=Verdict.EDITED)
        for section, position, length, direction in zip(
            sections, positions_mm.tolist(), lengths_mm.tolist(), directions, strict=True
        )
    )


def _slab_thicknesses_mm(heights_mm: Array, slice_mm: float) -> Array:
    """Each section reaches half way to a near neighbour, and otherwise to the edge of its own slice."""
    steps_mm = np.diff(heights_mm)
    steps_mm = np.pad(np.where(steps_mm <= JOINED_WITHIN_MM, steps_mm, slice_mm), 1, constant_values=slice_mm)
    return (steps_mm[:-1] + steps_mm[1:]) / 2


def _on_rays(section: Section) -> Section:
    """With a point on each ray from its middle, as the networks' contours have."""
    lumen, outer = (
        section.centre_mm + _resampled(each) @ plane_axes(section.normal) for each in in_plane(section, section)
    )
    return replace(section, lumen_mm=lumen, outer_mm=outer)


def _resampled(contour: Array) -> Array:
    """[ray, 2]. Where rays would lose part of it, its own points, turning as the rays do from the first ray."""
    on_rays = radii_mm(contour, RAYS)[:, None] * ray_directions(RAYS)
    if area_mm2(on_rays) >= AREA_KEPT * area_mm2(contour):
        return on_rays
    angles = np.unwrap(np.arctan2(contour[:, 1], contour[:, 0]))
    contour = contour if angles[-1] > angles[0] else contour[::-1]
    first = np.linalg.norm(contour - on_rays[0], axis=1).argmin()
    return np.roll(contour, -first, axis=0)[:: len(contour) // RAYS]
