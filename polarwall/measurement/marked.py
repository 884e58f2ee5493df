"""Marked sections as stretches, ranked by how far an error in each could move its side's key numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

import numpy as np

from polarwall.core.artery import Artery, Name, Reason, Section, Side
from polarwall.core.geometry import Array
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.coverage import counts, extent_mm
from polarwall.measurement.intervals import mean_interval
from polarwall.measurement.runs import lengths_of, values_of
from polarwall.measurement.stenosis import NARROWING_ENDS_MM

JOINED_WITHIN_MM = 2.5  # Marked sections with no more than this between them are one stretch.
GUESSES = {Reason.INTERPOLATED, Reason.DOUBTFUL, Reason.LONE, Reason.GREY}


class KeyNumber(StrEnum):
    WALL_VOLUME = "wall volume"
    THICKEST_WALL = "thickest wall"
    SMALLEST_LUMEN = "smallest lumen"


@dataclass(frozen=True, eq=False)
class MarkedStretch:
    artery: Artery
    sections: tuple[Section, ...]  # Those that need review.
    at_stake: KeyNumber  # The one that it could move most,
    percent: float  # and by how much.

    @property
    def extent_mm(self) -> tuple[float, float]:
        return extent_mm(self.sections)


def marked_stretches(arteries: Sequence[Artery], calibration: Calibration) -> list[MarkedStretch]:
    """The most important first. The external carotids come last."""
    stretches = []
    for artery in arteries:
        line = _line(arteries, artery.side, artery.name == Name.ECA)
        for marked in _runs([section for section in artery.sections if section.needs_review]):
            shares = _shares_at_stake(marked, line, calibration)
            most = max(shares, key=shares.__getitem__)
            stretches.append(MarkedStretch(artery, marked, most, 100 * min(shares[most], 1)))
    return sorted(stretches, key=lambda each: (each.artery.name == Name.ECA, -each.percent))


def _line(arteries: Sequence[Artery], side: Side, external: bool) -> list[Section]:
    own = (artery for artery in arteries if artery.side == side and (artery.name == Name.ECA) == external)
    return [section for artery in own for section in artery.sections if counts(section) or section.needs_review]


def _runs(sections: Sequence[Section]) -> list[tuple[Section, ...]]:
    positions, lengths = np.array([each.position_mm for each in sections]), lengths_of(sections)
    spaces_mm = np.diff(positions) - (lengths[1:] + lengths[:-1]) / 2
    numbers = np.append(0, np.cumsum(spaces_mm > JOINED_WITHIN_MM))
    return [tuple(sections[at] for at in run) for _, run in groupby(range(len(sections)), numbers.__getitem__)]


def _shares_at_stake(
    marked: Sequence[Section], line: Sequence[Section], calibration: Calibration
) -> dict[KeyNumber, float]:
    """Of the numbers of `line`, if the marked sections erred by their intervals."""
    is_marked = np.array([each in marked for each in line])

    def values_and_errors(name: str) -> tuple[Array, Array]:
        """A guess may be wrong by all of its value."""
        values, errors = values_of(line, name), np.zeros(len(line))
        is_guess = [not GUESSES.isdisjoint(each.reasons) for each in marked]
        errors[is_marked] = np.where(
            is_guess, values[is_marked], [mean_interval([s], name, calibration) for s in marked]
        )
        return values, errors

    areas, area_errors = values_and_errors("wall_area_mm2")
    walls, wall_errors = values_and_errors("max_thickness_mm")
    lumens, lumen_errors = values_and_errors("lumen_area_mm2")
    lumen_errors *= [each.position_mm <= NARROWING_ENDS_MM for each in line]
    return {
        KeyNumber.SMALLEST_LUMEN: _moved(-lumens, lumen_errors),
        KeyNumber.THICKEST_WALL: _moved(walls, wall_errors),
        KeyNumber.WALL_VOLUME: float(lengths_of(line) @ area_errors / max(lengths_of(line) @ areas, 1e-9)),
    }


def _moved(values: Array, errors: Array) -> float:
    """The share by which the greatest could change."""
    greatest = values.max()
    return float(max((values + errors).max() - greatest, greatest - (values - errors).max()) / max(abs(greatest), 1e-9))
