"""What an edit is, and the edits that change no contour. Each is what the page sends."""

from dataclasses import dataclass, replace
from typing import Protocol

from polarwall.analysis import Analysis, Grade, ImageQuality
from polarwall.core.artery import Artery, End, Name, Section, Side, Verdict
from polarwall.core.components import PlaqueEdits
from polarwall.core.errors import InputError
from polarwall.measurement.coverage import counts
from polarwall.review.outliner import Outliner
from polarwall.review.positions import MAIN_LINE, Sections, joined, main_line, placed, sections_of, shifted

Arteries = tuple[Artery, ...]
Key = tuple[int, ...]  # The index of an artery, and of a section in it.

LONGEST_REASON = 200  # Characters.


@dataclass(frozen=True, eq=False)
class Outcome:
    arteries: Arteries
    action: str
    sections: Sections  # Those of `arteries` that the reader changed. With none and no grade, nothing has changed.
    grade: Grade | None = None
    plaque: PlaqueEdits | None = None  # All of them, if this edit changed any.


class Request(Protocol):
    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome: ...


def look_up(arteries: Arteries, key: Key) -> tuple[Artery, Section]:
    if len(key) != 2 or not (0 <= key[0] < len(arteries) and 0 <= key[1] < len(arteries[key[0]].sections)):
        raise InputError("There is no such section. Reload the page.")
    return arteries[key[0]], arteries[key[0]].sections[key[1]]


def exchange(arteries: Arteries, changes: dict[Section, Section], action: str) -> Outcome:
    changed = (replace(artery, sections=tuple(changes.get(s, s) for s in artery.sections)) for artery in arteries)
    return Outcome(tuple(changed), action, tuple(changes.values()))


@dataclass(frozen=True)
class Judge:
    """Accepted contours are called edited if they are a reader's own."""

    sections: tuple[Key, ...]
    accept: bool

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        changes = {}
        for key in self.sections:
            _, section = look_up(analysis.arteries, key)
            verdict = Verdict.ACCEPTED if self.accept else Verdict.REJECTED
            if self.accept and analysis.review and analysis.review.is_readers(section):
                verdict = Verdict.EDITED
            if verdict != section.verdict:
                changes[section] = replace(section, verdict=verdict)
        return exchange(analysis.arteries, changes, "accepted" if self.accept else "rejected")


@dataclass(frozen=True)
class SetReference:
    """The stretch that a side's stenosis is measured against. Choosing the same one again gives the choice back."""

    sections: tuple[Key, ...]

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        found = [look_up(analysis.arteries, key) for key in self.sections]
        if len({artery.side for artery, _ in found}) != 1 or any(a.name not in (Name.CCA, Name.ICA) for a, _ in found):
            raise InputError("Choose the reference on the common or the internal carotid of one side.")
        chosen = {section for _, section in found}
        if not any(map(counts, chosen)):
            raise InputError("A reference must have been seen. Accept or correct those sections first.")
        own = sections_of([artery for artery in analysis.arteries if artery.side == found[0][0].side])
        chosen = set() if chosen == {each for each in own if each.is_reference} else chosen
        changes = {old: replace(old, is_reference=old in chosen) for old in own if old.is_reference != (old in chosen)}
        return exchange(analysis.arteries, changes, "chose the reference" if chosen else "cleared the reference")


@dataclass(frozen=True)
class GradeSide:
    """Every section of an unreadable side is rejected, so that it gives no number."""

    side: Side
    quality: ImageQuality
    reason: str = ""

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        reason, changes = " ".join(self.reason.split()).rstrip("."), {}
        if len(reason) > LONGEST_REASON or not reason.isprintable():
            raise InputError(f"Give the reason in at most {LONGEST_REASON} printable characters.")
        if self.quality == ImageQuality.UNREADABLE:
            if not reason:
                raise InputError(f"Say why the {self.side} side is unreadable.")
            own = sections_of([artery for artery in analysis.arteries if artery.side == self.side])
            changes = {old: replace(old, verdict=Verdict.REJECTED) for old in own if old.verdict != Verdict.REJECTED}
        action = f"graded the {self.side} side {self.quality}" + (f": {reason}" if reason else "")
        return replace(exchange(analysis.arteries, changes, action), grade=Grade(self.side, self.quality, reason))


