"""Carries the contours' errors through to what is measured from them. An interval is half the width of a 90% one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.measures import measure
from polarwall.measurement.runs import lengths_of, values_of

CORRELATED_MM = 8.0  # Each further stretch of this length errs on its own.
OF_SECTIONS = ("lumen_area_mm2", "wall_area_mm2", "mean_thickness_mm", "max_thickness_mm", "nwi", "min_diameter_mm")
POINTS = {"max_thickness_mm": 1, "min_diameter_mm": 2}  # That a measure rests on. The others rest on whole contours.
EXTREMES = {"max_thickness_mm": ("max_thickness_mm", np.argmax), "min_lumen_area_mm2": ("lumen_area_mm2", np.argmin)}


@dataclass(frozen=True)
class Intervals:
    lumen_area_interval_mm2: float
    wall_area_interval_mm2: float
    mean_thickness_interval_mm: float
    max_thickness_interval_mm: float
    nwi_interval: float
    min_diameter_interval_mm: float


@dataclass(frozen=True, eq=False)
class Exposure:
    """How a figure errs with the contours that it is measured from."""

    moves: Array  # [2]: how far it moves when every lumen, or every outer contour, errs by its interval.
    stretches: Array  # [2]: the squares of that, as far as errors that differ along the artery leave them.
    points: Array  # [2]: the same, for errors that differ round a section.
    is_extreme: bool = False

    @staticmethod
    def of_mean(sections: Sequence[Section], name: str, lengths_mm: Array | None = None) -> "Exposure":
        lengths = lengths_of(sections, lengths_mm)
        moves = lengths @ [_moves(section, name) for section in sections] / lengths.sum()
        stretches = moves**2 / (1 + (lengths.sum() - lengths.mean()) / CORRELATED_MM)
        return Exposure(moves, stretches, stretches / POINTS.get(name, np.inf))

    @staticmethod
    def of_extreme(section: Section, name: str) -> "Exposure":
        own = Exposure.of_mean([section], name)
        return Exposure(own.moves, own.stretches, own.points, is_extreme=True)

    def plus(self, times: float, other: "Exposure") -> "Exposure":
        """Of a sum of figures from two stretches of one artery. What they share can cancel."""
        stretches, points = self.stretches + times**2 * other.stretches, self.points + times**2 * other.points
        return Exposure(self.moves + times * other.moves, stretches, points)

    @property
    def terms(self) -> Array:
        """What each of the variance components is multiplied by."""
        return np.array([*self.moves**2, *self.stretches, *self.points, self.is_extreme * self.stretches.sum()])

    def interval(self, calibration: Calibration) -> float:
        return sqrt(self.terms @ [*vars(calibration.components).values()])


def _moves(section: Section, name: str) -> tuple[float, float]:
    found, scores = measure(section), section.scores
    lumen_mm, outer_mm = scores.lumen_interval_mm, scores.outer_interval_mm
    lumen_mm2, outer_mm2 = found.lumen_perimeter_mm * lumen_mm, found.outer_perimeter_mm * outer_mm
    whole_mm2 = found.lumen_area_mm2 + found.wall_area_mm2
    return {
        "lumen_area_mm2": (lumen_mm2, 0),
        "wall_area_mm2": (-lumen_mm2, outer_mm2),
        "mean_thickness_mm": (-lumen_mm, outer_mm),
        "max_thickness_mm": (-lumen_mm, outer_mm),
        "nwi": (-lumen_mm2 / whole_mm2, (1 - found.nwi) * outer_mm2 / whole_mm2),
        "min_diameter_mm": (2 * lumen_mm, 0),
    }[name]


def intervals_of(section: Section, calibration: Calibration) -> Intervals:
    return Intervals(*(mean_interval([section], name, calibration) for name in OF_SECTIONS))


def mean_interval(
    sections: Sequence[Section], name: str, calibration: Calibration, lengths_mm: Array | None = None
) -> float:
    """Of `mean_of` with the same arguments. Times the length, it is a volume's."""
    return Exposure.of_mean(sections, name, lengths_mm).interval(calibration)


def change_interval(before: Sequence[Section], after: Sequence[Section], name: str, calibration: Calibration) -> float:
    """Of the difference between two visits' means, whose errors are taken to be independent."""
    return hypot(mean_interval(before, name, calibration), mean_interval(after, name, calibration))


def extreme(sections: Sequence[Section], name: str) -> tuple[Section, float, Exposure]:
    """The section that has a run's `max_thickness_mm` or `min_lumen_area_mm2`, and that value."""
    measured, pick = EXTREMES[name]
    values = values_of(sections, measured)
    index = int(pick(values))
    return sections[index], float(values[index]), Exposure.of_extreme(sections[index], measured)
