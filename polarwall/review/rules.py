"""The rules of the carotid tree. Every edit is checked against them before it is saved."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np
from scipy.spatial.distance import cdist

from polarwall.analysis import Grade, ImageQuality
from polarwall.core.artery import Artery, Section, Side, sides_are_swapped, without_rejected
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.review.positions import distance_along_mm, main_line, sections_of

SAME_LEVEL = 0.6  # Of their lengths. Of two rows on one lumen, each section is within half of one in the other row.
SAME_LUMEN = 0.8  # Of the wider lumen's radius.


def check_rules(arteries: Sequence[Artery], before: Sequence[Artery], grades: Sequence[Grade] = ()) -> None:
    """A fault that was there `before` stops no edit, so that a reader can mend it."""
    for rule in (_wrong_sides, _out_of_order, _counted_twice):
        faults = list(rule(arteries))
        if faults and len(faults) > len(old := list(rule(before))):
            raise InputError(next((fault for fault in faults if fault not in old), faults[0]))
    for grade in grades:
        if grade.quality == ImageQuality.UNREADABLE and any(a.side == grade.side for a in without_rejected(arteries)):
            raise InputError(f"The {grade.side} side is graded unreadable. Give it another grade first.")


def on_one_stretch(first: Sequence[Section], second: Sequence[Section]) -> Array:
    """[first, second]: whether the two sections stand for the same stretch of the same lumen."""
    if not (first and second):
        return np.zeros((len(first), len(second)), bool)
    first_centres, second_centres = (np.array([each.centre_mm for each in row]) for row in (first, second))
    normals = np.array([each.normal for each in first])
    along_mm = np.abs(normals @ second_centres.T - (normals * first_centres).sum(axis=1, keepdims=True))
    level = along_mm < SAME_LEVEL * np.add.outer(_slab_mm(first), _slab_mm(second)) / 2
    wider_mm = np.maximum.outer([*map(_radius_mm, first)], [*map(_radius_mm, second)])
    within = cdist(first_centres, second_centres) < SAME_LUMEN * wider_mm
    return level & within


def _slab_mm(sections: Sequence[Section]) -> Array:
    """How thick each is, across its own plane."""
    return np.array([each.length_mm * abs(each.direction @ each.normal) for each in sections])


@lru_cache(maxsize=4096)  # Every edit asks again.
def _radius_mm(section: Section) -> float:
    return float(np.linalg.norm(section.lumen_mm - section.centre_mm, axis=1).mean())


def _wrong_sides(arteries: Sequence[Artery]) -> Iterator[str]:
    for pair in combinations(without_rejected(arteries), 2):
        if sides_are_swapped((artery.side, each.centre_mm) for artery in pair for each in artery.sections):
            yield "A left artery may not lie on the patient's right of a right one. Check the side."


def _out_of_order(arteries: Sequence[Artery]) -> Iterator[str]:
    for side in Side:
        for below, above in pairwise(main_line(arteries, side)):
            last, first = below.sections[-1], above.sections[0]
            measured = below.from_bifurcation and above.from_bifurcation
            if (first.position_mm - last.position_mm if measured else distance_along_mm(last, first)) <= 0:
                yield f"The {side} {above.name} may not begin below the end of the {below.name}. Move the bifurcation."


def _counted_twice(arteries: Sequence[Artery]) -> Iterator[str]:
    """A section and the next of its artery share their stretch out between them, however close they lie."""
    kept = without_rejected(arteries)
    sections, owners = sections_of(kept), [artery for artery in kept for _ in artery.sections]
    for first, second in np.argwhere(np.triu(on_one_stretch(sections, sections), 1)):
        if second - first > 1 or owners[first] is not owners[second]:
            one, other = (
                f"the {owners[index].side} {owners[index].name} at {sections[index].position_mm:.0f} mm"
                for index in (first, second)
            )
            yield f"One stretch of lumen may not count twice, as {one} and as {other}. Reject one of them first."
