"""NASCET-style stenosis: the narrowest lumen, against the internal carotid beyond the bulb."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from math import hypot

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.intervals import mean_interval
from polarwall.measurement.measures import measure
from polarwall.measurement.runs import counted, lengths_of, values_of

BULB_ENDS_MM = 20.0  # Above the bifurcation, as are the next two.
NARROWING_ENDS_MM = 50.0  # Further on, little artery is left beyond a narrowing to measure it against.
REFERENCE_ENDS_MM = 70.0
SHORTEST_REFERENCE_MM = 4.0
REFERENCE_WALL_MM = 2.5  # Plaque thicker than this may narrow the lumen, which is then no reference.
COLLAPSED_MM = 3.0
COLLAPSED_SHARE = 0.4  # Of the common carotid's diameter.
LONGEST_GAP_MM = 3.0  # A longer one could hide the narrowest lumen.
SMOOTHING_MM = 1.5
NOISE_SDS = 4.0  # A lumen this much narrower than its neighbours is no noise, however short the narrowing.
SD_PER_MEDIAN = 1.48  # Of the absolute values of normal noise.


class Blank(StrEnum):
    """Why no stenosis is given."""

    OTHER_ARTERY = "not a common or internal carotid"
    NO_SECTIONS = "no section to measure"
    COARSE = "voxels too coarse"
    NO_BIFURCATION = "bifurcation not in view"
    NO_REFERENCE = "no plaque-free internal carotid in view beyond the bulb"
    COLLAPSED = "internal carotid beyond the bulb has collapsed"
    GAP = "part of the artery was not seen"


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
    wanted = {each for each in (sections if among is None else among) if each.position_mm <= NARROWING_ENDS_MM}
    candidates = [index for index, section in enumerate(sections) if section in wanted]
    if not candidates:
        return Stenosis(stenosis_blank_reason=Blank.NO_SECTIONS)
    beyond = [section for section in sections if _is_reference(section)]
    if lengths_of(beyond).sum() < SHORTEST_REFERENCE_MM:
        return Stenosis(stenosis_blank_reason=Blank.NO_REFERENCE)
    reference = _median_diameter_mm(beyond)
    common = [section for section in sections if section.position_mm < 0]
    if reference < COLLAPSED_MM or (common and reference < COLLAPSED_SHARE * _median_diameter_mm(common)):
        return Stenosis(stenosis_blank_reason=Blank.COLLAPSED)
    if any(_is_gap(*pair) and wanted.intersection(pair) for pair in pairwise(sections)):
        return Stenosis(stenosis_blank_reason=Blank.GAP)

    narrowest, diameter_mm = _narrowest(sections, np.array(candidates))
    ratio = diameter_mm / reference
    own, other = (mean_interval(run, "min_diameter_mm", calibration) for run in ([narrowest], beyond))
    interval = calibration.extreme["stenosis_percent"] * hypot(own, ratio * other) / reference
    return Stenosis(100 * max(1 - ratio, 0), 100 * interval, narrowest.position_mm, reference)


def _is_reference(section: Section) -> bool:
    beyond_bulb = BULB_ENDS_MM <= section.position_mm <= REFERENCE_ENDS_MM
    return beyond_bulb and measure(section).max_thickness_mm <= REFERENCE_WALL_MM


def _is_gap(below: Section, above: Section) -> bool:
    """Only near the bifurcation, where stenoses are."""
    near = below.position_mm < NARROWING_ENDS_MM and above.position_mm > -BULB_ENDS_MM
    return near and above.position_mm - below.position_mm - (below.length_mm + above.length_mm) / 2 > LONGEST_GAP_MM


def _median_diameter_mm(sections: Sequence[Section]) -> float:
    return float(np.median(values_of(sections, "min_diameter_mm")))


def _narrowest(sections: Sequence[Section], candidates: Array) -> tuple[Section, float]:
    """The narrowest section, and the mean diameter of all those that noise does not tell apart from it.

    The least of many noisy diameters would find a stenosis in every healthy artery, and the least of smoothed ones
    would flatten a short, tight stenosis. So smoothing only chooses the sections.
    """
    diameters = values_of(sections, "min_diameter_mm")
    width = min(SMOOTHING_MM / np.median(lengths_of(sections)), len(sections))
    smooth = gaussian_filter1d(diameters, width)
    noise = SD_PER_MEDIAN * np.median(np.abs(smooth - diameters))
    smooth = np.minimum(smooth, diameters + NOISE_SDS * noise)
    alike = candidates[smooth[candidates] <= smooth[candidates].min() + noise]
    return sections[alike[diameters[alike].argmin()]], float(diameters[alike].mean())
