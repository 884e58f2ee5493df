"""Pairs each artery of the baseline with the follow-up's, and says why where that cannot be done safely."""

from collections.abc import Iterator, Sequence

import numpy as np

from polarwall.comparison.cells import LARGEST_SHIFT_MM, Cells, best_shift_mm
from polarwall.comparison.pairs import VISITS, Pair
from polarwall.core.artery import Artery, Name, Reason, Section, Side
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.coverage import counted, without_bad_ends
from polarwall.measurement.runs import lengths_of

MOST_DOUBTFUL_SHARE = 0.5  # Of a side's length.
LARGEST_WIDENING = 1.2  # Disease narrows a lumen in places. One that differs more than this throughout is another's.


def match_side(
    side: Side, before: Sequence[Artery], after: Sequence[Artery], calibration: Calibration
) -> Iterator[Pair | str]:
    """The common and internal carotid, and then the external. A sentence stands in for a pair that is withheld."""
    for name, arteries in zip(VISITS, (before, after), strict=True):
        if fault := _fault_of(arteries, side):
            yield f"The {side} side is not compared: the {name} {fault}"
            return
    shift_mm = best_shift_mm(*(_sure(_line(arteries, side, external=False)) for arteries in (before, after)))
    if abs(shift_mm) >= LARGEST_SHIFT_MM:
        yield (
            f"The {side} side is not compared: the visits do not line up within {LARGEST_SHIFT_MM:g} mm of their "
            "bifurcations. Check both in a review."
        )
        return
    for external in (False, True):
        first, second = (_sure(_line(arteries, side, external)) for arteries in (before, after))
        pair = Pair(side, external, Cells.of(first), Cells.of(second, shift_mm), shift_mm, calibration)
        fault = _mismatch_of(pair)
        if not fault:
            yield pair
        elif not external:
            yield f"The {side} side is not compared: {fault}"
            return
        elif first or second:
            yield f"The {side} external carotid is not compared: {fault}"


def _line(arteries: Sequence[Artery], side: Side, external: bool) -> list[Section]:
    carotids = (artery for artery in arteries if artery.side == side and artery.name != Name.OTHER)
    placed = (artery for artery in carotids if artery.from_bifurcation and (artery.name == Name.ECA) == external)
    return counted(section for artery in placed for section in without_bad_ends(artery))


def _sure(sections: Sequence[Section]) -> list[Section]:
    """Without those that may be another vessel's."""
    return [each for each in sections if not (each.needs_review and Reason.DOUBTFUL in each.reasons)]


def _fault_of(arteries: Sequence[Artery], side: Side) -> str | None:
    """Of one visit."""
    own = [artery for artery in arteries if artery.side == side and counted(artery.sections)]
    if not own:
        return "has no artery there."
    if not any(artery.from_bifurcation for artery in own):
        return "shows no bifurcation there. Set it in a review."
    line = _line(arteries, side, external=False)
    if lengths_of(_sure(line)).sum() < (1 - MOST_DOUBTFUL_SHARE) * lengths_of(line).sum():
        return "may show another vessel there. Accept or correct it in a review."
    return None


def _mismatch_of(pair: Pair) -> str | None:
    if not len(pair.common):
        return "the visits cover different stretches of it."
    ratios = (pair.after.diameters_mm() / pair.before.diameters_mm())[pair.common]
    if np.median(np.maximum(ratios, 1 / ratios)) > LARGEST_WIDENING:
        return "its lumen differs so much that one visit may show another vessel. Check both in a review."
    return None
