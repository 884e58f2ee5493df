"""The other series of an exam, and how they lie and are scaled against the one that was outlined."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.geometry import Array

if TYPE_CHECKING:
    from polarwall.core.scan import Scan


class Contrast(StrEnum):
    """As `--contrasts` and the tables' columns spell them."""

    T1 = "t1"
    T2 = "t2"
    PD = "pd"
    POST = "post"
    TOF = "tof"
    MPRAGE = "mprage"
    SNAP = "snap"

    @property
    def title_text(self) -> str:
        return {"post": "T1 after contrast", "mprage": "MP-RAGE"}.get(self, self.upper())


SHOWS_HAEMORRHAGE = (Contrast.MPRAGE, Contrast.SNAP)  # In order of preference: the ratio was published for the first.
COMPONENTS_FILE = "models/components.json"  # In a site's bundle.
UNREADABLE = "it cannot be read; `polarwall inspect` says why"  # The cause would name a file, and so perhaps a patient.


@dataclass(frozen=True)
class SeriesFacts:
    """What a result says of one of an exam's other series."""

    label: str  # Its number, as `polarwall inspect` lists it. Empty for a file.
    series_uid: str | None
    description: str | None
    contrast: Contrast | None
    left_out: str | None = None  # Why it is not used.
    fingerprint: str | None = None

    @property
    def sentence(self) -> str:
        title = self.contrast and self.contrast.title_text
        if not self.label:
            return (
                f"The {title} file is left out: {self.left_out}." if self.left_out else f"The {title} is from a file."
            )
        name, use = f"Series {self.label}", f"is left out: {self.left_out}" if self.left_out else f"is the {title}"
        return f"{name} ({self.description}) {use}." if self.description else f"{name} {use}."

    @property
    def is_broken(self) -> bool:
        return self.left_out == UNREADABLE


@dataclass(frozen=True, eq=False)
class Series:
    facts: SeriesFacts
    scan: "Scan | None" = field(default=None, repr=False)  # None if it was left out.


@dataclass(frozen=True, eq=False)
class Registration:
    """The rigid 4 × 4 `matrix` takes LPS mm in the outlined series to the same tissue in another, on one side."""

    side: Side
    contrast: Contrast
    matrix: Array
    agreement: float = 0.0  # Of the two images' edges: 0 by chance, and 1 at the most.
    failure: str | None = None  # The matrix is then the identity, and gives no number.


@dataclass(frozen=True, eq=False)
class MuscleSample:
    """What muscle would give at any point near `origin_mm`, which holds the coil's fall-off."""

    side: Side
    origin_mm: Array  # On the artery.
    centre_mm: Array  # Of the sample.
    fields: dict[Contrast, Array]  # The coefficients of the signal's logarithm: see plaque/muscle.py.


@dataclass(frozen=True, eq=False)
class Classifier:
    """The layers of the small network that proposes components. Each is [inputs + 1, outputs], with its bias last."""

    layers: tuple[Array, ...] = field(repr=False)
    trained_on: str

    @staticmethod
    def parse(text: bytes) -> "Classifier":
        fields = json.loads(text)
        return Classifier(tuple(np.asarray_chkfinite(layer, float) for layer in fields["layers"]), fields["trained_on"])


@dataclass(frozen=True, eq=False)
class Alignment:
    """All that is needed, beside the voxels, to measure any section on every contrast."""

    outlined: Contrast
    series: tuple[SeriesFacts, ...]
    registrations: tuple[Registration, ...] = ()
    muscles: tuple[MuscleSample, ...] = ()
    classifier: Classifier | None = None

    @property
    def option(self) -> str:
        """The `--contrasts` that gives the same series of a DICOM exam again."""
        used = (each for each in self.series if each.label and not each.left_out)
        return ",".join(f"{each.contrast}={each.label}" for each in used) or "none"

    @property
    def others(self) -> list[Contrast]:
        """Those that are used."""
        used = {each.contrast for each in self.series if not each.left_out}
        return [contrast for contrast in Contrast if contrast in used]
