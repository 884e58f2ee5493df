"""A cohort as a CSV, with a row for each study."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from polarwall.cohort.dates import days_in, is_date
from polarwall.cohort.study import Study
from polarwall.core.errors import InputError
from polarwall.reading.damage import printable
from polarwall.reading.sheets import DELIMITERS, read_sheet

MAX_BYTES = 100_000_000
KNOWN = ("subject", "visit", "date", "series")
BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "#ref!", "#value!")


def listed_studies(manifest: Path) -> list[Study]:
    """Paths are from the manifest's own folder. A visit's name may be its date."""
    studies = dict(_rows(manifest))
    dates = {place: study.known["date"] for place, study in studies.items() if "date" in study.known}
    visits = {place: study.known.get("visit", "") for place, study in studies.items() if place not in dates}
    days = days_in(dates) | days_in({place: visit for place, visit in visits.items() if is_date(visit)})
    return [replace(study, day=days.get(place)) for place, study in studies.items()]


def _rows(manifest: Path) -> Iterator[tuple[str, Study]]:
    """Each with its place, for messages."""
    sheet = read_sheet(manifest, ["path"], KNOWN, MAX_BYTES, "strict")
    columns, titles = sheet.columns, _distinct(sheet.titles)
    if not sheet.rows:
        raise InputError(f"{manifest} has no studies. Add a row for each, below the header.")
    for place, cells in sheet.rows:
        if any(cells[len(columns) :]):
            raise InputError(f"{place} has more cells than the header. Put quotes around text that has a comma.")
        if any(_swallowed(cell, columns) for cell in cells):
            raise InputError(f"{place} ends a cell that runs over other rows. Close the quote that opens it.")
        pairs = list(zip_longest(columns, cells[: len(columns)], fillvalue=""))
        typed = dict(pairs)["path"]
        known = {column: _normalised(cell) for column, cell in pairs if column in KNOWN}
        known = {column: cell for column, cell in known.items() if cell.casefold() not in BLANKS}
        if re.fullmatch(r"\d+[.,]0+", known.get("series", "")):  # As a column with blanks comes out of pandas.
            known["series"] = known["series"].rstrip("0")[:-1]
        shown = typed.strip('"').replace("\\", "/")
        own = {title: cell for title, (_, cell) in zip(titles, pairs, strict=True) if title}
        problem = None if shown else f"{place} has no path. Fill it in, or remove the row."
        path = manifest.absolute().parent / os.path.expanduser(shown)  # noqa: PTH111
        yield place, Study(path, shown, own, known, problem)


def _normalised(cell: str) -> str:
    """So that two cells which look alike name one subject, or one visit."""
    return " ".join(printable(unicodedata.normalize("NFKC", cell)).split())


def _swallowed(cell: str, columns: list[str]) -> bool:
    """A note may have several lines, but not lines that each look like a row."""
    lines = cell.split("\n")[1:]
    return bool(lines) and all(any(line.count(mark) >= len(columns) - 1 for mark in DELIMITERS) for line in lines)


def _distinct(titles: list[str]) -> list[str]:
    """A title that is repeated gets its column's number. Columns without one are left out."""
    return [f"{title} {at + 1}" if title and title in titles[:at] else title for at, title in enumerate(titles)]
