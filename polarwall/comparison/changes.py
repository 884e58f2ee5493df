"""The stretches that are compared, and which of them changed by more than a rescan would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from polarwall.comparison.cells import CELL_MM, MIDDLES_MM, Cells, best_shift_mm
from polarwall.comparison.fitness import VISITS
from polarwall.comparison.pairs import THICKNESS, Change, Pair
from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import LEVEL, Calibration
from polarwall.measurement.coverage import counted

WINDOW_MM = 10.0  # About the length of a small plaque.
FEWEST_CELLS = 4  # Of a window's five. They must include its first and its last.
FALSE_ALARMS = 0.05  # The share of plain rescans in which any stretch at all may seem to have changed.
HEAVY_TAILS = 1.3  # Large errors are commoner than a normal distribution has them, so the limit is this much higher.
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
    changes: dict[str, Change]

    @property
    def thickness(self) -> Change:
        return self.changes[THICKNESS]


@dataclass(frozen=True, eq=False)
class Comparison:
    stretches: tuple[Stretch, ...]
    limit: float  # A change in thickness counts if it is over this many of its intervals.
    warnings: tuple[str, ...]

    def limit_mm(self, stretch: Stretch) -> float:
        return max(self.limit * stretch.thickness.interval, SMALLEST_CHANGE_MM)

    def finding(self, stretch: Stretch) -> str:
        """Thicker, thinner, or nothing."""
        if abs(stretch.thickness.change) <= self.limit_mm(stretch):
            return ""
        return "thicker" if stretch.thickness.change > 0 else "thinner"

    @property
    def findings(self) -> list[Stretch]:
        """The clearest of each group of stretches that overlap and changed in the same way."""

        def order(stretch: Stretch) -> tuple[bool, float]:
            return stretch.whole, -abs(stretch.thickness.change) / self.limit_mm(stretch)

        kept: list[Stretch] = []
        for each in sorted(filter(self.finding, self.stretches), key=order):
            rivals = [other for other in kept if other.pair is each.pair and self.finding(other) == self.finding(each)]
            if not any(other.from_mm < each.to_mm and each.from_mm < other.to_mm for other in rivals):
                kept.append(each)
        return sorted(kept, key=self.stretches.index)

    def warning_of(self, *warnings: str) -> "Comparison":
        return replace(self, warnings=(*warnings, *self.warnings))


def compare_arteries(before: Sequence[Artery], after: Sequence[Artery], calibration: Calibration) -> Comparison:
    pairs = [pair for side in Side for pair in _pairs(side, before, after, calibration) if len(pair.common)]
    left_out = [_why_not(side, before, after) for side in Side if all(pair.side != side for pair in pairs)]
    if not pairs:
        raise InputError(" ".join(["The visits have no artery in common.", *left_out]))
    stretches = tuple(stretch for pair in pairs for stretch in _stretches(pair))
    # Windows overlap, so that there are about two independent chances in the length of one.
    chances = max(1, 2 * sum(stretch.length_mm for stretch in stretches if stretch.whole) / WINDOW_MM)
    quantile = NormalDist().inv_cdf
    limit = HEAVY_TAILS * quantile(FALSE_ALARMS / chances / 2) / quantile((1 - LEVEL) / 2)
    return Comparison(stretches, limit, tuple(left_out))


def _pairs(side: Side, before: Sequence[Artery], after: Sequence[Artery], calibration: Calibration) -> Iterator[Pair]:
    shift_mm = 0.0
    for external in (False, True):
        first, second = (_line(arteries, side, external) for arteries in (before, after))
        if first and second:
            shift_mm = shift_mm if external else best_shift_mm(first, second)
            yield Pair(side, external, Cells.of(first), Cells.of(second, shift_mm), shift_mm, calibration)


def _line(arteries: Sequence[Artery], side: Side, external: bool) -> list[Section]:
    carotids = (artery for artery in arteries if artery.name != Name.OTHER)
    placed = (a for a in carotids if a.side == side and a.from_bifurcation and (a.name == Name.ECA) == external)
    return counted(section for artery in placed for section in artery.sections)


def _why_not(side: Side, *visits: Sequence[Artery]) -> str:
    for name, arteries in zip(VISITS, visits, strict=True):
        own = [artery for artery in arteries if artery.side == side and counted(artery.sections)]
        if not own:
            return f"The {side} side is not compared: the {name} has no artery there."
        if not any(artery.from_bifurcation for artery in own):
            return f"The {side} side is not compared: the {name} shows no bifurcation there. Set it in a review."
    return f"The {side} side is not compared: the visits cover different stretches of it."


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
    return Stretch(pair, whole, name, *ends, length_mm, pair.marked_length_mm(cells), changes)
