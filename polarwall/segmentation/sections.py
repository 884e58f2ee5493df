"""From a centreline to its arteries: contours in the patient, and their positions along it."""

from itertools import groupby

import numpy as np

from polarwall.core.artery import Artery, Section, State
from polarwall.core.centreline import Centreline
from polarwall.core.geometry import Array, arc_length_mm, ray_directions
from polarwall.core.scan import Scan
from polarwall.measurement.contours import centroid_mm
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import RAYS
from polarwall.segmentation.confidence import SectionEvidence, flag_sections
from polarwall.segmentation.patches import patches_along
from polarwall.segmentation.planes import SECTIONS_APART_MM, Planes, planes_along, tangents_along
from polarwall.segmentation.rays import Rays, cast_rays
from polarwall.segmentation.smoothing import smooth_along
from polarwall.settings import Plane, Settings

LONGEST_SECTION_MM = 3.0  # In a 3D scan. Between centres further apart, the artery is not covered.


def outline(line: Centreline, scan: Scan, networks: Networks, settings: Settings) -> list[Artery]:
    """One section for each point of the line. `scan` is upright."""
    planes = planes_along(line.points_mm, scan, settings.plane)
    patches = patches_along(scan, planes, sampler=networks.sampler)
    in_stack = scan.slice_axis is not None
    in_turns = not in_stack and State.GIVEN not in line.states and len(networks.rotations) == 2
    rays = cast_rays(patches, networks, in_turns)
    centres, contours = _in_patient(rays, planes, smooth=not in_stack)

    path = centres if in_stack else planes.centres_mm
    directions = tangents_along(centres, scan) if in_stack and settings.plane == Plane.NORMAL else planes.normals
    positions, lengths = _positions_mm(path, line.apex_mm, scan), _lengths_mm(path, planes.normals, directions, scan)
    sections = [
        Section(
            position_mm=float(positions[index]),
            length_mm=float(lengths[index]),
            centre_mm=centres[index],
            normal=planes.normals[index],
            direction=directions[index],
            lumen_mm=contours[index, 0],
            outer_mm=contours[index, 1],
            state=line.states[index],
        )
        for index in range(len(centres))
    ]
    sections = flag_sections(sections, SectionEvidence(patches, rays, line), scan, networks, settings)
    forks = line.apex_mm is not None
    runs = groupby(zip(line.names, sections, strict=True), key=lambda pair: pair[0])
    return [Artery(line.side, name, tuple(each for _, each in run), forks, line.start, line.end) for name, run in runs]


def _in_patient(rays: Rays, planes: Planes, smooth: bool) -> tuple[Array, Array]:
    """The middle of each lumen [section, 3], and the contours [section, boundary, ray, 3]."""
    flat = rays.origins_mm[:, None, None] + rays.radii_mm[..., None] * ray_directions(RAYS)
    if smooth:
        flat = smooth_along(flat, rays.sd_mm, arc_length_mm(planes.centres_mm))
    middles = planes.centres_mm + np.einsum("si,six->sx", centroid_mm(flat[:, 0]), planes.axes)
    return middles, planes.centres_mm[:, None, None] + flat @ planes.axes[:, None]


def _positions_mm(path: Array, apex_mm: Array | None, scan: Scan) -> Array:
    """Arc length from where the path is level with the apex. That may lie beyond either end."""
    along = arc_length_mm(path)
    if apex_mm is None:
        return along
    heights = np.maximum.accumulate((path - apex_mm) @ scan.grid.axes[0])
    return along - np.interp(0, heights, along) + np.clip(0, heights[0], heights[-1])


def _lengths_mm(path: Array, normals: Array, directions: Array, scan: Scan) -> Array:
    if scan.slice_axis is not None:
        slices = scan.grid.to_index(path)[:, scan.slice_axis].round().astype(int)
        sharing = np.bincount(slices)[slices]  # Given centres may lie closer together than the slices.
        return scan.grid.spacing_mm[scan.slice_axis] / sharing / np.abs((normals * directions).sum(axis=1))
    if len(path) == 1:
        return np.array([SECTIONS_APART_MM])
    return np.abs((np.gradient(path, axis=0) * normals).sum(axis=1)).clip(1e-3, LONGEST_SECTION_MM)
