"""Carries the contours' 90% intervals through to what is measured from them. Each is half the interval's width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import OF_SECTIONS, Calibration
from polarwall.measurement.measures import measure
from polarwall.measurement.runs import lengths_of, values_of

CORRELATED_MM = 8.0  # Each further stretch of this length errs on its own, apart from what the whole study shares.
EXTREMES = {"max_thickness_mm": ("max_thickness_mm", np.argmax), "min_lumen_area_mm2": ("lumen_area_mm2", np.argmin)}


@dataclass(frozen=True)
class Intervals:
    lumen_area_interval_mm2: float
    wall_area_interval_mm2: float
    mean_thickness_interval_mm: float
    max_thickness_interval_mm: float
    nwi_interval: float
    min_diameter_interval_mm: float


def intervals_of(section: Section, calibration: Calibration) -> Intervals:
    return Intervals(*(section_interval(section, name, calibration) for name in OF_SECTIONS))


def section_interval(section: Section, name: str, calibration: Calibration) -> float:
    return calibration.section[name] * _carried(section)[name]


def _carried(section: Section) -> dict[str, float]:
    """What each measure's interval would be if each contour erred as a whole, and the two independently."""
    found, lumen_mm, outer_mm = measure(section), section.lumen_interval_mm, section.outer_interval_mm
    lumen_mm2, outer_mm2 = found.lumen_perimeter_mm * lumen_mm, found.outer_perimeter_mm * outer_mm
    return {
        "lumen_area_mm2": lumen_mm2,
        "wall_area_mm2": hypot(lumen_mm2, outer_mm2),
        "mean_thickness_mm": hypot(lumen_mm, outer_mm),
        "max_thickness_mm": hypot(lumen_mm, outer_mm),
        "nwi": hypot(lumen_mm2, (1 - found.nwi) * outer_mm2) / (found.lumen_area_mm2 + found.wall_area_mm2),
        "min_diameter_mm": 2 * lumen_mm,
    }


def mean_interval(
    sections: Sequence[Section], name: str, calibration: Calibration, lengths_mm: Array | None = None
) -> float:
    """Of `mean_of` with the same arguments. Times the length, it is a volume's. One section gives its own interval."""
    lengths = lengths_of(sections, lengths_mm)
    typical = np.average([section_interval(each, name, calibration) for each in sections], weights=lengths)
    shared = calibration.run[name] ** 2
    return float(typical * sqrt(shared + (1 - shared) / independent_stretches(lengths)))


def independent_stretches(lengths_mm: Array) -> float:
    return float(1 + (lengths_mm.sum() - lengths_mm.mean()) / CORRELATED_MM)


def change_interval(before: Sequence[Section], after: Sequence[Section], name: str, calibration: Calibration) -> float:
    """Of the difference between two visits' means, whose errors are taken to be independent."""
    return hypot(mean_interval(before, name, calibration), mean_interval(after, name, calibration))


def extreme_interval(sections: Sequence[Section], name: str, calibration: Calibration) -> tuple[Section, float, float]:
    """The section that has a run's `max_thickness_mm` or `min_lumen_area_mm2`, that value, and its interval."""
    measured, pick = EXTREMES[name]
    values = values_of(sections, measured)
    index = int(pick(values))
    interval = calibration.extreme[name] * section_interval(sections[index], measured, calibration)
    return sections[index], float(values[index]), interval
