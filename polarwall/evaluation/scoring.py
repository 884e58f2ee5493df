"""How an analysis compares with a simulated study's truth, along the common and internal carotids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarwall.artery import Artery, Name, Section, Side
from polarwall.evaluation.dice import lumen_and_wall_dice
from polarwall.geometry import Array
from polarwall.measurement.measures import measure

ALONG_MM = 0.9  # A found section further than this from a true one's plane does not stand for it.
SMALLEST_LUMEN_MM = 1.0  # A centre this near the true one is a hit even in a tighter stenosis.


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
    false: int  # Found sections whose centre is in no true lumen of their side's common or internal carotid.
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


def score(found: Sequence[Artery], truth: Sequence[Artery], lumens_mm: dict[tuple[Side, bool], Array]) -> Score:
    """`lumens_mm` is a study's: it tells a false section from one that follows an artery beyond its true contours."""
    matches: list[Match] = []
    count = false = swapped = 0
    for side, other in (tuple(Side), tuple(Side)[::-1]):
        sections, true_sections = _main_sections(found, side), _main_sections(truth, side)
        matches += [_match(true, sections) for true in true_sections]
        strays = [
            section
            for section in sections
            if not (_within(section, lumens_mm[side, False]) or any(_hits(section, true) for true in true_sections))
        ]
        count, false = count + len(sections), false + len(strays)
        swapped += sum(_within(section, lumens_mm[other, False]) for section in strays)
    return Score(tuple(matches), count, false, swapped)


def _main_sections(arteries: Sequence[Artery], side: Side) -> list[Section]:
    return [each for artery in arteries if artery.side == side and artery.name != Name.ECA for each in artery.sections]


def _within(section: Section, lumen_mm: Array) -> bool:
    apart = np.linalg.norm(lumen_mm[:, :3] - section.centre_mm, axis=1)
    return bool((apart < np.maximum(lumen_mm[:, 3], SMALLEST_LUMEN_MM)).any())


def _hits(section: Section, truth: Section) -> bool:
    """Whether a section's centre lies by a true section's plane, and within its lumen."""
    offset = section.centre_mm - truth.centre_mm
    if abs(offset @ truth.normal) > ALONG_MM:
        return False
    spokes = truth.lumen_mm - truth.centre_mm
    radii = np.linalg.norm(spokes, axis=1)
    sideways = np.linalg.norm(offset - (offset @ truth.normal) * truth.normal)
    return bool(sideways < max(radii[(spokes @ offset / radii).argmax()], SMALLEST_LUMEN_MM))


def _match(truth: Section, sections: list[Section]) -> Match:
    hits = [section for section in sections if _hits(section, truth)]
    if not hits:
        return Match(truth)
    nearest = min(hits, key=lambda section: abs((section.centre_mm - truth.centre_mm) @ truth.normal))
    return Match(truth, nearest, *lumen_and_wall_dice(nearest, truth))
