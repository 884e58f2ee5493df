"""NASCET-style stenosis: the narrowest lumen, against the internal carotid beyond the bulb."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import hypot, inf

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polarwall.core.artery import Artery, End, Name, Reason, Section, Side
from polarwall.core.geometry import Array
from polarwall.measurement.angiogram import AGREE_WITHIN_MM, NO_ANGIOGRAM, Angiogram
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.coverage import counted, extent_mm, gaps_in, without_bad_ends
from polarwall.measurement.intervals import Exposure
from polarwall.measurement.reference import Reference, ReferenceKind, best_reference, narrowest_normal_mm
from polarwall.measurement.runs import lengths_of

NARROWING_STARTS_MM = -20.0  # From the bifurcation. A narrowing between this and the next may run on in either artery.
NARROWING_ENDS_MM = 50.0  # Further on, little artery is left beyond a narrowing to measure it against.
SAME_LEVEL_MM = 3.0
SMOOTHING_MM = 1.5
NOISE_SDS = 4.0  # A lumen this much narrower than its neighbours is no noise, however short the narrowing.
SD_PER_MEDIAN = 1.48  # Of the absolute values of normal noise.


class MissingReason(StrEnum):
    """Why no stenosis is given."""

    OTHER_ARTERY = "not a common or internal carotid"
    NO_SECTIONS = "no section to measure"
    COARSE = "voxels too coarse"
    NO_BIFURCATION = "bifurcation not in view"
    NO_REFERENCE = "no plaque-free internal carotid in view beyond the bulb"
    COLLAPSED = "internal carotid beyond the bulb has collapsed"
    OCCLUDED = "the internal carotid is occluded"
    GAP = "part of the artery was not seen"
    LONE = "only one branch was found, and it may be the external carotid"
    GREY = "a lumen that is not black may hide plaque"
    NO_FLOW = "the time of flight shows no flow in part of the lumen"
    UNRESOLVED = "the lumen is narrower than the time of flight resolves"
    BEYOND = "the time of flight shows a narrower place beyond the last section"


class LumenSource(StrEnum):
    """Where the narrowest diameter is from."""

    OUTLINE = "outline alone"
    CONFIRMED = "outline and the time of flight"
    TIME_OF_FLIGHT = "time of flight"


@dataclass(frozen=True)
class Stenosis:
    """Either the numbers, or the reason and any lower bound."""

    stenosis_percent: float | None = None
    stenosis_interval_percent: float | None = None
    stenosis_at_least_percent: float | None = None
    stenosis_position_mm: float | None = None
    stenosis_lumen: LumenSource | None = None
    stenosis_reference: ReferenceKind | None = None
    reference_diameter_mm: float | None = None
    stenosis_blank_reason: MissingReason | None = None


def main_line(arteries: Sequence[Artery], side: Side) -> list[Section]:
    """The sections of a side's common and internal carotids in order, if their positions are from the bifurcation."""
    main = [artery for artery in arteries if artery.side == side and artery.name in (Name.CCA, Name.ICA)]
    sections = [section for artery in main if artery.from_bifurcation for section in without_bad_ends(artery)]
    return sorted(sections, key=lambda section: section.position_mm)


def stenosis(
    arteries: Sequence[Artery],
    side: Side,
    calibration: Calibration,
    among: Sequence[Section] | None = None,
    within_mm: float = inf,
    angiogram: Angiogram = NO_ANGIOGRAM,
) -> Stenosis:
    """Of one side's common and internal carotids together, or of the narrowest lumen `among` some of their sections.

    What was not seen matters only `within_mm` of the bifurcation.
    """
    if any(artery.side == side and artery.name != Name.ECA and artery.end == End.OCCLUDED for artery in arteries):
        return Stenosis(stenosis_blank_reason=MissingReason.OCCLUDED)
    line = main_line(arteries, side)
    if not line:
        return Stenosis(stenosis_blank_reason=MissingReason.NO_BIFURCATION)
    return stenosis_along(line, calibration, among, within_mm, _ends_with_scan(counted(line), arteries), angiogram)


