"""The result of analysing one scan."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

from polarwall.core.artery import Artery, Name, Side
from polarwall.core.scan import Scan
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.summary import Summary, summarise
from polarwall.settings import Settings


@dataclass(frozen=True)
class Weights:
    """Which trained networks made a result."""

    sha256: str
    trained_on: str  # One sentence for readers of the results.
    calibration: Calibration = field(default_factory=Calibration)


@dataclass(frozen=True)
class Place:
    """A section, as it was named and placed just after an edit."""

    side: Side
    artery: Name
    position_mm: float
    centre_mm: tuple[float, ...]


@dataclass(frozen=True)
class Edit:
    """One thing that a reader did."""

    reader: str
    time: str  # ISO 8601, with its offset from UTC.
    action: str
    sections: tuple[Place, ...]


@dataclass(frozen=True)
class Instance:
    """A DICOM object, by its UIDs."""

    series_uid: str
    class_uid: str
    uid: str


@dataclass(frozen=True, eq=False)
class Review:
    """That a reader has checked a result, and what it was before."""

    reader: str
    time: str  # When it was finished.
    edits: tuple[Edit, ...]  # Of this review and any before it.
    predecessors: tuple[Instance, ...]  # The DICOM outputs that this result replaces.
    automatic: tuple[Artery, ...] = field(repr=False)  # The arteries before any review.


@dataclass(frozen=True, eq=False)
class Analysis:
    scan: Scan
    arteries: tuple[Artery, ...]
    settings: Settings
    weights: Weights
    warnings: tuple[str, ...] = ()
    review: Review | None = None
    side_is_guessed: bool = False  # Of an artery from a start point. An archive is then told no side.

    def title(self, artery: Artery) -> str:
        """For the DICOM outputs."""
        return artery.name if self.side_is_guessed else f"{artery.side} {artery.name}"

    def summary(self, artery: Artery) -> Summary:
        if artery not in self._summaries:
            measurable, calibration = self.scan.wall_is_measurable, self.weights.calibration
            self._summaries[artery] = summarise(artery, self.arteries, measurable, calibration, self.settings)
        return self._summaries[artery]

    @cached_property
    def _summaries(self) -> dict[Artery, Summary]:
        """Every output asks for the same ones."""
        return {}

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write every output into `folder`, whole or not at all."""
        from polarwall.outputs import save

        save(self, Path(folder), overwrite=overwrite)
