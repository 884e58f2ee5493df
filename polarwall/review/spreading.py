"""Carries a reader's correction along the artery, as far as the neighbouring sections share the error.

The corrected section shows what the image looks like across the true boundary. Each neighbour takes the share of the
correction that makes its own boundary look most alike. The shares are chosen together, so that they change smoothly,
and fade out where the image says nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from polarwall.core.artery import Section, Verdict
from polarwall.core.geometry import Array, axes_along, ray_directions
from polarwall.core.scan import Scan
from polarwall.review.contours import with_contours

FURTHEST_MM = 15.0
LONGEST_STEP = 2.0  # Of their lengths. Sections further apart have a gap between them, which ends the spread.
RAYS = 64
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
SHARES = np.linspace(0, 1.5, 16)  # Of the correction. The error may grow beyond the section that the reader chose.
PROFILE_MM = np.linspace(-1.2, 1.2, 7)  # Where the image is read, across the boundary.
LEAST_MOVE_MM = 0.05
IMAGE_WEIGHT = 3.0  # For each mm of artery.
UNLIKE = 0.75  # Of the variance across the corrected boundary. With a greater mismatch, the image says nothing.
STIFFNESS_MM = 6.0  # On the squared slope of the shares.
FADE_MM = 3.0  # With no help from the image, a correction falls to about a third over this length.
THINNEST_MM = 0.2
SMALLEST_RADIUS_MM = 0.3


@dataclass(frozen=True, eq=False)
class _Polar:
    """A section's plane, in which angles agree with those of the corrected section."""

    centre_mm: Array
    axes: Array  # [2, 3]

    def angles_and_radii(self, contour_mm: Array) -> tuple[Array, Array]:
        points = (contour_mm - self.centre_mm) @ self.axes.T @ [1, 1j]
        return np.angle(points), np.abs(points)

    def radii_mm(self, contour_mm: Array) -> Array:
        """[ray], at ANGLES."""
        return np.interp(ANGLES, *self.angles_and_radii(contour_mm), period=2 * np.pi)

    def moved(self, contour_mm: Array, moves_mm: Array) -> Array:
        """Outwards by `moves_mm` [ray]."""
        angles, radii_mm = self.angles_and_radii(contour_mm)
        stretch = np.interp(angles, ANGLES, moves_mm, period=2 * np.pi) / radii_mm
        return contour_mm + stretch[:, None] * (contour_mm - self.centre_mm)

    def profiles(self, scan: Scan, rays: Array, radii_mm: Array) -> Array:
        """[..., ray, sample]: the image across a boundary that lies at `radii_mm` [..., ray] on the chosen `rays`."""
        directions = ray_directions(RAYS)[rays] @ self.axes
        points_mm = self.centre_mm + (radii_mm[..., None] + PROFILE_MM)[..., None] * directions[:, None]
        indices = np.moveaxis(scan.grid.to_index(points_mm), -1, 0)
        return np.nan_to_num(map_coordinates(scan.voxels, indices, float, order=1, mode="nearest"))


def spread(old: Section, new: Section, onward: Sequence[Section], scan: Scan) -> dict[Section, Section]:
    """What becomes of the sections `onward` from `old`, nearest first, now that a reader has redrawn it as `new`.

    It stops short of any section with a verdict. Those that follow get none, since the reader has not seen them.
    """
    line, steps_mm = _within_reach(old, onward)
    if len(line) == 1:
        return {}
    all_axes = axes_along(np.array([section.normal for section in line]))
    planes = [_Polar(section.centre_mm, axes) for section, axes in zip(line, all_axes, strict=True)]
    radii_mm = np.array([[p.radii_mm(s.lumen_mm), p.radii_mm(s.outer_mm)] for p, s in zip(planes, line, strict=True)])
    correction_mm = np.array([planes[0].radii_mm(new.lumen_mm), planes[0].radii_mm(new.outer_mm)]) - radii_mm[0]
    shares = np.array([_shares(planes, radii_mm[:, each], correction_mm[each], steps_mm, scan) for each in (0, 1)])

    changes = {}
    for index, (section, plane) in enumerate(zip(line[1:], planes[1:], strict=True), 1):
        moves_mm = _keeping_apart(radii_mm[index], shares[:, index, None] * correction_mm)
        if np.abs(moves_mm).max() < LEAST_MOVE_MM:
            break
        lumen_mm, outer_mm = plane.moved(section.lumen_mm, moves_mm[0]), plane.moved(section.outer_mm, moves_mm[1])
        if not (follower := with_contours(section, lumen_mm, outer_mm)):
            break
        changes[section] = follower
    return changes


