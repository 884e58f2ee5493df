"""A study of a cohort, and the name of its folder of results."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from pathlib import Path, PurePosixPath

from polarwall.core.errors import InputError

MAX_STUDIES = 100_000
LONGEST_NAME = 80
ENDING = re.compile(r"(/dicom|\.(nii|nii\.gz|nrrd|nhdr|mha|mhd|zip|dcm))$", re.IGNORECASE)
PLAIN = re.compile(r"\w[\w. /-]*")


@dataclass(frozen=True)
class Study:
    path: Path
    shown: str  # Its path from the cohort's folder, or as the manifest has it, with forward slashes.
    cells: Mapping[str, str]  # For the tables, by the manifest's own titles.
    known: Mapping[str, str] = field(default_factory=dict)  # Whichever of subject, visit, date and series are given.
    problem: str | None = None  # Why there is no point in trying it.
    name: str = ""
    day: date | None = None  # As the manifest has it.


def named(studies: Iterable[Study], cohort: Path) -> list[Study]:
    """A name follows from the study's own path and series, so it stays as the cohort grows or is sorted."""
    found = list(islice(studies, MAX_STUDIES + 1))
    if len(found) > MAX_STUDIES:
        raise InputError(f"{cohort} has more than the limit of {MAX_STUDIES:,} studies. Split it.")
    counts = Counter(_name(study).casefold() for study in found)
    repeats: Counter[str] = Counter()
    for index, study in enumerate(found):
        name = _name(study, alike=counts[_name(study).casefold()] > 1)
        repeats[name] += 1
        found[index] = replace(study, name=name if repeats[name] == 1 else f"{name}-{repeats[name]}")
    return found


def _name(study: Study, alike: bool = False) -> str:
    """Where the name cannot hold all of the path, a digest of that follows it."""
    series = study.known.get("series")
    text = ENDING.sub("", str(PurePosixPath(study.shown))) + (f"/series-{series}" if series else "")
    name = re.sub(r"[^\w.-]+", "_", text).encode()[-LONGEST_NAME:].decode(errors="ignore").strip("._-")
    if PLAIN.fullmatch(text) and len(name) == len(text) and not alike:
        return name
    digest = hashlib.sha256(ascii((str(PurePosixPath(study.shown)), series)).encode()).hexdigest()
    return f"{name or 'study'}-{digest[:8]}"
