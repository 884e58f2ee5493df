"""One artery at two visits: the change over any stretch that both cover, and its interval."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot

import numpy as np

from polarwall.comparison.cells import CELL_MM, MIDDLES_MM, Cells
from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.intervals import change_interval
from polarwall.measurement.runs import mean_of

VISITS = ("baseline", "follow-up")
THICKNESS = "mean_thickness_mm"
ALIGNED_WITHIN_MM = 1.0  # The 90% interval of the alignment.

# A contour errs in much the same way at both visits, which cancels in a change. How much is left depends on how alike
# the two scans are, and how well the lumen repeats shows that. benchmarks/rescans.py checks these.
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

    @cached_property
    def common(self) -> Array:
        """The indices of the cells that both visits cover."""
        return np.flatnonzero(self.before.covered & self.after.covered)

    def change(self, cells: Array, name: str) -> Change:
        """Of the mean of a measure over some of the common cells."""
        (first, first_mm), (second, second_mm) = self.before.run(cells), self.after.run(cells)
        before, after = mean_of(first, name, first_mm), mean_of(second, name, second_mm)
        contours = self._share * change_interval(first, second, name, self.calibration)
        return Change(before, after, after - before, hypot(contours, ALIGNED_WITHIN_MM * self._slope(cells, name)))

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
