"""One artery at two visits: the change over any stretch that both cover, and its interval."""

from dataclasses import dataclass, field
from functools import cached_property
from math import hypot

import numpy as np

from polarwall.comparison.cells import CELL_MM, MIDDLES_MM, Cells
from polarwall.core.artery import Section, Side, Verdict
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import Calibration, VarianceComponents
from polarwall.measurement.intervals import change_interval, mean_interval
from polarwall.measurement.runs import mean_of, values_of

VISITS = ("baseline", "follow-up")
THICKNESS = "mean_thickness_mm"
ALIGNED_WITHIN_MM = 1.0  # The 90% interval of the alignment.

# The errors of carried contours, in units of their own intervals. benchmarks/rescans.py checks this and what follows.
CARRIED_ERRORS = Calibration(
    components=VarianceComponents(lumen_artery=0.07, outer_artery=0.05, lumen_stretch=0.28, outer_stretch=0.2)
)

# Where only outlines are compared, each errs in much the same way at both visits. How much is left in a change depends
# on how alike the two scans are, and how well the lumen repeats shows that.
LEAST_SHARE = 0.33
INTERVAL_PER_SCATTER = 0.6
FEWEST_CELLS = 4  # With fewer, the scatter is unknown, and nothing is taken to cancel.


@dataclass(frozen=True)
class Change:
    baseline: float
    follow_up: float
    change: float
    interval: float  # Half the width of the change's 90% interval.

    def times(self, factor: float) -> "Change":
        return Change(*(factor * value for value in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Pair:
    side: Side
    external: bool  # If not, it is the common carotid and the internal.
    before: Cells
    after: Cells
    shift_mm: float  # Added to the follow-up's positions.
    calibration: Calibration
    # Sections of either visit, as they were at the other.
    carried: dict[Section, Section] = field(default_factory=dict)

    @cached_property
    def common(self) -> Array:
        """The indices of the cells that both visits cover."""
        return np.flatnonzero(self.before.covered & self.after.covered)

    @cached_property
    def by_image(self) -> Array:
        """[cell]: whether its change is measured in the images. A reader's contours are taken as they are."""
        visits = self.before, self.after
        edited = sum(visit.shares @ [each.verdict == Verdict.EDITED for each in visit.sections] for visit in visits)
        return np.logical_and(self._carried_shares.any(axis=1), edited == 0)

    def change(self, cells: Array, name: str) -> Change:
        """Of the mean of a measure over some of the common cells."""
        first, first_mm = self.before.run(cells)
        before = mean_of(first, name, first_mm)
        if name == "nwi":
            wall, lumen = (self.follow_up(area)[cells].sum() for area in ("wall_area_mm2", "lumen_area_mm2"))
            after = float(wall / (wall + lumen))
        else:
            after = float(self.follow_up(name)[cells].mean())
        parts = (
            (cells[self.by_image[cells]], self._image_interval),
            (cells[~self.by_image[cells]], self._outline_interval),
        )
        interval = hypot(*(len(part) / len(cells) * of(part, name) for part, of in parts if len(part)))
        return Change(before, after, after - before, interval)

    def follow_up(self, name: str) -> Array:
        """[cell]: the baseline's measure plus its change."""
        if name not in self._follow_ups:
            changes = [
                values_of([self.carried.get(each, each) for each in sections], name) - values_of(sections, name)
                for sections in (self.before.sections, self.after.sections)
            ]
            by_image = self.before.profile(name) + self._carried_shares @ np.append(changes[0], -changes[1])
            self._follow_ups[name] = np.where(self.by_image, by_image, self.after.profile(name))
        return self._follow_ups[name]

    @cached_property
    def _follow_ups(self) -> dict[str, Array]:
        return {}

    @cached_property
    def _carried_shares(self) -> Array:
        """[cell, section of either visit]: as `Cells.shares`, of those that were carried, by inverse variance."""
        carried = map(self.carried.get, (*self.before.sections, *self.after.sections))
        variances = [
            each.scores.lumen_interval_mm**2 + each.scores.outer_interval_mm**2 if each else np.inf for each in carried
        ]
        shares = np.hstack([self.before.shares, self.after.shares]) / variances
        return shares / shares.sum(axis=1, keepdims=True).clip(1e-9)

    def _image_interval(self, cells: Array, name: str) -> float:
        sections = [self.carried.get(each, each) for each in (*self.before.sections, *self.after.sections)]
        weights = self._carried_shares[cells].sum(axis=0)
        used = np.flatnonzero(weights)
        lengths_mm = weights[used] * CELL_MM * len(cells) / weights.sum()
        return mean_interval([sections[index] for index in used], name, CARRIED_ERRORS, lengths_mm)

    def _outline_interval(self, cells: Array, name: str) -> float:
        (first, _), (second, _) = self.before.run(cells), self.after.run(cells)
        contours = self._share * change_interval(first, second, name, self.calibration)
        return hypot(contours, ALIGNED_WITHIN_MM * self._slope(cells, name))

    def marked_length_mm(self, cells: Array) -> float:
        """At the visit that has more of it."""
        runs = (visit.run(cells) for visit in (self.before, self.after))
        return max(float(lengths_mm @ [each.needs_review for each in sections]) for sections, lengths_mm in runs)

    @cached_property
    def _share(self) -> float:
        """How much of the two visits' own intervals is left in a change."""
        if len(self.common) < FEWEST_CELLS:
            return 1.0
        widening_mm = (self.after.diameters_mm() - self.before.diameters_mm())[self.common]
        scatter_mm = np.median(np.abs(widening_mm - np.median(widening_mm)))  # A real change hardly moves this.
        (first, _), (second, _) = self.before.run(self.common), self.after.run(self.common)
        own_mm = change_interval(first, second, THICKNESS, self.calibration)
        return hypot(LEAST_SHARE, INTERVAL_PER_SCATTER * scatter_mm / own_mm) if own_mm else 1.0

    def _slope(self, cells: Array, name: str) -> float:
        """How fast the mean over these cells changes with each mm by which they slide along the artery."""
        first, last = ((self.before.profile(name) + self.after.profile(name)) / 2)[cells[[0, -1]]]
        return float(abs(last - first) / max(np.ptp(MIDDLES_MM[cells]), CELL_MM))
