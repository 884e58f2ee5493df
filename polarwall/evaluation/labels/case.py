"""A labelled scan. Labels may be sparse: a slice or an artery without one is unknown, not background."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from polarwall.core.artery import Name, Section, Side
from polarwall.core.components import Marking
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.inputs import read
from polarwall.reading.volumes import is_volume
from polarwall.settings import Settings

CAROTIDS = (Name.CCA, Name.ICA, Name.ECA, Name.CAROTID)  # No other artery is scored or learned.


class Format(StrEnum):
    CASCADE = "CASCADE"
    LABEL_MAP = "label map"
    SEG = "DICOM SEG"
    RESULTS = "results"
    SIMULATED = "simulated"


@dataclass(frozen=True)
class ScanInput:
    """Where the scan of some labels is."""

    path: Path
    series: str | None = None
    settings: Settings = field(default_factory=Settings)
    contrasts: str = "none"

    def or_series(self, series: str | None) -> "ScanInput":
        """With the series that the labels name, unless the user named one."""
        return self if self.series or is_volume(self.path) else replace(self, series=series)

    def read(self) -> Scan:
        return read(self.path, self.series, self.settings, contrasts=self.contrasts)


@dataclass(frozen=True, eq=False)
class Run:
    """The labels along one artery, in order. The common and internal carotids of a side make one run."""

    side: Side | None  # None, here and below, where the labels do not say.
    external: bool | None
    names: tuple[Name, ...]  # One for each section.
    sections: tuple[Section, ...]


@dataclass(frozen=True, eq=False)
class Labelled:
    """What a format's reader gives."""

    scan: Scan
    series: str | None  # With which `read` gives that scan again.
    runs: list[Run]
    notes: Counter[str] = field(default_factory=Counter)  # How many sections each remark applies to.
    markings: tuple[Marking, ...] = ()  # Of plaque components, where the contours' own files hold them.


@dataclass(frozen=True, eq=False)
class Tile:
    """The image around a label, with contours [point, 2] in mm from its middle, as column and row."""

    title: str
    image: Array
    labelled_mm: tuple[Array, ...]
    found_mm: tuple[Array, ...] = ()


@dataclass(frozen=True, eq=False)
class Case:
    """It holds no voxels, so that any number of cases fit in memory."""

    name: str  # Its path within the data's folder.
    format: Format
    scan_path: Path
    series: str | None
    runs: tuple[Run, ...]
    notes: tuple[str, ...]
    previews: tuple[Tile, ...]
    marks: tuple[str, ...] = field(repr=False)  # Its voxels' digest, then its patient's ID if known. Never shown.
    patient: int = 0  # Counted from 1. Cases that share a mark share a patient.
    components: Path | tuple[Marking, ...] | None = None  # Its labels of plaque, or the file that may hold them.

    @property
    def section_count(self) -> int:
        return sum(len(run.sections) for run in self.runs)

    def scan(self, contrasts: str = "none") -> Scan:
        return read(self.scan_path, self.series, contrasts=contrasts)
