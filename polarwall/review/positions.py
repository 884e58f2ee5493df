"""Keeps positions and sides consistent when a reader joins, splits or renames arteries."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from polarwall.core.artery import Artery, Section, Side, without_rejected
from polarwall.core.errors import InputError

Sections = tuple[Section, ...]


def moved(sections: Sequence[Section], by_mm: float) -> Sections:
    """The same sections, with other positions."""
    return tuple(replace(each, position_mm=each.position_mm + by_mm) if by_mm else each for each in sections)


def distance_along_mm(start: Section, end: Section) -> float:
    """Negative if `end` lies towards the heart."""
    return float((end.centre_mm - start.centre_mm) @ start.direction)


def in_a_row(pieces: Sequence[Sequence[Section]]) -> Sections:
    """The pieces one after another. Each keeps its spacing, and starts as far on as it lies from the one before."""
    row: Sections = ()
    for piece in filter(None, pieces):
        by_mm = 0.0
        if row:
            last, first = row[-1], piece[0]
            apart_mm = max(distance_along_mm(last, first), (last.length_mm + first.length_mm) / 2)
            by_mm = last.position_mm + apart_mm - first.position_mm
        row += moved(piece, by_mm)
    return row


def placed(side: Side, row: Sections, arteries: Sequence[Artery]) -> tuple[Sections, bool]:
    """`row` measured from that side's bifurcation if `arteries` show it, or else from its start; and which it is."""
    known = [each for artery in arteries if artery.side == side and artery.from_bifurcation for each in artery.sections]
    if not known:
        return moved(row, -row[0].position_mm), False

    def remoteness(pair: tuple[Section, Section]) -> tuple[float, float]:
        return float(np.linalg.norm(pair[0].centre_mm - pair[1].centre_mm)), abs(pair[0].position_mm)

    reference, own = min(product(known, row), key=remoteness)
    return moved(row, reference.position_mm + distance_along_mm(reference, own) - own.position_mm), True


def check_sides(arteries: Sequence[Artery]) -> None:
    """Each artery must lie on its own side of the other side's."""
    across = {a: np.median([each.centre_mm[0] for each in a.sections]) for a in without_rejected(arteries)}
    right, left = ([x for artery, x in across.items() if artery.side == side] for side in Side)
    if right and left and min(left) < max(right):
        raise InputError("That would put a left artery on the patient's right of a right one. Check the side.")
