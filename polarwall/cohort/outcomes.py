"""What became of one study."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from polarwall.analysis import Grade
from polarwall.comparison.filed import Filed
from polarwall.core.errors import InputError, NoArteryError


class Status(StrEnum):
    AUTOMATIC = "automatic"
    IN_REVIEW = "in review"  # The results do not have the reader's edits yet.
    REVIEWED = "reviewed"
    STALE = "stale"  # A reader has worked on it, and it would otherwise have been analysed again.


class Fault(StrEnum):
    REFUSED = "input refused"
    NO_ARTERY = "no artery"
    TIMED_OUT = "timed out"
    CRASHED = "crashed"
    INTERNAL = "internal fault"


@dataclass(frozen=True)
class Failure:
    fault: Fault
    cause: str


@dataclass(frozen=True)
class Measured:
    status: Status
    fresh: bool  # Whether this run analysed it.
    outdated: tuple[str, ...]  # What has changed since a stale study was analysed.
    scan: dict[str, Any]
    fingerprint: str
    warnings: tuple[str, ...]
    arteries: tuple[dict[str, Any], ...]  # Each one's own fields and its summary, as in results.json.
    filed: Filed | None
    version: str  # Of the polarwall that made the results.
    input_found: bool = True  # A corrected study keeps its numbers even if its input cannot be read.
    grades: tuple[Grade, ...] = ()  # Of a finished review.

    def grade_of(self, side: str | None) -> str | None:
        return next((grade.quality for grade in self.grades if grade.side == side), None)

    def total(self, name: str) -> float:
        return sum(artery.get(name) or 0 for artery in self.arteries)

    def most(self, name: str) -> float | None:
        return max((artery[name] for artery in self.arteries if artery.get(name) is not None), default=None)

    @property
    def marked_share(self) -> float:
        """A stretch that was not seen is in no length, and needs a reader most of all."""
        unseen_mm = self.total("unseen_length_mm")
        return (self.total("marked_length_mm") + unseen_mm) / (self.total("length_mm") + unseen_mm or 1)

    @property
    def need(self) -> tuple[float, ...]:
        """Of review. A higher one comes first."""
        standing = (self.status == Status.STALE, self.status != Status.REVIEWED, bool(self.warnings))
        return (*standing, self.marked_share, self.most("uncertainty") or 0)


Outcome = Measured | Failure


def caught[Result](function: Callable[..., Result], *arguments: object) -> Result | Failure:
    """An unforeseen error is given by its kind and place, since its text could quote a patient's details."""
    try:
        return function(*arguments)
    except InputError as error:
        return Failure(Fault.REFUSED, str(error).replace("--series", "a manifest's series column"))
    except NoArteryError as error:
        return Failure(Fault.NO_ARTERY, str(error).replace("with --centres", "in `polarwall review`"))
    except OSError as error:
        return Failure(Fault.REFUSED, f"Cannot use {error.filename}: {error.strerror}. Check the disk.")
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{type(error).__name__} at line {frame.lineno} of {Path(frame.filename).name}"
        return Failure(Fault.INTERNAL, f"{place}. `polarwall analyze` on this study shows more.")
