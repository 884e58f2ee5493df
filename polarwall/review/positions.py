"""Keeps positions consistent when a reader joins, splits or renames arteries."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from polarwall.core.artery import Artery, Name, Section, Side

Sections = tuple[Section, ...]

MAIN_LINE = (Name.CCA, Name.CAROTID, Name.ICA)  # The parts of a side's main artery, towards the head.


def sections_of(arteries: Sequence[Artery]) -> Sections:
    return tuple(section for artery in arteries for section in artery.sections)


def main_line(arteries: Sequence[Artery], side: Side) -> list[Artery]:
    return [artery for name in MAIN_LINE for artery in arteries if (artery.side, artery.name) == (side, name)]


def shifted(sections: Sequence[Section], by_mm: float) -> Sections:
    """The same sections, with other positions."""
    return tuple(replace(each, position_mm=each.position_mm + by_mm) if by_mm else each for each in sections)


def distance_along_mm(start: Section, end: Section) -> float:
    """From the plane of `start` to the centre of `end`, along the artery. Negative if `end` lies towards the heart."""
    return float((end.centre_mm - start.centre_mm) @ start.normal / (start.direction @ start.normal))


def in_a_row(pieces: Sequence[Sequence[Section]]) -> Sections:
    """The pieces one after another. Each keeps its spacing, and starts as far on as it lies from the one before."""
    row: Sections = ()
    for piece in filter(None, pieces):
        by_mm = 0.0
        if row:
            last, first = row[-1], piece[0]
            apart_mm = max(distance_along_mm(last, first), (last.length_mm + first.length_mm) / 4)
            by_mm = last.position_mm + apart_mm - first.position_mm
        row += shifted(piece, by_mm)
    return row


def joined(parts: Sequence[Artery]) -> Sections:
    """The parts of one line as a row. If they are all measured from the bifurcation, they keep their positions."""
    in_order = all(below.sections[-1].position_mm < above.sections[0].position_mm for below, above in pairwise(parts))
    if in_order and all(part.from_bifurcation for part in parts):
        return sections_of(parts)
    return in_a_row([part.sections for part in parts])


def placed(side: Side, row: Sections, arteries: Sequence[Artery]) -> tuple[Sections, bool]:
    """`row` measured from that side's bifurcation if `arteries` show it, or else from its start; and which it is."""
    known = sections_of([artery for artery in arteries if artery.side == side and artery.from_bifurcation])
    if not known:
        return shifted(row, -row[0].position_mm), False
    apart_mm = cdist([each.centre_mm for each in known], [each.centre_mm for each in row])
    # Of the pairs that lie together, the one nearest to the bifurcation has gathered the least error on its way there.
    remoteness_mm = apart_mm + 0.5 * np.abs([[each.position_mm] for each in known])
    known_index, own_index = np.unravel_index(remoteness_mm.argmin(), apart_mm.shape)
    reference, own = known[known_index], row[own_index]
    return shifted(row, reference.position_mm + distance_along_mm(reference, own) - own.position_mm), True
