"""Carries the contours' 90% intervals through to what is measured from them. Each is half the interval's width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np

from polarwall.artery import Section
from polarwall.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.measures import measure
from polarwall.measurement.runs import lengths_of

CORRELATED_MM = 8.0  # Each further stretch of this length errs on its own, apart from what the whole study shares.


@dataclass(frozen=True)
class Intervals:
    lumen_area_interval_mm2: float
    wall_area_interval_mm2: float
    mean_thickness_interval_mm: float
    max_thickness_interval_mm: float
    nwi_interval: float
    min_diameter_interval_mm: float


def intervals_of(section: Section, calibration: Calibration) -> Intervals:
    return Intervals(*(calibration.section[name] * width for name, width in carried(section).items()))


def carried(section: Section) -> dict[str, float]:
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
    typical = calibration.section[name] * np.average([carried(each)[name] for each in sections], weights=lengths)
    shared = calibration.run[name] ** 2
    return float(typical * sqrt(shared + (1 - shared) / independent_stretches(lengths)))


def independent_stretches(lengths_mm: Array) -> float:
    return float(1 + (lengths_mm.sum() - lengths_mm.mean()) / CORRELATED_MM)


def change_interval(before: Sequence[Section], after: Sequence[Section], name: str, calibration: Calibration) -> float:
    """Of the difference between two visits' means, whose errors are taken to be independent."""
    return hypot(mean_interval(before, name, calibration), mean_interval(after, name, calibration))
