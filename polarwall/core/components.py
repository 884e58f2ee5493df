"""What plaque is made of, and what a reader says of it."""

from dataclasses import dataclass, field
from enum import StrEnum

from polarwall.core.artery import Side
from polarwall.core.contrasts import MuscleSample, Registration
from polarwall.core.geometry import Array


class Component(StrEnum):
    """Where two overlap, the earlier one counts."""

    HAEMORRHAGE = "haemorrhage"
    CALCIUM = "calcium"
    CORE = "core"  # The lipid-rich necrotic core, without the haemorrhage in it.
    ULCER = "ulcer"


class Cap(StrEnum):
    NO_CORE = "no core"
    THICK = "thick"
    THIN = "thin"
    RUPTURED = "ruptured"


@dataclass(frozen=True, eq=False)
class Marking:
    """A component in one section's plane, as a reader drew or accepted it. With no rings, the reader saw none."""

    component: Component
    centre_mm: Array  # Of that section.
    rings_mm: tuple[Array, ...] = field(repr=False)  # Each is [point, 3]. A ring within another is a hole.


@dataclass(frozen=True)
class Statement:
    """What only a reader can say of one side's plaque."""

    side: Side
    cap: Cap
    ulcer: bool
    thrombus: bool

    @property
    def words(self) -> list[str]:
        cap = self.cap if self.cap == Cap.NO_CORE else f"{self.cap} cap"
        return [cap, "ulcer" if self.ulcer else "no ulcer", "thrombus" if self.thrombus else "no thrombus"]


@dataclass(frozen=True, eq=False)
class PlaqueEdits:
    """A reader's work. Each part comes before the automatic one that it replaces."""

    registrations: tuple[Registration, ...] = ()
    muscles: tuple[MuscleSample, ...] = ()
    markings: tuple[Marking, ...] = ()
    statements: tuple[Statement, ...] = ()


NO_EDITS = PlaqueEdits()
