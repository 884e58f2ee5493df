"""What is measured on a section and summed along an artery. docs/measurements.md defines each term."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from polarwall.artery import Artery, Section
from polarwall.geometry import plane_axes
from polarwall.measurement.contours import area_mm2, distances_mm, point_shares


@dataclass(frozen=True)
class Measures:
    lumen_area_mm2: float
    wall_area_mm2: float
    mean_thickness_mm: float
    max_thickness_mm: float
    nwi: float


@dataclass(frozen=True)
class Summary:
    """The wall's entries are None where the scan is too coarse to measure it."""

    length_mm: float
    marked_length_mm: float
    lumen_volume_mm3: float
    min_lumen_area_mm2: float
    uncertainty: float
    wall_volume_mm3: float | None = None
    mean_thickness_mm: float | None = None
    max_thickness_mm: float | None = None
    nwi: float | None = None
    thickness_sd_mm: float | None = None


@lru_cache(maxsize=4096)  # Every output asks for the same sections.
def measure(section: Section) -> Measures:
    axes = plane_axes(section.direction)
    lumen, outer = ((contour - section.centre_mm) @ axes.T for contour in (section.lumen_mm, section.outer_mm))
    lumen_area, outer_area = float(area_mm2(lumen)), float(area_mm2(outer))
    thickness = distances_mm(lumen, outer)
    return Measures(
        lumen_area_mm2=lumen_area,
        wall_area_mm2=outer_area - lumen_area,
        mean_thickness_mm=float(thickness @ point_shares(lumen)),
        max_thickness_mm=float(thickness.max()),
        nwi=1 - lumen_area / outer_area,
    )


def summarise(artery: Artery, wall_is_measurable: bool) -> Summary:
    """Marked sections count too: leaving them out would leave out the worst plaque."""
    sections = artery.sections
    measures = [measure(section) for section in sections]
    lengths = np.array([section.length_mm for section in sections])
    shares = lengths / lengths.sum()
    lumen_volume = float(lengths @ [m.lumen_area_mm2 for m in measures])
    wall_volume = float(lengths @ [m.wall_area_mm2 for m in measures])
    wall = {
        "wall_volume_mm3": wall_volume,
        "mean_thickness_mm": float(shares @ [m.mean_thickness_mm for m in measures]),
        "max_thickness_mm": max(m.max_thickness_mm for m in measures),
        "nwi": wall_volume / (wall_volume + lumen_volume),
        "thickness_sd_mm": float(shares @ [np.hypot(s.lumen_sd_mm, s.outer_sd_mm) for s in sections]),
    }
    return Summary(
        length_mm=float(lengths.sum()),
        marked_length_mm=float(lengths @ [section.needs_review for section in sections]),
        lumen_volume_mm3=lumen_volume,
        min_lumen_area_mm2=min(m.lumen_area_mm2 for m in measures),
        uncertainty=float(shares @ [section.uncertainty for section in sections]),
        **(wall if wall_is_measurable else {}),
    )
