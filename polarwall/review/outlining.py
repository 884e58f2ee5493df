"""The edits that ask the polar network for new contours."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from polarwall.core.artery import Artery, Name, Section, Side, Verdict
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.review.edits import Arteries, Key, Outcome, exchange, look_up
from polarwall.review.positions import check_sides, in_a_row, placed
from polarwall.segmentation.planes import SECTIONS_APART_MM, evenly_spaced
from polarwall.segmentation.sections import outline
from polarwall.settings import Settings

CLICK_REACH_MM = 8.0  # A centre further along the artery than this from any click is marked as interpolated.


@dataclass(frozen=True, eq=False)
class Outliner:
    scan: Scan  # As `pipeline.prepare` gives it.
    networks: Networks
    settings: Settings

    def sections(self, line: Centreline) -> list[Section]:
        arteries = outline(line, self.scan, self.networks, self.settings)
        return [section for artery in arteries for section in artery.sections]

    def check_inside(self, points_mm: Array) -> None:
        if points_mm.ndim != 2 or points_mm.shape[1] != 3 or not self.scan.grid.contains(points_mm).all():
            raise InputError("Each centre must be a point inside the scan.")


@dataclass(frozen=True, eq=False)
class MoveCentre:
    """The section keeps its plane, its tilt and its place along the artery."""

    section: Key
    centre_mm: Array

    def apply(self, arteries: Arteries, outliner: Outliner) -> Outcome:
        artery, old = look_up(arteries, self.section)
        outliner.check_inside(self.centre_mm[None])
        centre = self.centre_mm - old.normal * ((self.centre_mm - old.centre_mm) @ old.normal)
        points = centre + np.outer([-1, 0, 1], old.direction * old.length_mm)
        _, found, _ = outliner.sections(Centreline(artery.side, points, (artery.name,) * 3, np.ones(3)))
        kept = {name: getattr(old, name) for name in ("position_mm", "length_mm", "direction")}
        return exchange(arteries, {old: replace(found, **kept, verdict=Verdict.EDITED)}, "moved a centre")


@dataclass(frozen=True, eq=False)
class AddArtery:
    """Outlines it from the lowest click to the highest. An artery that has this name keeps its sections beyond them."""

    side: Side
    name: Name
    centres_mm: Array  # [click, 3], in any order.

    def apply(self, arteries: Arteries, outliner: Outliner) -> Outcome:
        outliner.check_inside(self.centres_mm)
        scan = outliner.scan
        new = outliner.sections(evenly_spaced(self._line(scan), scan, outliner.settings.plane))
        others = tuple(each for each in arteries if (each.side, each.name) != (self.side, self.name))
        old = [section for each in arteries if each not in others for section in each.sections]
        below, above = _beyond(old, new, scan)
        sections, from_bifurcation = placed(self.side, in_a_row([below, new, above]), arteries)
        added = (*others, Artery(self.side, self.name, sections, from_bifurcation))
        check_sides(added)
        return Outcome(added, "added", sections[len(below) : len(below) + len(new)])

    def _line(self, scan: Scan) -> Centreline:
        """A point in each slice of a stack, and about 1 mm apart in a 3D scan."""
        axis = scan.slice_axis or 0
        slice_mm, indices = scan.grid.spacing_mm[axis], scan.grid.to_index(self.centres_mm)
        levels, first = np.unique(indices[:, axis].round(), return_index=True)
        stride = 1 if scan.slice_axis is not None else SECTIONS_APART_MM / slice_mm
        wanted = np.linspace(levels[0], levels[-1], int(np.ceil(np.ptp(levels) / stride)) + 1)
        points = (
            PchipInterpolator(levels, self.centres_mm[first])(wanted) if len(levels) > 1 else self.centres_mm[first]
        )
        seen = np.abs(wanted[:, None] - levels).min(axis=1) * slice_mm <= CLICK_REACH_MM
        return Centreline(self.side, points, (self.name,) * len(points), seen.astype(float))


def _beyond(old: list[Section], new: list[Section], scan: Scan) -> tuple[list[Section], list[Section]]:
    """The old sections before the artery first reaches the level of the new ones, and after it last leaves it."""
    up = scan.grid.axes[scan.slice_axis or 0]
    low = (new[0].centre_mm - new[0].direction * new[0].length_mm / 2) @ up
    high = (new[-1].centre_mm + new[-1].direction * new[-1].length_mm / 2) @ up
    heights = np.array([section.centre_mm @ up for section in old])
    below, above = np.cumprod(heights < low).sum(), np.cumprod(heights[::-1] > high).sum()
    return old[:below], old[len(old) - above :]
