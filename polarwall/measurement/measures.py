"""What is measured on one section. docs/measurements.md defines each term."""

from dataclasses import dataclass
from math import pi, sqrt
from weakref import WeakKeyDictionary

from polarwall.core.artery import Section, Verdict
from polarwall.core.geometry import Array, plane_axes
from polarwall.measurement.contours import area_mm2, distances_mm, least_width_mm, point_lengths_mm


@dataclass(frozen=True)
class Measures:
    lumen_area_mm2: float
    wall_area_mm2: float
    mean_thickness_mm: float
    max_thickness_mm: float
    nwi: float
    eccentricity: float
    min_diameter_mm: float  # Of the lumen.
    lumen_perimeter_mm: float
    outer_perimeter_mm: float


def flattened(section: Section) -> tuple[Array, Array]:
    """The lumen and outer contours [point, 2] about the centre, as seen along the artery."""
    axes = plane_axes(section.direction).T
    return (section.lumen_mm - section.centre_mm) @ axes, (section.outer_mm - section.centre_mm) @ axes


def thickness_mm(section: Section) -> Array:
    """[point]: from each point of the lumen contour to the closest point of the outer one."""
    return distances_mm(*flattened(section))


_measured: WeakKeyDictionary[Section, Measures] = WeakKeyDictionary()  # Every output asks for the same sections.


def measure(section: Section) -> Measures:
    if section not in _measured:
        _measured[section] = _measure(section)
    return _measured[section]


def _measure(section: Section) -> Measures:
    lumen, outer = flattened(section)
    lumen_area, outer_area = float(area_mm2(lumen)), float(area_mm2(outer))
    thickness, lengths = distances_mm(lumen, outer), point_lengths_mm(lumen)
    thickest = float(thickness.max())
    return Measures(
        lumen_area_mm2=lumen_area,
        wall_area_mm2=outer_area - lumen_area,
        mean_thickness_mm=float(thickness @ lengths / lengths.sum()),
        max_thickness_mm=thickest,
        nwi=1 - lumen_area / outer_area,
        eccentricity=1 - float(thickness.min()) / thickest if thickest else 0.0,
        min_diameter_mm=float(least_width_mm(lumen)),
        lumen_perimeter_mm=float(lengths.sum()),
        outer_perimeter_mm=float(point_lengths_mm(outer).sum()),
    )


def likeliest_diameter_mm(section: Section) -> float:
    """The lumen's minimum diameter, less the bias of a minimum. A reader's own contour stands.

    Error makes a round lumen look oval, and so narrower. The part of its flatness that error explains is taken out.
    """
    measures = measure(section)
    round_mm = 2 * sqrt(measures.lumen_area_mm2 / pi)
    error_mm = 0 if section.verdict == Verdict.EDITED else 2 * section.scores.lumen_sd_mm
    flatness_mm = max(round_mm - measures.min_diameter_mm, 0)
    return measures.min_diameter_mm + flatness_mm - sqrt(max(flatness_mm**2 - error_mm**2, 0))
