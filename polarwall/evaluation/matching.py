"""Pairs each label with what was found, cut in the plane that the label was drawn in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from skimage.measure import points_in_poly

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes
from polarwall.evaluation.labels.case import Run
from polarwall.measurement.contours import centroid_mm
from polarwall.measurement.dice import in_plane

ALONG_MM = 0.9  # A found section further than this from a label's plane does not stand for it.
SMALLEST_LUMEN_MM = 1.0  # A centre this near the true one is a hit even in a tighter stenosis.
NEIGHBOURS = 4  # Sections on either side in which to look for a plane. A steep artery crosses it over several.
JOINED_MM = 2.0  # The wall is interpolated between sections that are closer than this.
STEEPEST_COSINE = 0.2  # An artery that runs flatter than this along a plane has no section in it.


@dataclass(frozen=True, eq=False)
class Pair:
    """Both sections lie in the label's plane, and are measured there."""

    label: Section
    found: Section | None
    false_centre: bool | None = None  # Whether its artery was put elsewhere in the plane. None if that is unknown.


def as_drawn(label: Section) -> Section:
    return replace(label, direction=label.normal)


def cut(sections: Sequence[Section], index: int, plane: Section) -> Section | None:
    """Where the wall around one section meets a plane. Beyond the last section, it is carried along the artery."""
    section, first = sections[index], max(index - NEIGHBOURS, 0)
    if abs(section.direction @ plane.normal) < STEEPEST_COSINE:
        return None
    near = sections[first : index + NEIGHBOURS + 1]
    flat = np.concatenate(in_plane(section, plane))
    if len(near) > 1 and len({(each.lumen_mm.shape, each.outer_mm.shape) for each in near}) == 1:
        crossings, crosses = _crossings(near, index - first, plane)
        flat[crosses] = crossings[crosses]
    lumen, outer = np.split(flat, [len(section.lumen_mm)])
    centre, lumen, outer = (
        plane.centre_mm + each @ plane_axes(plane.normal) for each in (centroid_mm(lumen), lumen, outer)
    )
    return replace(
        section, centre_mm=centre, normal=plane.normal, direction=plane.normal, lumen_mm=lumen, outer_mm=outer
    )


def _crossings(sections: Sequence[Section], own: int, plane: Section) -> tuple[Array, Array]:
    """[point, 2] where each point's line through the sections crosses the plane nearest to `own`, and if it does."""
    points = np.array([np.vstack([each.lumen_mm, each.outer_mm]) for each in sections]) - plane.centre_mm
    heights, flat = points @ plane.normal, points @ plane_axes(plane.normal).T
    joined = np.linalg.norm(np.diff([each.centre_mm for each in sections], axis=0), axis=1) < JOINED_MM
    crosses = joined[:, None] & (heights[:-1] * heights[1:] < 0)
    step = np.where(crosses, np.abs(np.arange(len(joined)) + 0.5 - own)[:, None], np.inf).argmin(axis=0)
    point = np.arange(points.shape[1])
    below, above = np.abs(heights[step, point, None]), np.abs(heights[step + 1, point, None])
    return (flat[step, point] * above + flat[step + 1, point] * below) / (below + above + 1e-12), crosses.any(axis=0)


def match(labelled: Run, found: Sequence[Run]) -> Iterator[Pair]:
    """A label is found by a section of its artery that lies by its plane, with its centre in the labelled lumen."""
    rivals = [run for run in found if labelled.side in (None, run.side) and labelled.external in (None, run.external)]
    places = [(run.sections, index) for run in rivals for index in range(len(run.sections))]
    centres = np.reshape([sections[index].centre_mm for sections, index in places], (-1, 3))
    astray = np.ones(len(centres), bool)
    for label in labelled.sections:
        reach_mm = np.linalg.norm(label.outer_mm - label.centre_mm, axis=1).max()
        astray &= np.linalg.norm(centres - label.centre_mm, axis=1) > reach_mm
    for label in labelled.sections:
        offsets = centres - label.centre_mm
        by_plane = np.flatnonzero(np.abs(offsets @ label.normal) <= ALONG_MM)
        hit = None
        if len(by_plane):
            sections, index = places[by_plane[np.linalg.norm(offsets[by_plane], axis=1).argmin()]]
            hit = nearest if (nearest := cut(sections, index, label)) and _is_in_lumen(nearest, label) else None
        identified = None not in (labelled.side, labelled.external)
        false = bool(astray[by_plane].any() or (len(by_plane) and not hit)) if identified else None
        yield Pair(as_drawn(label), hit, false)


def _is_in_lumen(found: Section, label: Section) -> bool:
    centre = (found.centre_mm - label.centre_mm) @ plane_axes(label.normal).T
    return bool(np.linalg.norm(centre) < SMALLEST_LUMEN_MM or points_in_poly([centre], in_plane(label, label)[0])[0])
