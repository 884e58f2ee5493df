"""What a time of flight adds, since flowing blood is bright in it: slow flow, occlusion and the reference diameter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.ndimage import label

from polarwall.core.artery import Artery, End, Name, Section
from polarwall.core.contrasts import Contrast
from polarwall.core.geometry import Array, plane_axes, unit
from polarwall.measurement.contours import least_width_mm
from polarwall.measurement.coverage import counted
from polarwall.measurement.reference import BULB_ENDS_MM, REFERENCE_ENDS_MM, SHORTEST_REFERENCE_MM
from polarwall.plaque.patch import PIXEL_MM, Patch, joined_to
from polarwall.plaque.regions import in_patient
from polarwall.plaque.views import View

LEAST_FLOW_RATIO = 2.0  # To muscle.
BLOOD_SHARE = 0.7  # Of the brightest signal in a lumen.
BLUR_MM = 0.6  # Flow reaches this far over a contour that is right.
STEP_MM = 1.0
REACH_MM = 7.0  # Of each plane in which the artery is followed.
LARGEST_GROWTH = 1.6  # Over the widest so far, in area. A larger lumen is a vein's or a branch's.
USUAL_LUMEN_MM2 = 17.0
OPEN_FOR_MM = 10.0


class Occlusion(StrEnum):
    CONFIRMED = "confirmed"
    CONTRADICTED = "contradicted"


@dataclass(frozen=True)
class Beyond:
    """What a time of flight shows of one side's internal carotid."""

    reference_diameter_mm: float | None = None
    occlusion: Occlusion | None = None
    narrowest_mm: float | None = None  # Between the last section and the end of the bulb.


def flow_in(patch: Patch, haemorrhage: Array) -> Array:
    """How far the signal is above half of the blood's, within the outer contour. It is negative beyond the blood."""
    ratios, inner = patch.ratios[Contrast.TOF], patch.lumen & ~haemorrhage
    peak = ratios.max(where=inner, initial=0)
    if peak <= LEAST_FLOW_RATIO:
        return np.full_like(ratios, -1)
    blood = inner & (ratios > BLOOD_SHARE * peak)  # Calcium may fill most of the contour.
    excess = ratios - max((np.median(ratios[blood]) + 1) / 2, LEAST_FLOW_RATIO)
    return np.where(joined_to((excess > 0) & patch.outer & ~haemorrhage, blood), excess, -np.abs(excess))


def flow_diameter_mm(patch: Patch, excess: Array) -> float:
    """The least width of `flow_in`'s blood, as seen along the artery. It is 0 if there is none."""
    edge_mm = [in_patient(patch.section, ring) for ring in patch.rings(excess)]
    return float(least_width_mm(np.concatenate(edge_mm) @ plane_axes(patch.section.direction).T)) if edge_mm else 0.0


def slow_flow_in(patch: Patch, flow: Array) -> Array:
    """Blood that the contours have taken for wall."""
    return flow & (patch.lumen_depth_mm < -BLUR_MM)


def beyond_the_bulb(view: View, arteries: Sequence[Artery]) -> Beyond:
    """`arteries` are one side's. Where their sections end, the bright lumen is followed on."""
    main = [each for each in arteries if each.name in (Name.CCA, Name.ICA) and each.from_bifurcation]
    line = sorted(counted(section for each in main for section in each.sections), key=lambda each: each.position_mm)
    upper = [each for each in line if each.position_mm >= min(BULB_ENDS_MM, line[-1].position_mm - OPEN_FOR_MM)]
    seen = [(each, cut) for each in upper if (cut := _lumen_at(view, each.centre_mm, each.direction))]
    if not seen:
        return Beyond()
    external = [section for each in arteries if each.name == Name.ECA for section in each.sections]
    last, start = seen[-1]
    onward = list(_followed(view, start, last.direction, external))
    is_open = len(onward) * STEP_MM >= OPEN_FOR_MM + line[-1].position_mm - last.position_mm
    if any(each.end == End.OCCLUDED for each in main):
        if is_open:
            return Beyond(occlusion=Occlusion.CONTRADICTED)
        in_view = np.isfinite(view.at(line[-1].centre_mm + OPEN_FOR_MM * line[-1].direction))
        return Beyond(occlusion=Occlusion.CONFIRMED if in_view else None)
    cuts = [(each.position_mm, each.length_mm, cut) for each, cut in seen]
    if last.position_mm > 0:  # From the common carotid, it might follow either branch.
        cuts += [(last.position_mm + step * STEP_MM, STEP_MM, cut) for step, cut in enumerate(onward, 1)]
    beyond = [(length, cut.diameter_mm) for at, length, cut in cuts if BULB_ENDS_MM <= at <= REFERENCE_ENDS_MM]
    was_lost = any(each.name == Name.ICA and each.end == End.LOST for each in main)
    occlusion = Occlusion.CONTRADICTED if was_lost and is_open else None  # Losing it on both proves no occlusion.
    if sum(length for length, _ in beyond) < SHORTEST_REFERENCE_MM:
        return Beyond(occlusion=occlusion)
    unseen = [cut.diameter_mm for at, _, cut in cuts if line[-1].position_mm < at <= BULB_ENDS_MM]
    return Beyond(float(np.median([diameter for _, diameter in beyond])), occlusion, min(unseen, default=None))


@dataclass(frozen=True, eq=False)
class _Cut:
    centre_mm: Array
    area_mm2: float
    diameter_mm: float


def _lumen_at(view: View, centre_mm: Array, direction: Array) -> _Cut | None:
    """The bright lumen across `direction`, at half its height. None if there is none, or it has no edge all round."""
    along = np.arange(-REACH_MM, REACH_MM + PIXEL_MM, PIXEL_MM)
    offsets, axes = np.stack(np.meshgrid(along, along), axis=-1), plane_axes(direction)
    values, radii = view.at(centre_mm + offsets @ axes), np.linalg.norm(offsets, axis=-1)
    if np.isnan(values).any():
        return None
    inner = np.where(radii < 1, values, -np.inf)
    ground = np.quantile(values, 0.3)
    if inner.max() < LEAST_FLOW_RATIO * ground:
        return None
    parts, _ = label(values > (values[radii < 1].mean() + ground) / 2)
    lumen = (parts == parts.flat[inner.argmax()]) & (parts > 0)
    if not lumen.any() or radii[lumen].max() >= REACH_MM:
        return None
    width_mm = float(least_width_mm(offsets[lumen])) + PIXEL_MM
    return _Cut(centre_mm + offsets[lumen].mean(axis=0) @ axes, float(lumen.sum()) * PIXEL_MM**2, width_mm)


def _followed(view: View, last: _Cut, direction: Array, external: Sequence[Section]) -> Iterator[_Cut]:
    """Step by step, until the lumen is lost or proves to be the external carotid's."""
    widest_mm2 = max(last.area_mm2, USUAL_LUMEN_MM2)  # Beyond a stenosis, it widens quickly.
    for _ in range(int(REFERENCE_ENDS_MM / STEP_MM)):
        cut = _lumen_at(view, last.centre_mm + STEP_MM * direction, direction)
        if cut is None or cut.area_mm2 > LARGEST_GROWTH * widest_mm2:
            return
        if any(np.linalg.norm(each.centre_mm - cut.centre_mm) < 2 * STEP_MM for each in external):
            return
        direction, last = unit(3 * direction + unit(cut.centre_mm - last.centre_mm)), cut
        widest_mm2 = max(widest_mm2, cut.area_mm2)
        yield cut