def stenosis_along(
    line: Sequence[Section],
    calibration: Calibration,
    among: Sequence[Section] | None = None,
    within_mm: float = inf,
    ends_with_scan: bool = False,
    angiogram: Angiogram = NO_ANGIOGRAM,
) -> Stenosis:
    """`line` runs from the common into the internal carotid, with positions from the bifurcation."""
    sections, among = counted(line), line if among is None else among
    wanted = {each for each in among if each.position_mm <= NARROWING_ENDS_MM}
    candidates = [index for index, section in enumerate(sections) if section in wanted]
    if not candidates:
        return Stenosis(stenosis_blank_reason=MissingReason.NO_SECTIONS)
    reference = best_reference(sections, ends_with_scan, angiogram.reference_diameter_mm)
    widest_mm = reference.shares[1] * reference.diameter_mm
    if reference.kind != ReferenceKind.READER and widest_mm < narrowest_normal_mm(sections):
        return Stenosis(stenosis_blank_reason=MissingReason.COLLAPSED)

    throat = _throat(sections, angiogram.best_diameters_mm(sections), np.array(candidates))
    diameter_mm, source = float(angiogram.best_diameters_mm(throat).mean()), _source(throat, angiogram)
    percent = _percent(diameter_mm, reference.diameter_mm)
    interval = _interval(throat, diameter_mm, source, reference, calibration)
    from_mm = max(min(NARROWING_STARTS_MM, extent_mm(among)[0]), -within_mm)
    unchecked = (each for each in wanted if each not in angiogram.diameters_mm)
    is_last, narrow_mm = sections[-1] in wanted and within_mm == inf, min(diameter_mm, reference.diameter_mm)
    doubts = {  # The first that applies.
        MissingReason.GAP: any(gap.overlap_mm(from_mm, min(NARROWING_ENDS_MM, within_mm)) for gap in gaps_in(line)),
        MissingReason.NO_FLOW: any(map(angiogram.shows_no_flow, wanted)),
        MissingReason.UNRESOLVED: angiogram.overrules(throat[0]) and not angiogram.resolves(throat[0]),
        MissingReason.BEYOND: is_last and (angiogram.narrowest_beyond_mm or inf) < narrow_mm - AGREE_WITHIN_MM,
        MissingReason.LONE: any(each.needs_review and Reason.LONE in each.reasons for each in wanted),
        MissingReason.GREY: any(each.needs_review and Reason.GREY in each.reasons for each in unchecked),
        MissingReason.NO_REFERENCE: reference.kind == ReferenceKind.NARROWEST_NORMAL,
    }
    if reason := next(filter(doubts.get, doubts), None):
        return _bound(percent - interval, source, reference, reason)
    return Stenosis(percent, interval, None, throat[0].position_mm, source, reference.kind, reference.diameter_mm)


def _source(throat: Sequence[Section], angiogram: Angiogram) -> LumenSource:
    if angiogram.overrules(throat[0]):
        return LumenSource.TIME_OF_FLIGHT
    return LumenSource.CONFIRMED if angiogram.agrees(throat[0]) else LumenSource.OUTLINE


def _ends_with_scan(sections: Sequence[Section], arteries: Sequence[Artery]) -> bool:
    """Whether no artery of either side was followed beyond the plane of the last section."""
    if not sections:
        return False
    ends = [artery.sections[-1].centre_mm for artery in arteries if artery.sections]
    return all((end - sections[-1].centre_mm) @ sections[-1].normal <= SAME_LEVEL_MM for end in ends)


def _percent(diameter_mm: float, reference_mm: float) -> float:
    return 100 * max(1 - diameter_mm / reference_mm, 0)


def _interval(
    throat: list[Section], diameter_mm: float, source: LumenSource, reference: Reference, calibration: Calibration
) -> float:
    """From the errors of both diameters, and from how far the reference may be from the artery beyond the bulb."""
    exposure = Exposure.of_mean(throat, "min_diameter_mm")
    if reference.sections:
        ratio = diameter_mm / reference.diameter_mm
        exposure = exposure.plus(-ratio, Exposure.of_mean(reference.sections, "min_diameter_mm"))
    error_mm = AGREE_WITHIN_MM if source == LumenSource.TIME_OF_FLIGHT else exposure.interval(calibration)
    percent = _percent(diameter_mm, reference.diameter_mm)
    others = (_percent(diameter_mm, share * reference.diameter_mm) for share in reference.shares)
    return hypot(100 * error_mm / reference.diameter_mm, max(abs(other - percent) for other in others))


def _bound(percent: float, source: LumenSource, reference: Reference, reason: MissingReason) -> Stenosis:
    """A bound under 1% says nothing, so it is left blank."""
    if percent < 1:
        return Stenosis(stenosis_blank_reason=reason)
    return Stenosis(
        stenosis_at_least_percent=percent,
        stenosis_lumen=source,
        stenosis_reference=reference.kind,
        reference_diameter_mm=reference.diameter_mm,
        stenosis_blank_reason=reason,
    )


def _throat(sections: Sequence[Section], diameters: Array, candidates: Array) -> list[Section]:
    """The narrowest section, and then all those that noise does not tell apart from it.

    The least of many noisy diameters would find a stenosis in every healthy artery, and the least of smoothed ones
    would flatten a short, tight stenosis. So smoothing only chooses the sections.
    """
    width = min(SMOOTHING_MM / np.median(lengths_of(sections)), len(sections))
    smooth = gaussian_filter1d(diameters, width)
    noise = SD_PER_MEDIAN * np.median(np.abs(smooth - diameters))
    smooth = np.minimum(smooth, diameters + NOISE_SDS * noise)
    alike = candidates[smooth[candidates] <= smooth[candidates].min() + noise]
    return [sections[index] for index in alike[diameters[alike].argsort(kind="stable")]]
