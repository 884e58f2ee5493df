"""Puts a newly outlined stretch into the tree, in the place of whatever stood for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from polarwall.core.artery import Artery, Name, Section, Side, Verdict, without_rejected
from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.review.edits import Arteries, Outcome, divided
from polarwall.review.positions import (
    MAIN_LINE,
    Sections,
    distance_along_mm,
    in_a_row,
    joined,
    main_line,
    placed,
    sections_of,
)
from polarwall.review.rules import on_one_stretch
from polarwall.segmentation.sharing import shared_out


class NeedsConsentError(InputError):
    """The edit would cost the reader earlier work. The page asks, and sends it again with `discard`."""


def parts_of(arteries: Arteries, side: Side, name: Name) -> list[Artery]:
    """The line that an artery of this name belongs to. The common and the internal carotid are one."""
    if name in MAIN_LINE:
        return main_line(arteries, side)
    return [artery for artery in arteries if (artery.side, artery.name) == (side, name)]


def spliced(arteries: Arteries, side: Side, name: Name, new: Sections, scan: Scan, discard: bool) -> Outcome:
    """The line keeps its sections beyond `new`, and those on the same lumen that a reader has drawn or accepted.

    Another artery of the side gives up its sections on this lumen. Only the trunk does not yield to a branch.
    """
    parts = parts_of(arteries, side, name)
    others = [artery for artery in arteries if artery not in parts]
    new = in_a_row([[section] for section in new])  # The sideways step of a centre at a fork is no length of artery.
    new = _clear_of_trunk(new, [artery for artery in others if artery.side == side])
    others, lost = _giving_up(others, side, new)
    beside = without_rejected(artery for artery in others if artery.side == side)
    new = shared_out([Artery(side, name, new), *beside], may_drop=False)[0].sections

    old = joined(parts)
    below, above = _beyond(old, new, scan)
    stretch, replaced = _with_approved(new, old[len(below) : len(old) - len(above)])
    lost += replaced
    if scan.slice_axis is None:
        stretch = _fitted(stretch, below, above)
    if not discard and (count := sum(section.verdict == Verdict.EDITED for section in lost)):
        raise NeedsConsentError(f"This replaces {count} section{'s' * (count > 1)} that a reader has corrected.")

    row, from_bifurcation = placed(side, in_a_row([below, stretch, above]), arteries)
    old_names = dict(zip(old, (part.name for part in parts for _ in part.sections), strict=True))
    names = _names(name, stretch, below, above, old_names)
    if from_bifurcation and {Name.CCA, Name.ICA}.intersection(names):
        names = [Name.CCA if section.position_mm < 0 else Name.ICA for section in row]
    line = divided(row, names, parts or [Artery(side, name, ())], from_bifurcation)
    return Outcome((*others, *line), "added", row[len(below) : len(below) + len(stretch)])


def _clear_of_trunk(new: Sections, others: Sequence[Artery]) -> Sections:
    """A branch begins where its lumen leaves the trunk's."""
    trunk = sections_of(without_rejected(artery for artery in others if artery.name in (Name.CCA, Name.CAROTID)))
    clear = tuple(new[index] for index in np.flatnonzero(~on_one_stretch(new, trunk).any(axis=1)))
    if not clear:
        raise InputError("This lumen is already outlined as the carotid. Rename that, or move the bifurcation.")
    return clear


def _giving_up(others: list[Artery], side: Side, new: Sections) -> tuple[list[Artery], list[Section]]:
    """The arteries without that side's sections on the lumen of `new`, and those sections."""
    own = sections_of([artery for artery in others if artery.side == side])
    taken = [own[index] for index in np.flatnonzero(on_one_stretch(own, new).any(axis=1))]
    left = (replace(artery, sections=tuple(each for each in artery.sections if each not in taken)) for artery in others)
    return [artery for artery in left if artery.sections], taken


def _beyond(old: Sections, new: Sections, scan: Scan) -> tuple[Sections, Sections]:
    """The old sections before the line first comes to the new ones or their level, and after it last leaves them."""
    up = scan.grid.axes[scan.slice_axis or 0]
    ends = [(new[0], -0.5), (new[-1], 0.5)]
    low, high = sorted((end.centre_mm + share * end.length_mm * end.direction) @ up for end, share in ends)
    heights = np.array([section.centre_mm @ up for section in old])
    clear = ~on_one_stretch(old, new).any(axis=1)
    below = np.cumprod(clear & (heights < low)).sum()
    above = np.cumprod((clear & (heights > high))[::-1]).sum()
    return old[:below], old[len(old) - above :]


def _with_approved(new: Sections, replaced: Sections) -> tuple[Sections, list[Section]]:
    """`new` with the drawn and accepted sections of the same lumen in their places, and the others, which are lost."""
    stretch, lost = list(new), []
    for section in sorted(replaced, key=lambda section: section.verdict != Verdict.EDITED):
        free = on_one_stretch([section], new)[0] & [own is fresh for own, fresh in zip(stretch, new, strict=True)]
        if section.verdict in (Verdict.EDITED, Verdict.ACCEPTED) and free.any():
            apart_mm = cdist([section.centre_mm], [each.centre_mm for each in new])[0]
            index = int(np.where(free, apart_mm, np.inf).argmin())
            stretch[index] = replace(section, position_mm=new[index].position_mm)
        else:
            lost.append(section)
    return tuple(stretch), lost


def _fitted(stretch: Sections, below: Sections, above: Sections) -> Sections:
    """New sections of a 3D scan fall between the old planes. So each end stands for just the length that is left it."""
    fitted = list(stretch)
    for end, neighbours, sign in ((0, below[-1:], -1), (-1, above[:1], 1)):
        for neighbour in neighbours:
            own_mm = stretch[end].length_mm
            gap_mm = sign * distance_along_mm(stretch[end], neighbour) - (own_mm + neighbour.length_mm) / 2
            if -own_mm / 2 < gap_mm < own_mm:
                fitted[end] = replace(fitted[end], length_mm=max(fitted[end].length_mm + gap_mm, own_mm / 10))
    return tuple(fitted)


def _names(name: Name, stretch: Sections, below: Sections, above: Sections, old: dict[Section, Name]) -> list[Name]:
    """Nothing below a CCA is an ICA, and nothing above an ICA is a CCA. "carotid" takes the name that its level had."""
    if name not in MAIN_LINE:
        return [name] * (len(below) + len(stretch) + len(above))
    own = [name] * len(stretch)
    if name == Name.CAROTID and old:
        nearest = cdist([each.centre_mm for each in stretch], [each.centre_mm for each in old]).argmin(axis=1)
        own = [list(old.values())[index] for index in sorted(nearest)]
    lower = [min(old[section], own[0], key=MAIN_LINE.index) for section in below]
    upper = [max(old[section], own[-1], key=MAIN_LINE.index) for section in above]
    return lower + own + upper
