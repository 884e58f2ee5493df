"""The diameter that a stenosis is measured against: the best of those that a scan shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from polarwall.core.artery import Section
from polarwall.measurement.measures import likeliest_diameter_mm, measure
from polarwall.measurement.runs import lengths_of

BULB_ENDS_MM = 20.0  # Above the bifurcation, as are the next two.
BULB_NARROWS_MM = 10.0
REFERENCE_ENDS_MM = 70.0
SHORTEST_REFERENCE_MM = 4.0
REFERENCE_WALL_MM = 2.5  # Plaque thicker than this may narrow the lumen, which is then no reference.
COLLAPSED_MM = 3.0
COLLAPSED_SHARE = 0.4  # Of the common carotid's diameter.
# Nine times in ten, the artery beyond the bulb is within these shares of the upper bulb's diameter, in simulated necks.
BEYOND_OVER_UPPER_BULB = (0.65, 1.15)
BEYOND_OVER_TIME_OF_FLIGHT = (0.95, 1.15)  # The same, of its diameter on a time of flight.


class ReferenceKind(StrEnum):
    """From the best to the worst."""

    READER = "stretch that a reader chose"
    TIME_OF_FLIGHT = "time of flight beyond the bulb"
    BEYOND_BULB = "internal carotid beyond the bulb"
    UPPER_BULB = "highest stretch of internal carotid in view"
    NARROWEST_NORMAL = "narrowest normal internal carotid"


@dataclass(frozen=True, eq=False)
class Reference:
    kind: ReferenceKind
    diameter_mm: float
    sections: Sequence[Section] = ()  # That it was measured on.
    shares: tuple[float, float] = (1.0, 1.0)  # The range of the diameter beyond the bulb, over this one.


def best_reference(
    sections: Sequence[Section], ends_with_scan: bool, time_of_flight_mm: float | None = None
) -> Reference:
    """`sections` are those that count, of a common and an internal carotid in order.

    An artery that ends before the scan does may end in a stenosis, so its last stretch is no reference.
    """
    if chosen := [each for each in sections if each.is_reference]:
        return Reference(ReferenceKind.READER, _median_diameter_mm(chosen), chosen)
    if time_of_flight_mm:
        return Reference(ReferenceKind.TIME_OF_FLIGHT, time_of_flight_mm, shares=BEYOND_OVER_TIME_OF_FLIGHT)
    beyond = [each for each in sections if BULB_ENDS_MM <= each.position_mm <= REFERENCE_ENDS_MM and _is_clear(each)]
    if lengths_of(beyond).sum() >= SHORTEST_REFERENCE_MM:
        return Reference(ReferenceKind.BEYOND_BULB, _median_diameter_mm(beyond), beyond)
    least_mm, highest = narrowest_normal_mm(sections), _highest_stretch(sections)
    usable = ends_with_scan and highest[-1].position_mm >= BULB_NARROWS_MM and all(map(_is_clear, highest))
    if usable and (diameter_mm := _median_diameter_mm(highest)) >= least_mm:
        return Reference(ReferenceKind.UPPER_BULB, diameter_mm, highest, BEYOND_OVER_UPPER_BULB)
    return Reference(ReferenceKind.NARROWEST_NORMAL, least_mm)


def narrowest_normal_mm(sections: Sequence[Section]) -> float:
    """An internal carotid that is narrower than this beyond the bulb has collapsed."""
    common = [section for section in sections if section.position_mm < 0]
    return max(COLLAPSED_MM, COLLAPSED_SHARE * _median_diameter_mm(common) if common else 0)


def _highest_stretch(sections: Sequence[Section]) -> Sequence[Section]:
    count = int(np.searchsorted(lengths_of(sections)[::-1].cumsum(), SHORTEST_REFERENCE_MM)) + 1
    return sections[-count:]


def _is_clear(section: Section) -> bool:
    return measure(section).max_thickness_mm <= REFERENCE_WALL_MM


def _median_diameter_mm(sections: Sequence[Section]) -> float:
    return float(np.median([likeliest_diameter_mm(section) for section in sections]))
