"""The result of analysing one scan."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from polarwall import __version__
from polarwall.core.artery import Artery, Name, Section, Side, Verdict
from polarwall.core.components import NO_EDITS, PlaqueEdits
from polarwall.core.contrasts import Alignment
from polarwall.core.scan import Scan
from polarwall.measurement.marked import MarkedStretch, marked_stretches
from polarwall.measurement.summary import Summary, summarise
from polarwall.measurement.weights import Weights
from polarwall.plaque.composition import Composer
from polarwall.plaque.findings import Findings
from polarwall.settings import Settings


@dataclass(frozen=True)
class Place:
    """A section as it was just before or after an edit. Version 0.1.0 recorded only where it lay."""

    side: Side
    artery: Name
    position_mm: float
    centre_mm: tuple[float, ...]
    verdict: Verdict | None = None
    lumen_area_mm2: float | None = None
    wall_area_mm2: float | None = None
    max_thickness_mm: float | None = None


@dataclass(frozen=True)
class Edit:
    """One thing that a reader did."""

    reader: str
    time: str  # ISO 8601, with its offset from UTC.
    action: str
    sections: tuple[Place, ...]  # Those that it changed or made, as it left them.
    before: tuple[Place, ...] = ()  # Those that it changed or removed, as it found them.


@dataclass(frozen=True)
class SignOff:
    """That a reader finished a review."""

    reader: str
    time: str
    edit_count: int  # How many of the review's edits had been made by then.


class ImageQuality(StrEnum):
    EXCELLENT = "excellent"
    GOOD = "good"
    ADEQUATE = "adequate"
    POOR = "poor"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Grade:
    """A reader's opinion of the images of one side."""

    side: Side
    quality: ImageQuality
    reason: str = ""


@dataclass(frozen=True)
class Instance:
    """A DICOM object, by its UIDs."""

    series_uid: str
    class_uid: str
    uid: str


@dataclass(frozen=True, eq=False)
class Review:
    """That readers have checked a result, and what it was before."""

    reader: str  # Who finished it last,
    time: str  # and when.
    edits: tuple[Edit, ...]  # Of this review and any before it.
    predecessors: tuple[Instance, ...]  # The DICOM outputs that this result replaces.
    automatic: tuple[Artery, ...] = field(repr=False)  # The arteries before any review.
    earlier_sign_offs: tuple[SignOff, ...] = ()
    grades: tuple[Grade, ...] = ()
    checksum: str | None = None  # See outputs/checksum.py.
    plaque: PlaqueEdits = NO_EDITS

    @property
    def sign_offs(self) -> tuple[SignOff, ...]:
        return (*self.earlier_sign_offs, SignOff(self.reader, self.time, len(self.edits)))

    def is_readers(self, section: Section) -> bool:
        """Whether a reader drew, moved or asked for these contours, whatever their verdict is now."""
        return _contours(section) not in self._automatic_contours

    @cached_property
    def _automatic_contours(self) -> set[bytes]:
        return {_contours(section) for artery in self.automatic for section in artery.sections}


def _contours(section: Section) -> bytes:
    return section.lumen_mm.tobytes() + section.outer_mm.tobytes()


def _segment(artery: Artery) -> tuple[Side, Name, list[bytes]]:
    """What decides an artery's part of a segmentation."""
    return artery.side, artery.name, [_contours(each) for each in artery.sections if each.verdict != Verdict.REJECTED]


@dataclass(frozen=True, eq=False)
class Analysis:
    scan: Scan
    arteries: tuple[Artery, ...]
    settings: Settings
    weights: Weights
    warnings: tuple[str, ...] = ()
    review: Review | None = None
    side_is_guessed: bool = False  # Of an artery from a start point. An archive is then told no side.
    label: str | None = None  # The user's own name for the study, which heads its report.
    version: str = __version__  # Of the polarwall that drew the contours, which a later review does not change.
    alignment: Alignment | None = None  # Of the exam's other series, if it has any.

    @cached_property
    def plaque(self) -> Findings:
        edits = self.review.plaque if self.review else NO_EDITS
        return Findings(self.arteries, Composer(self.scan, self.alignment, edits, self.settings))

    def is_automatic(self, artery: Artery) -> bool:
        """Whether it has the name, the extent and the contours that it had before any review."""
        return not self.review or _segment(artery) in map(_segment, self.review.automatic)

    @property
    def verified_by(self) -> tuple[SignOff, ...]:
        """Those who signed off these very contours, the latest first. Nobody, while a marked section has no verdict."""
        if not self.review or any(section.needs_review for artery in self.arteries for section in artery.sections):
            return ()
        return tuple(each for each in reversed(self.review.sign_offs) if each.edit_count == len(self.review.edits))

    def title(self, artery: Artery) -> str:
        """For the DICOM outputs."""
        return artery.name if self.side_is_guessed else f"{artery.side} {artery.name}"

    def summary(self, artery: Artery) -> Summary:
        if artery not in self._summaries:
            measurable, calibration = self.scan.wall_is_measurable, self.weights.calibration
            angiogram = self.plaque.angiograms[artery.side]
            summary = summarise(artery, self.arteries, measurable, calibration, self.settings, angiogram)
            self._summaries[artery] = summary
        return self._summaries[artery]

    @cached_property
    def marked_stretches(self) -> list[MarkedStretch]:
        """What a reader should look at, the most important first."""
        return marked_stretches(self.arteries, self.weights.calibration)

    @cached_property
    def _summaries(self) -> dict[Artery, Summary]:
        """Every output asks for the same ones."""
        return {}

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write every output into `folder`, whole or not at all."""
        from polarwall.results import save

        save(self, Path(folder), overwrite=overwrite)

    def to_pandas(self) -> dict[str, Any]:
        """Two DataFrames: `arteries`, with a summary in each row, and `sections`, as in sections.csv."""
        from polarwall.results import to_pandas

        return to_pandas(self)
