"""Arteries and their cross-sections: what the pipeline finds and the simulator knows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import median

from polarwall.core.geometry import Array


class Side(StrEnum):
    RIGHT = "right"
    LEFT = "left"


class Name(StrEnum):
    CCA = "CCA"
    ICA = "ICA"
    ECA = "ECA"
    CAROTID = "carotid"  # The scan does not show which of the three it is.
    OTHER = "artery"  # Followed from a start point, so it need not be a carotid at all.


class Reason(StrEnum):
    """Why a reader should look at a section."""

    UNCERTAIN = "uncertain contour"
    INTERPOLATED = "interpolated centre"
    DOUBTFUL = "doubtful artery"
    LONE = "only one branch"
    GREY = "lumen is not black"
    CUT = "cut by the image edge"
    COARSE = "voxels too coarse"


class State(StrEnum):
    """How a section's centre was found."""

    SEEN = "seen"
    BRIDGED = "bridged"  # No lumen was seen here, so the centre lies between those that were.
    CLOSED = "closed"  # The artery was seen, but no open lumen in it.
    GIVEN = "given"


class End(StrEnum):
    """Why an artery stops."""

    EDGE = "edge of the scan"
    BIFURCATION = "bifurcation"
    OCCLUDED = "occluded"
    LOST = "lost"
    GIVEN = "given"  # A user chose where.


class Verdict(StrEnum):
    """What a reader made of a section."""

    UNREVIEWED = "unreviewed"
    ACCEPTED = "accepted"
    EDITED = "edited"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Scores:
    """How far a section's contours can be trusted."""

    lumen_consistency: float = 1.0
    wall_consistency: float = 1.0
    lumen_sd_mm: float = 0.0  # How far the contour may be off along a ray, averaged over the rays.
    outer_sd_mm: float = 0.0
    lumen_interval_mm: float = 0.0  # Half the width of the contour's calibrated 90% interval.
    outer_interval_mm: float = 0.0
    doubt: float = 0.0  # The area that the network leaves in doubt, over twice the wall's.
    irregularity: float = 0.0  # The area by which the contours differ from those nearby, over twice the wall's.
    uncertainty: float = 0.0
    image_quality: float = 0.0  # The contrast between wall and lumen, over the noise.


@dataclass(frozen=True, eq=False)
class Section:
    """One cross-section. Points are LPS mm; contours are [ray, 3], closed without repeating their first point."""

    position_mm: float
    length_mm: float  # The stretch of artery that this section stands for.
    centre_mm: Array
    normal: Array  # Of the plane that holds the contours.
    direction: Array  # Contours are projected along this before they are measured.
    lumen_mm: Array = field(repr=False)
    outer_mm: Array = field(repr=False)
    scores: Scores = field(default=Scores(), repr=False)
    reasons: tuple[Reason, ...] = ()
    verdict: Verdict = Verdict.UNREVIEWED
    state: State | None = None  # None where nothing tracked it, and in results of version 0.1.0.
    is_reference: bool = False  # A reader chose it to measure the side's stenosis against.

    @property
    def needs_review(self) -> bool:
        return bool(self.reasons) and self.verdict == Verdict.UNREVIEWED


@dataclass(frozen=True, eq=False)
class Artery:
    """A named artery, with its sections in order towards the head."""

    side: Side
    name: Name
    sections: tuple[Section, ...] = field(repr=False)
    from_bifurcation: bool = False  # Whether position 0 is the apex of the flow divider, and not a first section.
    start: End | None = None  # Towards the feet. Both ends are None where the sections have no state.
    end: End | None = None

    @property
    def occluded_at_mm(self) -> float | None:
        """The position above which it is occluded. On a common carotid, it is the internal that is, from its origin."""
        last = self.sections[-1]
        return last.position_mm + last.length_mm / 2 if self.end == End.OCCLUDED else None


def kind_of(arteries: Iterable[Artery]) -> str:
    """The word for them in a title."""
    return "Artery" if any(artery.name == Name.OTHER for artery in arteries) else "Carotid"


def without_rejected(arteries: Iterable[Artery]) -> tuple[Artery, ...]:
    """An artery that is left with no section goes too."""
    kept = (replace(a, sections=tuple(s for s in a.sections if s.verdict != Verdict.REJECTED)) for a in arteries)
    return tuple(artery for artery in kept if artery.sections)


def sides_are_swapped(points: Iterable[tuple[Side, Array]]) -> bool:
    """Whether the points called left lie mostly on the patient's right of those called right."""
    points = list(points)
    right, left = ([point_mm[0] for own, point_mm in points if own == side] for side in Side)
    return bool(right and left and median(left) < median(right))
