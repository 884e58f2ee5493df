"""Carries one visit's contours into the other's image.

Two outlines of one unchanged wall differ by far more than its edges move. A carried contour keeps the error of the one
that it came from, so that error leaves the change.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from polarwall.comparison.edges import ALONG_RAY_MM, RAYS, REACH_MM, Profiles
from polarwall.comparison.registration import Motion, Straightened, register
from polarwall.core.artery import Scores, Section
from polarwall.core.geometry import Array, unit
from polarwall.measurement.calibration import NORMAL_SDS
from polarwall.outputs.straightened import Images

RIGID_MM = 36.0  # A neck bends between visits, so longer arteries are registered in stretches.
LEAST_CORRELATION = 0.5
CLEAR_OF_WALL_MM = 0.7  # Nearer either outer contour, a change would be taken for another gain.
DARK_SHARE = 0.5
MISPLACEMENT_MM = 0.03  # What slices at other levels add to the standard deviation of even the sharpest edge.
BETTER_SHARE = 0.9  # Of the mismatch. The other visit's outline is believed where it leaves less than this.


def carry(own: Sequence[Section], other: Sequence[Section], shift_mm: float, images: Images) -> dict[Section, Section]:
    """Those of `own` that the other visit shows, each as it was then, with the intervals of that change.

    `shift_mm` takes the other visit's positions to about their own.
    """
    fixed, moving = Straightened.of(own, images), Straightened.of(other, images)
    positions, others = np.array([s.position_mm for s in own]), np.array([s.position_mm + shift_mm for s in other])
    matched_mm = np.stack([np.interp(positions, others, axis) for axis in moving.centres_mm.T], axis=1)
    shared = np.flatnonzero((positions > others[0] - 1) & (positions < others[-1] + 1))
    if not len(shared):
        return {}
    carried: dict[Section, Section] = {}
    for planes in np.array_split(shared, min(int(np.ptp(positions[shared]) // RIGID_MM) + 1, len(shared))):
        motion, correlation = register(fixed, planes, moving, np.median((matched_mm - fixed.centres_mm)[planes], 0))
        if correlation > LEAST_CORRELATION:
            carried |= _carry_stretch(fixed, planes, moving, motion)
    return carried


def _carry_stretch(fixed: Straightened, planes: Array, moving: Straightened, motion: Motion) -> dict[Section, Section]:
    """Edges are followed from where they were, and for a large change from the other visit's outline too."""
    sections, centres = [fixed.sections[index] for index in planes], fixed.centres_mm[planes]
    edges = np.array([[_on_rays(each.lumen_mm, RAYS), _on_rays(each.outer_mm, RAYS)] for each in sections])
    rays = unit(edges[:, 1] - centres[:, None])
    points = edges[..., None, :] + ALONG_RAY_MM[:, None] * rays[:, None, :, None]
    flat, shape = points.reshape(len(points), -1, 3), points.shape[:-1]
    before = fixed.in_planes(planes[:, None], flat).reshape(shape)
    after, known = (each.reshape(shape) for each in moving.at(motion(flat)))
    nearest = [moving.sections[index] for index in KDTree(moving.centres_mm).query(motion(centres))[1]]
    outlined_mm = np.array([_outlined_mm(*each, motion) for each in zip(nearest, edges, rays, strict=True)])
    outside = (known[:, 1] > 0.5) & (outlined_mm[:, 1, :, None].clip(0) + CLEAR_OF_WALL_MM < ALONG_RAY_MM)
    after *= _gains(before[:, 1], after[:, 1], outside)[:, None, None, None]

    lumens, outers = edges.swapaxes(0, 1)
    walls_mm = np.linalg.norm(outers - lumens, axis=-1)
    profiles = Profiles(before, after, known[..., len(ALONG_RAY_MM) // 2], walls_mm)
    small = profiles.fit(0 * outlined_mm)
    large = profiles.fit(profiles.best_start(gaussian_filter1d(outlined_mm, 1.0, axis=0)))
    is_large = gaussian_filter1d(large.mismatch / small.mismatch, 1.0) < BETTER_SHARE
    fits = [large if each else small for each in is_large]
    seen = np.flatnonzero(profiles.known.mean(axis=(1, 2)) > 0.5)
    return {sections[at]: _moved(sections[at], fits[at].outwards_mm[at], fits[at].sd_mm[at]) for at in seen}


def _gains(before: Array, after: Array, usable: Array) -> Array:
    """[section]: the median ratio of the visits' signal [section, ray, step], but for where both are dark."""
    both = before + after
    usable = usable & (both > DARK_SHARE * both.mean(axis=(1, 2), keepdims=True))
    ratios = np.ma.masked_where(~usable, (before + 1e-9) / (after + 1e-9)).reshape(len(before), -1)
    return np.ma.median(ratios, axis=1).filled(1)


def _outlined_mm(other: Section, edges: Array, rays: Array, motion: Motion) -> Array:
    """[boundary, ray]: how far the other visit's own contours lie beyond these edges."""
    middle, moves = edges[0].mean(axis=0), []
    for edge, contour in zip(edges, (other.lumen_mm, other.outer_mm), strict=True):
        points = motion.back(contour)
        facing = (rays @ unit(points - middle).T).argmax(axis=1)
        moves.append(((points[facing] - edge) * rays).sum(axis=1))
    return np.clip(moves, -REACH_MM, REACH_MM)


def _on_rays(values: Array, count: int) -> Array:
    """[point, value] round a contour, at `count` points instead."""
    places = np.arange(count) * len(values) / count
    below = places.astype(int)
    return values[below] + (places - below)[:, None] * (np.roll(values, -1, axis=0) - values)[below]


def _moved(section: Section, outwards_mm: Array, sd_mm: Array) -> Section:
    rays = unit(section.outer_mm - section.centre_mm)
    lumen, outer = _on_rays(outwards_mm.T, len(rays)).T[..., None] * rays
    lumen_mm, outer_mm = NORMAL_SDS * np.hypot(sd_mm, MISPLACEMENT_MM)
    scores = Scores(lumen_interval_mm=lumen_mm, outer_interval_mm=outer_mm)
    return replace(section, lumen_mm=section.lumen_mm + lumen, outer_mm=section.outer_mm + outer, scores=scores)
