"""What is summed along an artery, and along its part near the bifurcation. docs/measurements.md defines each term."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polarwall.core.artery import Artery, Name, Section
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.intervals import extreme_interval, mean_interval
from polarwall.measurement.measures import measure
from polarwall.measurement.runs import counted, lengths_of, mean_of, values_of
from polarwall.measurement.stenosis import Blank, Stenosis, stenosis
from polarwall.settings import Settings

SLIVER_MM = 1e-3  # A section with less than this inside the window only touches it.


@dataclass(frozen=True)
class Stretch:
    """Each interval is half the width of a 90% one. What cannot be measured is None."""

    length_mm: float = 0.0
    marked_length_mm: float = 0.0
    lumen_volume_mm3: float | None = None
    lumen_volume_interval_mm3: float | None = None
    min_lumen_area_mm2: float | None = None
    min_lumen_area_interval_mm2: float | None = None
    min_lumen_position_mm: float | None = None
    stenosis_percent: float | None = None
    stenosis_interval_percent: float | None = None
    stenosis_position_mm: float | None = None
    reference_diameter_mm: float | None = None
    stenosis_blank_reason: Blank | None = None
    wall_volume_mm3: float | None = None
    wall_volume_interval_mm3: float | None = None
    mean_thickness_mm: float | None = None
    mean_thickness_interval_mm: float | None = None
    max_thickness_mm: float | None = None
    max_thickness_interval_mm: float | None = None
    max_thickness_position_mm: float | None = None
    eccentricity: float | None = None
    nwi: float | None = None
    nwi_interval: float | None = None
    plaque_length_mm: float | None = None
    uncertainty: float | None = None
    image_quality: float | None = None


@dataclass(frozen=True)
class Summary(Stretch):
    """A whole artery, and its part within the setting `window_mm` of the bifurcation."""

    window: Stretch = field(default_factory=Stretch)


def summarise(
    artery: Artery, arteries: Sequence[Artery], wall_is_measurable: bool, calibration: Calibration, settings: Settings
) -> Summary:
    """`arteries` are all of the scan's, this one included: a stenosis is measured against the internal carotid."""

    def stretch(sections: list[Section], lengths_mm: Array) -> dict[str, Any]:
        figures = dict(vars(_stenosis(artery, arteries, sections, wall_is_measurable, calibration)))
        if sections:
            figures |= _extent(sections, lengths_mm) | _lumen(sections, lengths_mm, calibration)
        if sections and wall_is_measurable:
            figures |= _wall(sections, lengths_mm, calibration, settings.plaque_above_mm)
        return figures

    sections = counted(artery.sections)
    window = _in_window(sections if artery.from_bifurcation else [], settings.window_mm)
    return Summary(**stretch(sections, lengths_of(sections)), window=Stretch(**stretch(*window)))


def _in_window(sections: list[Section], window_mm: float) -> tuple[list[Section], Array]:
    """A section on the window's edge counts with the part of its length that lies inside."""
    positions, halves = np.array([section.position_mm for section in sections]), lengths_of(sections) / 2
    inside = np.minimum(positions + halves, window_mm) - np.maximum(positions - halves, -window_mm)
    return [sections[index] for index in np.flatnonzero(inside > SLIVER_MM)], inside[inside > SLIVER_MM]


def _stenosis(
    artery: Artery, arteries: Sequence[Artery], sections: list[Section], measurable: bool, calibration: Calibration
) -> Stenosis:
    if artery.name in (Name.ECA, Name.OTHER):
        return Stenosis(stenosis_blank_reason=Blank.OTHER_ARTERY)
    if not measurable:
        return Stenosis(stenosis_blank_reason=Blank.COARSE)
    if not artery.from_bifurcation:
        return Stenosis(stenosis_blank_reason=Blank.NO_BIFURCATION)
    return stenosis(arteries, artery.side, calibration, sections)


def _extent(sections: list[Section], lengths_mm: Array) -> dict[str, float]:
    return {
        "length_mm": float(lengths_mm.sum()),
        "marked_length_mm": float(lengths_mm @ [section.needs_review for section in sections]),
        "uncertainty": float(np.average([section.uncertainty for section in sections], weights=lengths_mm)),
        "image_quality": float(np.average([section.image_quality for section in sections], weights=lengths_mm)),
    }


def _lumen(sections: list[Section], lengths_mm: Array, calibration: Calibration) -> dict[str, float]:
    narrowest, area_mm2, interval_mm2 = extreme_interval(sections, "min_lumen_area_mm2", calibration)
    length_mm = float(lengths_mm.sum())
    return {
        "lumen_volume_mm3": length_mm * mean_of(sections, "lumen_area_mm2", lengths_mm),
        "lumen_volume_interval_mm3": length_mm * mean_interval(sections, "lumen_area_mm2", calibration, lengths_mm),
        "min_lumen_area_mm2": area_mm2,
        "min_lumen_area_interval_mm2": interval_mm2,
        "min_lumen_position_mm": narrowest.position_mm,
    }


def _wall(sections: list[Section], lengths_mm: Array, calibration: Calibration, plaque_mm: float) -> dict[str, float]:
    thickest, thickness_mm, interval_mm = extreme_interval(sections, "max_thickness_mm", calibration)
    length_mm = float(lengths_mm.sum())
    return {
        "wall_volume_mm3": length_mm * mean_of(sections, "wall_area_mm2", lengths_mm),
        "wall_volume_interval_mm3": length_mm * mean_interval(sections, "wall_area_mm2", calibration, lengths_mm),
        "mean_thickness_mm": mean_of(sections, "mean_thickness_mm", lengths_mm),
        "mean_thickness_interval_mm": mean_interval(sections, "mean_thickness_mm", calibration, lengths_mm),
        "max_thickness_mm": thickness_mm,
        "max_thickness_interval_mm": interval_mm,
        "max_thickness_position_mm": thickest.position_mm,
        "eccentricity": measure(thickest).eccentricity,
        "nwi": mean_of(sections, "nwi", lengths_mm),
        "nwi_interval": mean_interval(sections, "nwi", calibration, lengths_mm),
        "plaque_length_mm": float(lengths_mm @ (values_of(sections, "max_thickness_mm") > plaque_mm)),
    }
