"""Centres files: lumen centres in a CSV, as a spreadsheet saves it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from polarwall.core.artery import Name, Reason, Side, State, Verdict
from polarwall.core.centreline import DOUBTFUL_SCORE, Centreline
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.reading.sheets import read_sheet

MAX_BYTES = 5_000_000
MAX_CENTRES = 5_000  # Six arteries at 1 mm need under 1,000.
MAX_COORDINATE_MM = 5_000.0  # Beyond any scanner's table.
COORDINATES = ("x_mm", "y_mm", "z_mm")
REQUIRED = ("side", *COORDINATES)
SIDES = {"left": Side.LEFT, "right": Side.RIGHT, "l": Side.LEFT, "r": Side.RIGHT}
NAMES = {name.lower(): name for name in Name}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def read_centres(path: str | PathLike[str]) -> list[Centreline]:
    """One Centreline for each side and artery, in the file's order."""
    path = Path(path)
    points: dict[tuple[Side, Name], list[list[float]]] = defaultdict(list)
    rows: dict[tuple[Side, Name], list[dict[str, str]]] = defaultdict(list)
    marks: set[str] = set()
    for count, (place, row) in enumerate(_rows(path), 1):
        if count > MAX_CENTRES:
            raise InputError(f"{path} has more than the limit of {MAX_CENTRES:,} centres. Keep about one a millimetre.")
        if row.get("verdict", "").lower() == Verdict.REJECTED:
            continue
        side = _word(place, "side", row["side"], SIDES)
        name = _word(place, "artery", row.get("artery", Name.CAROTID), NAMES)
        point = [_coordinate(place, column, row[column]) for column in COORDINATES]
        marks |= {mark for mark in ".," for column in COORDINATES if mark in row[column]}
        if len(marks) > 1:
            raise InputError(f"{place} mixes decimal points with commas, so one may mark thousands. Use only one kind.")
        if points[side, name][-1:] == [point]:
            raise InputError(f"{place} repeats the previous centre of the {side} {name}. Remove one of the two.")
        points[side, name].append(point)
        rows[side, name].append(row)
    if not points:
        raise InputError(f"{path} has no centres. Add a row for each, below the header.")
    apexes = {
        side: _apex_mm(*((points.get((side, n), []), rows[side, n]) for n in (Name.CCA, Name.ICA))) for side in Side
    }
    return [_line(side, name, line, rows[side, name], apexes[side]) for (side, name), line in points.items()]


def _line(
    side: Side, name: Name, points: list[list[float]], rows: list[dict[str, str]], apex_mm: Array | None
) -> Centreline:
    """A sections.csv keeps its doubts about a centre, until a reader has looked at it."""
    judged = (Verdict.ACCEPTED, Verdict.EDITED)
    reasons = ["" if row.get("verdict", "").lower() in judged else row.get("review_reason", "") for row in rows]
    scores = np.array([DOUBTFUL_SCORE if Reason.DOUBTFUL in each else 1 for each in reasons])
    states = tuple(State.BRIDGED if Reason.INTERPOLATED in each else State.GIVEN for each in reasons)
    return Centreline(side, np.array(points), (name,) * len(points), scores, apex_mm, states)


def _apex_mm(*arteries: tuple[list[list[float]], list[dict[str, str]]]) -> Array | None:
    """Where a sections.csv has position 0, from the points and rows of a side's common and internal carotid."""
    common, internal = (
        sorted(
            (float(text.replace(",", ".")), point)
            for point, row in zip(points, rows, strict=True)
            if NUMBER.fullmatch(text := row.get("position_mm", "").replace("−", "-"))
        )
        for points, rows in arteries
    )
    if not (common and internal and common[-1][0] < 0 < internal[0][0]):
        return None
    (before, below), (after, above) = common[-1], internal[0]
    return np.average([below, above], axis=0, weights=[after, -before])


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row that holds anything, by column, with its place for messages."""
    # The columns that count are ASCII, so a note in another encoding does no harm.
    sheet = read_sheet(path, REQUIRED, ["artery"], MAX_BYTES, "replace")
    columns = sheet.columns
    for place, cells in sheet.rows:
        if cells[0].startswith("#"):
            continue
        if _overflows(cells, columns):
            raise InputError(f"{place} has more cells than the header. With decimal commas, separate cells by ';'.")
        yield place, dict(zip(columns, cells + [""] * len(columns), strict=False))


def _overflows(cells: list[str], columns: list[str]) -> bool:
    """Whether a decimal comma may have split a cell. A blank last column of notes would hide that."""
    last = max(index for index, column in enumerate(columns) if column)
    return any(cells[last + 1 :]) or (len(cells) > len(columns) and columns[last] not in (*REQUIRED, "artery"))


def _word[T](place: str, column: str, text: str, meanings: Mapping[str, T]) -> T:
    if text.lower() not in meanings:
        choices = ", ".join(dict.fromkeys(map(str, meanings.values())))
        raise InputError(f"{place} has {text[:40]!r} for {column}. Write one of: {choices}.")
    return meanings[text.lower()]


def _coordinate(place: str, column: str, text: str) -> float:
    """The decimal mark may be a point or a comma."""
    number = text.replace("−", "-")
    if not NUMBER.fullmatch(number) or abs(value := float(number.replace(",", "."))) > MAX_COORDINATE_MM:
        raise InputError(f"{place} has {text[:40]!r} for {column}. Write a position in millimetres, such as -12.5.")
    return value
