"""How an analysis compares with a simulated study's truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.geometry import Array
from polarwall.evaluation.matching import ALONG_MM, SMALLEST_LUMEN_MM
from polarwall.measurement.dice import lumen_and_wall_dice
from polarwall.measurement.measures import measure


@dataclass(frozen=True)
class Match:
    """A true section and what was found for it. A missed one has Dice 0."""

    truth: Section
    found: Section | None = None
    lumen_dice: float = 0.0
    wall_dice: float = 0.0


@dataclass(frozen=True)
class Score:
    matches: tuple[Match, ...]
    found: int
    false: int  # Found sections whose centre is not in the true lumen that their side and name claim.
    swapped: int  # Those of them that lie in the other side's.

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.matches + other.matches,
            self.found + other.found,
            self.false + other.false,
            self.swapped + other.swapped,
        )

    @property
    def wall_dice(self) -> float:
        return float(np.mean([match.wall_dice for match in self.matches]))

    @property
    def lumen_dice(self) -> float:
        return float(np.mean([match.lumen_dice for match in self.matches]))

    @property
    def missed(self) -> int:
        return sum(match.found is None for match in self.matches)

    @property
    def thickness_bias_mm(self) -> float:
        pairs = [(measure(match.found), measure(match.truth)) for match in self.matches if match.found]
        return float(np.mean([found.mean_thickness_mm - true.mean_thickness_mm for found, true in pairs] or np.nan))


def score(
    found: Sequence[Artery], truth: Sequence[Artery], lumens_mm: dict[tuple[Side, bool], Array], external: bool = False
) -> Score:
    """Along the common and internal carotids, or else the external ones.

    `lumens_mm` is a study's: it tells a false section from one that follows an artery beyond its true contours.
    """
    matches: list[Match] = []
    count = false = swapped = 0
    for side, other in (tuple(Side), tuple(Side)[::-1]):
        sections, true_sections = _sections(found, side, external), _sections(truth, side, external)
        pairs = _hits(sections, true_sections)
        matches += [_match(true, hits) for true, hits in zip(true_sections, pairs, strict=True)]
        hit = {section for hits in pairs for section in hits}
        strays = [each for each in sections if not (each in hit or _within(each, lumens_mm.get((side, external))))]
        count, false = count + len(sections), false + len(strays)
        swapped += sum(_within(section, lumens_mm.get((other, external))) for section in strays)
    return Score(tuple(matches), count, false, swapped)


def found_as(true: Artery, found: Sequence[Artery]) -> tuple[Side, Name] | None:
    """The side and name under which most of a true artery was found, if it was."""
    owners = {section: (artery.side, artery.name) for artery in found for section in artery.sections}
    votes = Counter(owners[section] for hits in _hits(list(owners), true.sections) for section in hits)
    return votes.most_common(1)[0][0] if votes else None


def bifurcation_error_mm(found: Sequence[Artery], truth: Sequence[Artery], side: Side) -> float:
    """How far above the true apex position 0 lies. Infinite if no bifurcation was found."""
    sections = _sections([artery for artery in found if artery.from_bifurcation], side, external=False)
    true_sections = sorted(_sections(truth, side, external=False), key=lambda section: abs(section.position_mm))
    for true, hits in zip(true_sections, _hits(sections, true_sections), strict=True):
        for hit in hits:
            above_mm = (hit.centre_mm - true.centre_mm) @ true.normal
            return float(true.position_mm + above_mm - hit.position_mm)
    return np.inf


def _sections(arteries: Sequence[Artery], side: Side, external: bool) -> list[Section]:
    chosen = (artery for artery in arteries if artery.side == side and (artery.name == Name.ECA) == external)
    return [section for artery in chosen for section in artery.sections]


def _within(section: Section, lumen_mm: Array | None) -> bool:
    if lumen_mm is None:
        return False
    apart = np.linalg.norm(lumen_mm[:, :3] - section.centre_mm, axis=1)
    return bool((apart < np.maximum(lumen_mm[:, 3], SMALLEST_LUMEN_MM)).any())


def _hits(sections: Sequence[Section], true_sections: Sequence[Section]) -> list[list[Section]]:
    """For each true section, those whose centre lies by its plane and within its lumen, the nearest first."""
    centres = np.reshape([section.centre_mm for section in sections], (-1, 3))
    hits = []
    for truth in true_sections:
        offsets, spokes = centres - truth.centre_mm, truth.lumen_mm - truth.centre_mm
        radii, along = np.linalg.norm(spokes, axis=1), offsets @ truth.normal
        sideways = np.linalg.norm(offsets - np.outer(along, truth.normal), axis=1)
        reach = np.maximum(radii[(offsets @ spokes.T / radii).argmax(axis=1)], SMALLEST_LUMEN_MM)
        inside = np.flatnonzero((np.abs(along) <= ALONG_MM) & (sideways < reach))
        hits.append([sections[index] for index in inside[np.abs(along[inside]).argsort()]])
    return hits


def _match(truth: Section, hits: list[Section]) -> Match:
    return Match(truth, hits[0], *lumen_and_wall_dice(hits[0], truth)) if hits else Match(truth)
