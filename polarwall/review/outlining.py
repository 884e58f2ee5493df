"""The edits that ask the polar network for new contours."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from polarwall.analysis import Analysis
from polarwall.core.artery import Name, Side, State, Verdict
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.measurement.coverage import counted
from polarwall.review.edits import Key, Outcome, exchange, look_up
from polarwall.review.outliner import Outliner
from polarwall.review.positions import sections_of
from polarwall.review.rules import on_one_stretch
from polarwall.review.splicing import parts_of, spliced
from polarwall.segmentation.planes import SECTIONS_APART_MM

CLICK_REACH_MM = 8.0  # A centre further along the artery than this from any click is marked as interpolated.


@dataclass(frozen=True, eq=False)
class MoveCentre:
    """The section keeps its plane, its tilt and its place along the artery."""

    section: Key
    centre_mm: Array

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        artery, old = look_up(analysis.arteries, self.section)
        outliner.check_inside(self.centre_mm[None])
        centre = self.centre_mm - old.normal * ((self.centre_mm - old.centre_mm) @ old.normal)
        points = centre + np.outer([-1, 0, 1], old.direction * old.length_mm)
        _, found, _ = outliner.at_points(Centreline(artery.side, points, (artery.name,) * 3, np.ones(3)))
        kept = {name: getattr(old, name) for name in ("position_mm", "length_mm", "direction")}
        return exchange(analysis.arteries, {old: replace(found, **kept, verdict=Verdict.EDITED)}, "moved a centre")


@dataclass(frozen=True, eq=False)
class AddArtery:
    """Outlines it from the lowest click to the highest."""

    side: Side
    name: Name
    centres_mm: Array  # [click, 3], in any order.
    discard: bool = False  # Whether the reader has agreed to lose corrected contours.

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        outliner.check_inside(self.centres_mm)
        new = outliner.along(self._line(outliner.scan))
        return spliced(analysis.arteries, self.side, self.name, new, outliner.scan, self.discard)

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
        states = tuple(State.GIVEN if near else State.BRIDGED for near in seen)
        return Centreline(self.side, points, (self.name,) * len(points), np.ones(len(points)), states=states)


@dataclass(frozen=True, eq=False)
class RepairTrack:
    """Follows the clicked lumen both ways, until it meets the artery's own sections again or is lost."""

    side: Side
    name: Name
    centre_mm: Array
    discard: bool = False

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        outliner.check_inside(self.centre_mm[None])
        followed = outliner.along(outliner.follow(self.centre_mm, self.side, self.name))
        clicked = int(np.argmin([np.linalg.norm(each.centre_mm - self.centre_mm) for each in followed]))
        own = counted(sections_of(parts_of(analysis.arteries, self.side, self.name)))
        met = np.flatnonzero(on_one_stretch(followed, own).any(axis=1))
        if clicked in met:
            raise InputError("The artery already runs through this lumen. Click in a slice where it has left it.")
        start, stop = met[met < clicked].max(initial=-1) + 1, met[met > clicked].min(initial=len(followed))
        outcome = spliced(analysis.arteries, self.side, self.name, followed[start:stop], outliner.scan, self.discard)
        return replace(outcome, action="repaired a track")
