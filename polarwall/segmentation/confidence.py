"""How far each section can be trusted, and which ones a reader should look at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import Artery, Name, Reason, Scores, Section, State
from polarwall.core.centreline import SURE_SCORE, Centreline
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.measurement.calibration import calibrated
from polarwall.networks.engine import Networks
from polarwall.segmentation.patches import signal_on_rings
from polarwall.segmentation.rays import Rays
from polarwall.settings import Settings

NEIGHBOURS = 10  # Sections on either side.
NEARBY_MM = 3.5  # The standard deviation of their weights.
OWN_SHARE = 1 / 3  # Errors run on along an artery, so a section's neighbours say more of its error than it does.
LONE_WEIGHT = 0.1  # With less than this of neighbours, a section is taken to be as irregular as it is in doubt.
INSIDE_LUMEN = np.array([0.25, 0.45, 0.65])  # Shares of the lumen's radius at which the blur of the wall is slight.
GREY_SHARE = 0.42  # Of the way from the artery's blood to its wall. A brighter lumen may hide plaque.
BULB_MM = 20.0  # On either side of the bifurcation, where stenoses lie.
PARTED_MM = 4.0  # Above the bifurcation. From here on, each branch has a lumen of its own.
HIGHEST_QUALITY = 100.0  # For an image without noise.


@dataclass(frozen=True, eq=False)
class SectionEvidence:
    """What the sections of one centreline were drawn from, in their order."""

    patches: Array  # [section, context, row, column], not averaged along the artery.
    rays: Rays
    line: Centreline


def flag_sections(
    sections: list[Section], seen: SectionEvidence, scan: Scan, networks: Networks, settings: Settings
) -> list[Section]:
    """The sections of one centreline, with their scores, intervals and reasons for review."""
    calibration = networks.weights.calibration
    positions_mm, signal = np.array([section.position_mm for section in sections]), _signal(seen)
    scores = _scores(seen.rays, signal, _Neighbours.at(positions_mm))
    sections = [
        calibrated(replace(section, scores=own), calibration) for section, own in zip(sections, scores, strict=True)
    ]
    threshold = calibration.review_above if settings.review_above is None else settings.review_above
    unseen = np.isin(seen.line.states, [State.BRIDGED, State.CLOSED])
    in_bulb = (np.abs(positions_mm) < BULB_MM) & np.isin(seen.line.names, [Name.CCA, Name.ICA])
    in_bulb &= seen.line.apex_mm is not None
    marks: dict[Reason, Array] = {
        Reason.UNCERTAIN: np.array([section.scores.uncertainty > threshold for section in sections]),
        Reason.INTERPOLATED: unseen,
        Reason.DOUBTFUL: ~unseen & (seen.line.scores < SURE_SCORE),
        Reason.GREY: ~unseen & in_bulb & signal.is_grey,
        Reason.CUT: np.any(~scan.grid.contains([section.outer_mm for section in sections]), axis=1),
        Reason.COARSE: np.full(len(sections), not scan.wall_is_measurable),
    }
    return [
        replace(section, reasons=tuple(reason for reason, marked in marks.items() if marked[index]))
        for index, section in enumerate(sections)
    ]


def flag_if_lone(artery: Artery, arteries: Sequence[Artery]) -> Artery:
    """An internal carotid with no external beside it may be the external, and the internal too tight to be seen."""
    has_external = any((each.side, each.name) == (artery.side, Name.ECA) for each in arteries)
    if has_external or artery.name != Name.ICA or not artery.from_bifurcation:
        return artery
    sections = (
        replace(each, reasons=(*each.reasons, Reason.LONE)) if PARTED_MM < each.position_mm < BULB_MM else each
        for each in artery.sections
    )
    return replace(artery, sections=tuple(sections))


@dataclass(frozen=True, eq=False)
class _Neighbours:
    """[section, neighbour] each."""

    indices: Array
    weights: Array

    @staticmethod
    def at(positions_mm: Array) -> "_Neighbours":
        own = np.arange(len(positions_mm))[:, None]
        indices = own + np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
        within = indices.clip(0, len(own) - 1)
        weights = np.exp(-0.5 * ((positions_mm[within] - positions_mm[own]) / NEARBY_MM) ** 2)
        return _Neighbours(within, weights * (within == indices))

    def mean(self, values: Array, own_weight: float) -> Array:
        flat = values.reshape(len(values), -1)
        total = np.einsum("sn,snv->sv", self.weights, flat[self.indices]) + own_weight * flat
        return (total / (self.weights.sum(axis=1, keepdims=True) + own_weight)).reshape(values.shape)

    def blend(self, values: Array) -> Array:
        return OWN_SHARE * values + (1 - OWN_SHARE) * self.mean(values, own_weight=1)


def _scores(rays: Rays, signal: "_Signal", nearby: _Neighbours) -> list[Scores]:
    sd_mm = nearby.blend(rays.sd_mm.mean(axis=-1))
    doubt = _share_of_wall(np.sqrt(2 / np.pi) * rays.sd_mm, rays)
    departure = _share_of_wall(np.abs(rays.radii_mm - nearby.mean(rays.radii_mm, own_weight=1e-6)), rays)
    company = nearby.weights.sum(axis=1)
    contrast, noise = nearby.blend(signal.wall - signal.lumen), nearby.blend(signal.lumen_sd)
    columns = {
        "lumen_consistency": rays.consistency[:, 0],
        "wall_consistency": rays.consistency[:, 1],
        "lumen_sd_mm": sd_mm[:, 0],
        "outer_sd_mm": sd_mm[:, 1],
        "doubt": nearby.blend(doubt),
        "irregularity": nearby.blend((company * departure + LONE_WEIGHT * doubt) / (company + LONE_WEIGHT)),
        "image_quality": (contrast / np.maximum(noise, np.finfo(np.float32).tiny)).clip(0, HIGHEST_QUALITY),
    }
    return [Scores(**{name: float(each[index]) for name, each in columns.items()}) for index in range(len(doubt))]


def _share_of_wall(shifts_mm: Array, rays: Rays) -> Array:
    """The wall Dice lost if contours move this far [section, boundary, ray]: the area swept over twice the wall's."""
    lumen, outer = np.square(rays.radii_mm).sum(axis=2).T
    return np.minimum((shifts_mm * rays.radii_mm).sum(axis=(1, 2)) / (outer - lumen), 1)


@dataclass(frozen=True, eq=False)
class _Signal:
    """[section] each."""

    wall: Array  # In its middle.
    lumen: Array
    lumen_sd: Array

    @property
    def is_grey(self) -> Array:
        blood = np.quantile(self.lumen, 0.25)
        return self.lumen - blood > GREY_SHARE * (np.median(self.wall) - blood)


def _signal(seen: SectionEvidence) -> _Signal:
    radii = seen.rays.radii_mm
    rings_mm = np.concatenate([radii.mean(axis=1, keepdims=True), radii[:, :1] * INSIDE_LUMEN[:, None]], axis=1)
    signal = signal_on_rings(seen.patches, seen.rays.origins_mm, rings_mm)
    wall, lumen = signal[:, 0], signal[:, 1:]
    return _Signal(wall.mean(axis=1), lumen.mean(axis=(1, 2)), lumen.std(axis=(1, 2)))
