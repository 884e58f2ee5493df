"""The stretches that are compared, and which of them changed by more than a rescan would."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from polarwall.comparison.carrying import carry
from polarwall.comparison.cells import CELL_MM, MIDDLES_MM
from polarwall.comparison.matching import match_side
from polarwall.comparison.pairs import THICKNESS, Change, Pair
from polarwall.core.artery import Artery, Name, Side
from polarwall.core.components import Component
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import LEVEL, NORMAL_SDS, Calibration
from polarwall.outputs.straightened import Images

if TYPE_CHECKING:
    from polarwall.comparison.components import VolumeChange

WINDOW_MM = 10.0  # About the length of a small plaque.
FEWEST_CELLS = 4  # Of a window's five. They must include its first and its last.
FALSE_ALARMS = 0.05  # The share of plain rescans in which any stretch at all may seem to have changed.
HEAVY_TAILS = 1.3  # Large errors are commoner than a normal distribution has them, so the limit is this much higher.
POWER = 0.9  # The share of times that a detectable change is found.
SMALLEST_CHANGE_MM = 0.05  # However quiet the scans, no less than this counts.


@dataclass(frozen=True, eq=False)
class Stretch:
    """A whole artery as far as both visits cover it, or a window along it."""

    pair: Pair
    whole: bool
    artery: Name  # At its middle.
    from_mm: float
    to_mm: float
    length_mm: float
    marked_length_mm: float
    image_length_mm: float  # That was compared in the images, and not by its outlines alone.
    changes: dict[str, Change]

    @property
    def thickness(self) -> Change:
        return self.changes[THICKNESS]


@dataclass(frozen=True, eq=False)
class Comparison:
    stretches: tuple[Stretch, ...]
    limit: float  # A change in thickness counts if it is over this many of its intervals.
    warnings: tuple[str, ...]
    images: Images = field(default_factory=dict, repr=False)
    components: Mapping[Stretch, Mapping[Component, "VolumeChange"]] = field(default_factory=dict)

    @property
    def pairs(self) -> list[Pair]:
        return list(dict.fromkeys(stretch.pair for stretch in self.stretches))

    def windows(self, pair: Pair) -> list[Stretch]:
        return [stretch for stretch in self.stretches if stretch.pair is pair and not stretch.whole]

    def limit_mm(self, stretch: Stretch) -> float:
        return max(self.limit * stretch.thickness.interval, SMALLEST_CHANGE_MM)

    def detectable_mm(self, stretch: Stretch) -> float:
        """The smallest change in the outlines that would nearly always be found there."""
        return self.limit_mm(stretch) + NormalDist().inv_cdf(POWER) * stretch.thickness.interval / NORMAL_SDS

    def finding(self, stretch: Stretch) -> str:
        """Thicker, thinner, or nothing."""
        if abs(stretch.thickness.change) <= self.limit_mm(stretch):
            return ""
        return "thicker" if stretch.thickness.change > 0 else "thinner"

    @property
    def findings(self) -> list[Stretch]:
        """The clearest of each group of stretches that meet and changed in the same way. Change blurs past its ends."""

        def order(stretch: Stretch) -> tuple[bool, float]:
            return stretch.whole, -abs(stretch.thickness.change) / self.limit_mm(stretch)

        kept: list[Stretch] = []
        for each in sorted(filter(self.finding, self.stretches), key=order):
            rivals = [other for other in kept if other.pair is each.pair and self.finding(other) == self.finding(each)]
            if not any(other.from_mm <= each.to_mm and each.from_mm <= other.to_mm for other in rivals):
                kept.append(each)
        return sorted(kept, key=self.stretches.index)

    def warning_of(self, *warnings: str) -> "Comparison":
        return replace(self, warnings=(*warnings, *self.warnings))


def compare_arteries(
    before: Sequence[Artery], after: Sequence[Artery], calibration: Calibration, images: Images | None = None
) -> Comparison:
    """`images` are those of every section of both visits."""
    matched = [each for side in Side for each in match_side(side, before, after, calibration)]
    pairs = [_with_carried(each, images) if images else each for each in matched if isinstance(each, Pair)]
    left_out = tuple(each for each in matched if isinstance(each, str))
    if not pairs:
        raise InputError(" ".join(["No artery can be compared.", *left_out]))
    stretches = tuple(stretch for pair in pairs for stretch in _stretches(pair))
    # Windows overlap, so that there are about two independent chances in the length of one.
    chances = max(1, 2 * sum(stretch.length_mm for stretch in stretches if stretch.whole) / WINDOW_MM)
    quantile = NormalDist().inv_cdf
    limit = HEAVY_TAILS * quantile(FALSE_ALARMS / chances / 2) / quantile((1 - LEVEL) / 2)
    return Comparison(stretches, limit, left_out, images or {})


def _with_carried(pair: Pair, images: Images) -> Pair:
    first, second = pair.before.sections, pair.after.sections
    return replace(
        pair, carried=carry(first, second, pair.shift_mm, images) | carry(second, first, -pair.shift_mm, images)
    )


def _stretches(pair: Pair) -> Iterator[Stretch]:
    common, middles = pair.common, MIDDLES_MM[pair.common]
    for cells in [common] if pair.external else [common[middles < 0], common[middles > 0]]:
        if len(cells):
            yield _stretch(pair, cells, whole=True)
    for start in middles:
        window = common[(middles >= start) & (middles < start + WINDOW_MM)]
        if len(window) >= FEWEST_CELLS and np.ptp(MIDDLES_MM[window]) + CELL_MM == WINDOW_MM:
            yield _stretch(pair, window, whole=False)


def near_bifurcation(pair: Pair, within_mm: float) -> tuple[Stretch | None, bool]:
    """As much of that stretch as both visits cover, and whether that is all of it."""
    window = np.flatnonzero(np.abs(MIDDLES_MM) < within_mm)
    cells = np.intersect1d(window, pair.common)
    return (_stretch(pair, cells, whole=False), len(cells) == len(window)) if len(cells) else (None, False)


def _stretch(pair: Pair, cells: Array, whole: bool) -> Stretch:
    middles, length_mm = MIDDLES_MM[cells], CELL_MM * len(cells)
    changes = {
        THICKNESS: pair.change(cells, THICKNESS),
        "wall_volume_mm3": pair.change(cells, "wall_area_mm2").times(length_mm),
        "lumen_volume_mm3": pair.change(cells, "lumen_area_mm2").times(length_mm),
        "nwi": pair.change(cells, "nwi"),
    }
    name = Name.ECA if pair.external else Name.ICA if middles.mean() > 0 else Name.CCA
    ends = float(middles[0] - CELL_MM / 2), float(middles[-1] + CELL_MM / 2)
    image_mm = CELL_MM * int(pair.by_image[cells].sum())
    return Stretch(pair, whole, name, *ends, length_mm, pair.marked_length_mm(cells), image_mm, changes)
