"""NASCET-style stenosis: the narrowest lumen, against the internal carotid beyond the bulb."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import hypot

import numpy as np

from polarwall.artery import Artery, Name, Section, Side
from polarwall.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.intervals import mean_interval
from polarwall.measurement.runs import counted, lengths_of, values_of

BULB_ENDS_MM = 20.0
SHORTEST_REFERENCE_MM = 4.0
COLLAPSED_MM = 2.0
SMOOTHING_MM = 1.5


class Blank(StrEnum):
    """Why no stenosis is given."""

    OTHER_ARTERY = "not a common or internal carotid"
    NO_SECTIONS = "no section to measure"
    COARSE = "voxels too coarse"
    NO_BIFURCATION = "bifurcation not in view"
    NO_REFERENCE = "internal carotid beyond the bulb not in view"
    COLLAPSED = "internal carotid beyond the bulb has collapsed"


@dataclass(frozen=True)
class Stenosis:
    """Either the numbers or the reason."""

    stenosis_percent: float | None = None
    stenosis_interval_percent: float | None = None
    stenosis_position_mm: float | None = None
    reference_diameter_mm: float | None = None
    stenosis_blank_reason: Blank | None = None


def stenosis(
    arteries: Sequence[Artery], side: Side, calibration: Calibration, among: Sequence[Section] | None = None
) -> Stenosis:
    """Of one side's common and internal carotids together, or of the narrowest lumen `among` some of their sections."""
    main = [artery for artery in arteries if artery.side == side and artery.name in (Name.CCA, Name.ICA)]
    sections = [section for artery in main if artery.from_bifurcation for section in artery.sections]
    if not sections:
        return Stenosis(stenosis_blank_reason=Blank.NO_BIFURCATION)
    return stenosis_along(sorted(sections, key=lambda section: section.position_mm), calibration, among)


def stenosis_along(
    line: Sequence[Section], calibration: Calibration, among: Sequence[Section] | None = None
) -> Stenosis:
    """`line` runs from the common into the internal carotid, with positions from the bifurcation."""
    sections = counted(line)
    wanted = set(sections if among is None else among)
    candidates = [index for index, section in enumerate(sections) if section in wanted]
    if not candidates:
        return Stenosis(stenosis_blank_reason=Blank.NO_SECTIONS)
    beyond = [section for section in sections if section.position_mm >= BULB_ENDS_MM]
    if lengths_of(beyond).sum() < SHORTEST_REFERENCE_MM:
        return Stenosis(stenosis_blank_reason=Blank.NO_REFERENCE)
    reference = float(np.median(values_of(beyond, "min_diameter_mm")))
    if reference < COLLAPSED_MM:
        return Stenosis(stenosis_blank_reason=Blank.COLLAPSED)
    diameters = _profile_mm(sections)
    narrowest = min(candidates, key=diameters.__getitem__)
    ratio = float(diameters[narrowest] / reference)
    own, other = (mean_interval(run, "min_diameter_mm", calibration) for run in ([sections[narrowest]], beyond))
    interval = calibration.extreme["stenosis_percent"] * hypot(own, ratio * other) / reference
    return Stenosis(100 * max(1 - ratio, 0), 100 * interval, sections[narrowest].position_mm, reference)


def _profile_mm(sections: Sequence[Section]) -> Array:
    return values_of(sections, "min_diameter_mm")