def _within_reach(start: Section, onward: Sequence[Section]) -> tuple[list[Section], Array]:
    """`start` and the sections that may follow it, and the distance from each to the next."""
    line = [start]
    steps_mm: list[float] = []
    for section in onward:
        last = line[-1]
        step_mm = (last.length_mm + section.length_mm) / 2
        is_joined = abs((section.centre_mm - last.centre_mm) @ last.normal) < LONGEST_STEP * step_mm
        if section.verdict != Verdict.UNREVIEWED or not is_joined or sum(steps_mm) + step_mm > FURTHEST_MM:
            break
        line.append(section)
        steps_mm.append(step_mm)
    return line, np.array(steps_mm)


def _shares(planes: list[_Polar], radii_mm: Array, correction_mm: Array, steps_mm: Array, scan: Scan) -> Array:
    """[section]: how much of one boundary's `correction_mm` [ray] each takes. `radii_mm` is [section, ray]."""
    sizes_mm = np.abs(correction_mm)
    if sizes_mm.max() < LEAST_MOVE_MM:
        return np.zeros(len(planes))
    rays = np.flatnonzero(sizes_mm > sizes_mm.max() / 2)[::2]
    radii_mm, correction_mm = radii_mm[:, rays], correction_mm[rays]
    template = planes[0].profiles(scan, rays, radii_mm[0] + correction_mm)
    variance = template.var() + np.finfo(np.float32).tiny
    costs = []
    for plane, own_mm in zip(planes[1:], radii_mm[1:], strict=True):
        profiles = plane.profiles(scan, rays, own_mm + SHARES[:, None] * correction_mm)
        mismatch = np.square(profiles - template).mean(axis=(1, 2)) / variance
        costs.append(IMAGE_WEIGHT * np.minimum(mismatch / UNLIKE, 1) + STIFFNESS_MM * (SHARES / FADE_MM) ** 2)
    own_changes = np.diff(radii_mm @ correction_mm) / (correction_mm @ correction_mm)
    return _cheapest_path(np.array(costs) * steps_mm[:, None], own_changes, steps_mm)


def _cheapest_path(costs: Array, own_changes: Array, steps_mm: Array) -> Array:
    """Viterbi's path through `costs` [section, share], from a share of 1 to one of 0 just beyond the last section.

    A change of share is free as far as it undoes the old contours' `own_changes`, as where an error ends abruptly.
    """
    total, last_shares, best_before = np.zeros(1), np.ones(1), []
    for cost, own_change, step_mm in zip(costs, own_changes, steps_mm, strict=True):
        change = SHARES[:, None] - last_shares
        unexplained = change - change.clip(min(0, -own_change), max(0, -own_change))
        reaching = total + STIFFNESS_MM * unexplained**2 / step_mm
        best_before.append(reaching.argmin(axis=1))
        total, last_shares = reaching.min(axis=1) + cost, SHARES
    path = [int((total + STIFFNESS_MM * SHARES**2 / steps_mm[-1]).argmin())]
    for choices in best_before[:0:-1]:
        path.append(choices[path[-1]])
    return np.append(1, SHARES[path[::-1]])


def _keeping_apart(radii_mm: Array, moves_mm: Array) -> Array:
    """The moves [boundary, ray], changed so that the lumen stays open and the wall gets no thinner than it may be."""
    lumen_mm, outer_mm = radii_mm + moves_mm
    lumen_mm = lumen_mm.clip(min=radii_mm[0].clip(max=SMALLEST_RADIUS_MM))
    outer_mm = outer_mm.clip(min=lumen_mm + (radii_mm[1] - radii_mm[0]).clip(max=THINNEST_MM))
    return np.array([lumen_mm, outer_mm]) - radii_mm