@dataclass(frozen=True)
class Rename:
    """An artery that already has the new name takes the old one."""

    section: Key  # Any of the artery's.
    side: Side
    name: Name

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        arteries = analysis.arteries
        artery, _ = look_up(arteries, self.section)
        old, new = (artery.side, artery.name), (self.side, self.name)
        swap = {} if old == new else {old: new, new: old}
        changes = {
            each: _named(each, *swap[each.side, each.name]) for each in arteries if (each.side, each.name) in swap
        }
        renamed = tuple(changes.get(each, each) for each in arteries)
        return Outcome(renamed, f"renamed the {' '.join(old)} to {' '.join(new)}", sections_of(list(changes.values())))


def _named(artery: Artery, side: Side, name: Name) -> Artery:
    """The bifurcation is no origin for an artery of the other side, or for one whose new name contradicts it."""
    first_mm, last_mm = artery.sections[0].position_mm, artery.sections[-1].position_mm
    contradicts = (name == Name.CCA and last_mm > 0) or (name == Name.ICA and first_mm < 0)
    if side != artery.side or (artery.from_bifurcation and contradicts):
        artery = replace(artery, sections=shifted(artery.sections, -first_mm), from_bifurcation=False)
    return replace(artery, side=side, name=name)


@dataclass(frozen=True)
class MoveBifurcation:
    """The whole side is measured from the new origin, so its arteries keep their places beside each other."""

    section: Key  # The first beyond the flow divider.

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        arteries = analysis.arteries
        artery, first = look_up(arteries, self.section)
        if artery.name not in MAIN_LINE:
            raise InputError("Set the bifurcation on a section of the common or the internal carotid.")
        parts = main_line(arteries, artery.side)
        is_measured = all(part.from_bifurcation and part.name != Name.CAROTID for part in parts)
        if is_measured and artery.name == Name.ICA and first is artery.sections[0]:
            return Outcome(arteries, "", ())

        line, at = joined(parts), sections_of(parts).index(first)
        apex_mm = line[at].position_mm - first.length_mm / 2
        if at:
            apex_mm = max(apex_mm, (line[at - 1].position_mm + line[at].position_mm) / 2)
        line = shifted(line, -apex_mm)
        main = divided(line, [Name.CCA] * at + [Name.ICA] * (len(line) - at), parts, from_bifurcation=True)

        others = [each for each in arteries if each not in parts]
        for index, other in enumerate(others):
            if other.side != artery.side or not (other.from_bifurcation or other.name == Name.ECA):
                continue
            if other.from_bifurcation and artery.from_bifurcation:
                sections = shifted(other.sections, line[at].position_mm - first.position_mm)
            else:
                sections, _ = placed(artery.side, other.sections, main)
            others[index] = replace(other, sections=sections, from_bifurcation=True)
        return Outcome((*others, *main), "moved the bifurcation", (line[at],))


def divided(line: Sections, names: list[Name], like: list[Artery], from_bifurcation: bool) -> list[Artery]:
    """An artery for each name. The line ends for the reasons that `like` did, but where a reader has moved an end."""
    arteries = [
        Artery(
            like[0].side,
            name,
            tuple(each for each, own in zip(line, names, strict=True) if own == name),
            from_bifurcation,
            End.BIFURCATION,
            End.BIFURCATION,
        )
        for name in dict.fromkeys(names)
    ]
    earlier = sections_of(like)
    arteries[0] = replace(arteries[0], start=like[0].start if _same_level(line[:1], earlier[:1]) else End.GIVEN)
    arteries[-1] = replace(arteries[-1], end=like[-1].end if _same_level(line[-1:], earlier[-1:]) else End.GIVEN)
    return arteries


def _same_level(new: Sections, old: Sections) -> bool:
    """Of one section each, or none."""
    return bool(old) and abs((new[0].centre_mm - old[0].centre_mm) @ old[0].normal) < old[0].length_mm / 2
