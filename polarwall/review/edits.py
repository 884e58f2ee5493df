"""The edits that need no network. Each is what the page sends, and gives new arteries from the old."""

from dataclasses import dataclass, replace

import numpy as np
from skimage.measure import points_in_poly

from polarwall.core.artery import Artery, Name, Section, Side, Verdict
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, plane_axes
from polarwall.measurement.contours import area_mm2, centroid_mm
from polarwall.review.positions import check_sides, distance_along_mm, in_a_row, moved

Arteries = tuple[Artery, ...]
Key = tuple[int, ...]  # The index of an artery, and of a section in it.

FURTHEST_MOVE_MM = 30.0
SMALLEST_LUMEN_MM2 = 0.1


@dataclass(frozen=True, eq=False)
class Outcome:
    arteries: Arteries
    action: str
    sections: tuple[Section, ...]  # Those of `arteries` that the reader changed.


def look_up(arteries: Arteries, key: Key) -> tuple[Artery, Section]:
    if len(key) != 2 or not (0 <= key[0] < len(arteries) and 0 <= key[1] < len(arteries[key[0]].sections)):
        raise InputError("There is no such section. Reload the page.")
    return arteries[key[0]], arteries[key[0]].sections[key[1]]


def exchange(arteries: Arteries, changes: dict[Section, Section], action: str) -> Outcome:
    changed = (replace(artery, sections=tuple(changes.get(s, s) for s in artery.sections)) for artery in arteries)
    return Outcome(tuple(changed), action, tuple(changes.values()))


@dataclass(frozen=True, eq=False)
class Drag:
    """The moves are [point, 2], along the section's `plane_axes`. Its intervals stay, as the image is no clearer."""

    section: Key
    lumen_moves_mm: Array
    outer_moves_mm: Array

    def apply(self, arteries: Arteries) -> Outcome:
        _, old = look_up(arteries, self.section)
        axes = plane_axes(old.normal)
        lumen, outer = _moved(old.lumen_mm, self.lumen_moves_mm, axes), _moved(old.outer_mm, self.outer_moves_mm, axes)
        flat_lumen, flat_outer = ((contour - old.centre_mm) @ axes.T for contour in (lumen, outer))
        if area_mm2(flat_lumen) < SMALLEST_LUMEN_MM2 or not _nested(flat_lumen, flat_outer):
            raise InputError("The lumen must stay open and inside the outer wall, and no contour may cross itself.")
        centre = old.centre_mm + centroid_mm(flat_lumen) @ axes
        new = replace(old, centre_mm=centre, lumen_mm=lumen, outer_mm=outer, verdict=Verdict.EDITED)
        return exchange(arteries, {old: new}, "moved a contour")


@dataclass(frozen=True)
class Judge:
    sections: tuple[Key, ...]
    accept: bool

    def apply(self, arteries: Arteries) -> Outcome:
        verdict = Verdict.ACCEPTED if self.accept else Verdict.REJECTED
        chosen = (look_up(arteries, key)[1] for key in self.sections)
        changes = {old: replace(old, verdict=verdict) for old in chosen if old.verdict != verdict}
        if self.accept:  # That a reader drew a contour says more than that one accepted it.
            changes = {old: new for old, new in changes.items() if old.verdict != Verdict.EDITED}
        return exchange(arteries, changes, verdict.value)


@dataclass(frozen=True)
class Rename:
    """An artery that already has the new name takes the old one."""

    section: Key  # Any of the artery's.
    side: Side
    name: Name

    def apply(self, arteries: Arteries) -> Outcome:
        artery, _ = look_up(arteries, self.section)
        old, new = (artery.side, artery.name), (self.side, self.name)
        swap = {} if old == new else {old: new, new: old}
        changes = {
            each: _named(each, *swap[each.side, each.name]) for each in arteries if (each.side, each.name) in swap
        }
        renamed = tuple(changes.get(each, each) for each in arteries)
        if self.side != artery.side:
            check_sides(renamed)
        action = f"renamed the {' '.join(old)} to {' '.join(new)}"
        return Outcome(renamed, action, tuple(section for each in changes.values() for section in each.sections))


@dataclass(frozen=True)
class MoveBifurcation:
    section: Key  # The first beyond the flow divider.

    def apply(self, arteries: Arteries) -> Outcome:
        artery, first = look_up(arteries, self.section)
        parts = _main_line(arteries, artery)
        line = in_a_row([part.sections for part in parts])
        at = [section for part in parts for section in part.sections].index(first)
        apex_mm = line[at].position_mm - first.length_mm / 2
        if at:
            apex_mm = max(apex_mm, (line[at - 1].position_mm + line[at].position_mm) / 2)
        line = moved(line, -apex_mm)
        halves = {Name.CCA: line[:at], Name.ICA: line[at:]}
        main = [Artery(artery.side, name, sections, from_bifurcation=True) for name, sections in halves.items()]
        others = [
            _from_apex(each, line[at]) if each.side == artery.side and each.name == Name.ECA else each
            for each in arteries
            if each not in parts
        ]
        return Outcome((*others, *(each for each in main if each.sections)), "moved the bifurcation", (line[at],))


def _moved(contour_mm: Array, moves_mm: Array, axes: Array) -> Array:
    if moves_mm.shape != (len(contour_mm), 2) or np.abs(moves_mm).max() > FURTHEST_MOVE_MM:
        raise InputError(f"A contour keeps its points, and each moves by at most {FURTHEST_MOVE_MM:g} mm.")
    return contour_mm + moves_mm @ axes


def _nested(lumen: Array, outer: Array) -> bool:
    """Whether no two edges cross, and the lumen lies inside."""
    starts, ends = (np.concatenate([np.roll(each, -by, axis=0) for each in (lumen, outer)]) @ [1, 1j] for by in (0, 1))
    edges = (ends - starts).conj()[:, None]
    straddles = (edges * (starts - starts[:, None])).imag * (edges * (ends - starts[:, None])).imag < -1e-12
    return not (straddles & straddles.T).any() and bool(points_in_poly(lumen, outer).all())


def _named(artery: Artery, side: Side, name: Name) -> Artery:
    """The other side's bifurcation is no origin for it."""
    if side == artery.side:
        return replace(artery, name=name)
    return Artery(side, name, moved(artery.sections, -artery.sections[0].position_mm))


def _main_line(arteries: Arteries, chosen: Artery) -> list[Artery]:
    """What the common and the internal carotid are to be made from, in order."""
    named = [a for name in (Name.CCA, Name.ICA) for a in arteries if (a.side, a.name) == (chosen.side, name)]
    if chosen.name in (Name.ECA, Name.OTHER):
        raise InputError("Set the bifurcation on a section of the common or the internal carotid.")
    if chosen.name == Name.CAROTID and named:
        raise InputError(f"This side already has its {named[0].name}. Rename this artery first.")
    return named or [chosen]


def _from_apex(external: Artery, first_internal: Section) -> Artery:
    first = external.sections[0]
    start_mm = first_internal.position_mm + distance_along_mm(first_internal, first)
    return replace(external, sections=moved(external.sections, start_mm - first.position_mm), from_bifurcation=True)
