"""What is summed along an artery, and along its part near the bifurcation. docs/measurements.md defines each term."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from polarwall.core.artery import Artery, Name, Section
from polarwall.core.geometry import Array
from polarwall.measurement.angiogram import NO_ANGIOGRAM, Angiogram
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.coverage import counted, gaps_in, without_bad_ends
from polarwall.measurement.intervals import extreme, mean_interval
from polarwall.measurement.measures import measure
from polarwall.measurement.reference import ReferenceKind
from polarwall.measurement.runs import lengths_of, mean_of, values_of
from polarwall.measurement.stenosis import LumenSource, MissingReason, main_line, stenosis
from polarwall.settings import Settings

SLIVER_MM = 1e-3  # A section with less than this inside the window only touches it.


@dataclass(frozen=True)
class Stretch:
    """Each interval is half the width of a 90% one. What cannot be measured is None."""

    length_mm: float = 0.0
    marked_length_mm: float = 0.0
    unseen_length_mm: float = 0.0
    lumen_volume_mm3: float | None = None
    lumen_volume_interval_mm3: float | None = None
    min_lumen_area_mm2: float | None = None
    min_lumen_area_interval_mm2: float | None = None
    min_lumen_area_at_most_mm2: float | None = None
    min_lumen_position_mm: float | None = None
    stenosis_percent: float | None = None
    stenosis_interval_percent: float | None = None
    stenosis_at_least_percent: float | None = None
    stenosis_position_mm: float | None = None
    stenosis_lumen: LumenSource | None = None
    stenosis_reference: ReferenceKind | None = None
    reference_diameter_mm: float | None = None
    stenosis_blank_reason: MissingReason | None = None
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
    artery: Artery,
    arteries: Sequence[Artery],
    wall_is_measurable: bool,
    calibration: Calibration,
    settings: Settings,
    angiogram: Angiogram = NO_ANGIOGRAM,
) -> Summary:
    """`arteries` are all of the scan's, this one included: a stenosis is measured against the internal carotid."""
    own = without_bad_ends(artery)
    no_stenosis = _why_no_stenosis(artery, wall_is_measurable)

    def stretch(within_mm: float) -> dict[str, Any]:
        sections, lengths_mm = _near_bifurcation(counted(own), within_mm)
        unseen_mm = _unseen_length_mm(artery, arteries, within_mm)
        figures: dict[str, Any] = {"unseen_length_mm": unseen_mm}
        if no_stenosis:
            figures["stenosis_blank_reason"] = no_stenosis
        else:
            among = _near_bifurcation(own, within_mm)[0]
            figures |= vars(stenosis(arteries, artery.side, calibration, among, within_mm, angiogram))
        if sections:
            may_be_less = unseen_mm > 0 or angiogram.is_narrower(sections)  # A lumen can be too tight to see.
            figures |= _extent(sections, lengths_mm) | _lumen(sections, lengths_mm, calibration, may_be_less)
        if sections and wall_is_measurable:
            figures |= _wall(sections, lengths_mm, calibration, settings.plaque_above_mm)
        return figures

    window = stretch(settings.window_mm) if artery.from_bifurcation else {"stenosis_blank_reason": no_stenosis}
    return Summary(**stretch(inf), window=Stretch(**window))


def _near_bifurcation(sections: Sequence[Section], within_mm: float) -> tuple[list[Section], Array]:
    """With their lengths. A section on the edge counts with the part of its length that lies inside."""
    positions, lengths = np.array([section.position_mm for section in sections]), lengths_of(sections)
    beyond = (positions + lengths / 2 - within_mm).clip(0) + (lengths / 2 - positions - within_mm).clip(0)
    inside = lengths - beyond
    kept = np.flatnonzero((inside > SLIVER_MM) | (beyond == 0)).tolist()
    return [sections[index] for index in kept], inside[kept]


def _unseen_length_mm(artery: Artery, arteries: Sequence[Artery], within_mm: float) -> float:
    """A gap between the common and the internal carotid is shared out at the bifurcation."""
    line, from_mm, to_mm = without_bad_ends(artery), -within_mm, within_mm
    if artery.from_bifurcation and artery.name == Name.CCA:
        line, to_mm = main_line(arteries, artery.side), 0
    elif artery.from_bifurcation and artery.name == Name.ICA:
        line, from_mm = main_line(arteries, artery.side), 0
    overlaps = (gap.overlap_mm(from_mm, to_mm) for gap in gaps_in(line))
    return float(sum(overlap for overlap in overlaps if overlap > SLIVER_MM))


def _why_no_stenosis(artery: Artery, wall_is_measurable: bool) -> MissingReason | None:
    if artery.name in (Name.ECA, Name.OTHER):
        return MissingReason.OTHER_ARTERY
    if not wall_is_measurable:
        return MissingReason.COARSE
    return None if artery.from_bifurcation else MissingReason.NO_BIFURCATION


def _extent(sections: list[Section], lengths_mm: Array) -> dict[str, float]:
    return {
        "length_mm": float(lengths_mm.sum()),
        "marked_length_mm": float(lengths_mm @ [section.needs_review for section in sections]),
        "uncertainty": float(np.average([each.scores.uncertainty for each in sections], weights=lengths_mm)),
        "image_quality": float(np.average([each.scores.image_quality for each in sections], weights=lengths_mm)),
    }


def _lumen(sections: list[Section], lengths_mm: Array, calibration: Calibration, may_be_less: bool) -> dict[str, float]:
    narrowest, area_mm2, exposure = extreme(sections, "min_lumen_area_mm2")
    interval_mm2 = exposure.interval(calibration)
    length_mm = float(lengths_mm.sum())
    volume = {
        "lumen_volume_mm3": length_mm * mean_of(sections, "lumen_area_mm2", lengths_mm),
        "lumen_volume_interval_mm3": length_mm * mean_interval(sections, "lumen_area_mm2", calibration, lengths_mm),
    }
    if may_be_less:
        return volume | {"min_lumen_area_at_most_mm2": area_mm2 + interval_mm2}
    return volume | {
        "min_lumen_area_mm2": area_mm2,
        "min_lumen_area_interval_mm2": interval_mm2,
        "min_lumen_position_mm": narrowest.position_mm,
    }


def _wall(sections: list[Section], lengths_mm: Array, calibration: Calibration, plaque_mm: float) -> dict[str, float]:
    thickest, thickness_mm, exposure = extreme(sections, "max_thickness_mm")
    length_mm = float(lengths_mm.sum())
    return {
        "wall_volume_mm3": length_mm * mean_of(sections, "wall_area_mm2", lengths_mm),
        "wall_volume_interval_mm3": length_mm * mean_interval(sections, "wall_area_mm2", calibration, lengths_mm),
        "mean_thickness_mm": mean_of(sections, "mean_thickness_mm", lengths_mm),
        "mean_thickness_interval_mm": mean_interval(sections, "mean_thickness_mm", calibration, lengths_mm),
        "max_thickness_mm": thickness_mm,
        "max_thickness_interval_mm": exposure.interval(calibration),
        "max_thickness_position_mm": thickest.position_mm,
        "eccentricity": measure(thickest).eccentricity,
        "nwi": mean_of(sections, "nwi", lengths_mm),
        "nwi_interval": mean_interval(sections, "nwi", calibration, lengths_mm),
        "plaque_length_mm": float(lengths_mm @ (values_of(sections, "max_thickness_mm") > plaque_mm)),
    }
