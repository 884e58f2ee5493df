"""Which sections of an artery count in its measurements, and which stretches of it were not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from polarwall.core.artery import Artery, Name, Reason, Section, Verdict
from polarwall.measurement.measures import measure

LONGEST_SPACE_MM = 1.5  # Between the stretches that two sections stand for. A missing slice leaves more.
NEIGHBOURS_WITHIN_MM = 5.0
FEWEST_NEIGHBOURS = 2
LARGEST_STEP = 1.5  # Plaque narrows a lumen abruptly, but the area inside the outer contour changes by less than this.


@dataclass(frozen=True)
class Gap:
    """A stretch in which no section counts, so that its lumen may be of any width."""

    from_mm: float
    to_mm: float

    def overlap_mm(self, from_mm: float, to_mm: float) -> float:
        return max(min(self.to_mm, to_mm) - max(self.from_mm, from_mm), 0)


def was_seen(section: Section) -> bool:
    """Whether the networks saw a lumen there, or a reader did."""
    return section.verdict != Verdict.UNREVIEWED or Reason.INTERPOLATED not in section.reasons


def counts(section: Section) -> bool:
    """Whether it was seen and not rejected. Marked ones count: leaving them out would leave out the worst plaque."""
    return was_seen(section) and section.verdict != Verdict.REJECTED


def counted(sections: Iterable[Section]) -> list[Section]:
    return [section for section in sections if counts(section)]


def without_bad_ends(artery: Artery) -> Sequence[Section]:
    """As if the scan ended a section sooner, where its last one shows no artery like those before it."""
    sections = artery.sections
    starts_at_fork = artery.from_bifurcation and artery.name != Name.CCA
    ends_at_fork = artery.from_bifurcation and artery.name == Name.CCA
    if sections and not starts_at_fork and _is_bad_end(sections[0], sections[1:]):
        sections = sections[1:]
    if sections and not ends_at_fork and _is_bad_end(sections[-1], sections[:-1]):
        sections = sections[:-1]
    return sections


def _is_bad_end(end: Section, others: Sequence[Section]) -> bool:
    if not (end.needs_review and was_seen(end)):
        return False
    near = [each for each in counted(others) if abs(each.position_mm - end.position_mm) <= NEIGHBOURS_WITHIN_MM]
    if len(near) < FEWEST_NEIGHBOURS:
        return False
    areas = [_outer_area_mm2(each) for each in near]
    return not min(areas) / LARGEST_STEP <= _outer_area_mm2(end) <= max(areas) * LARGEST_STEP


def _outer_area_mm2(section: Section) -> float:
    found = measure(section)
    return found.lumen_area_mm2 + found.wall_area_mm2


def gaps_in(line: Sequence[Section]) -> list[Gap]:
    """Sections that were not seen, and spaces that missing or rejected ones leave. `line` is in order."""
    kept = [section for section in line if section.verdict != Verdict.REJECTED]
    unseen = [Gap(*extent_mm([section])) for section in kept if not was_seen(section)]
    spaces = [
        Gap(extent_mm([below])[1], extent_mm([above])[0])
        for below, above in pairwise(kept)
        if _space_mm(below, above) > LONGEST_SPACE_MM
    ]
    return unseen + spaces


def extent_mm(sections: Sequence[Section]) -> tuple[float, float]:
    """The positions at which the stretch that they stand for starts and ends."""
    first, last = sections[0], sections[-1]
    return first.position_mm - first.length_mm / 2, last.position_mm + last.length_mm / 2


def _space_mm(below: Section, above: Section) -> float:
    """Between their planes: at the bifurcation the centre jumps sideways, which adds to the positions."""
    step = above.centre_mm - below.centre_mm
    apart_mm = min(abs(step @ below.normal), abs(step @ above.normal))
    return apart_mm - (below.length_mm + above.length_mm) / 2
