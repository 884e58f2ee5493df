"""A CSV as a spreadsheet saves it: with any delimiter, and perhaps a title above the header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.reading.damage import refusing_damage

DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Sheet:
    titles: list[str]  # As they were typed.
    rows: list[tuple[str, list[str]]]  # Each row that holds anything: its place, for messages, and its cells.

    @property
    def columns(self) -> list[str]:
        return columns_of(self.titles)


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str], max_bytes: int, errors: str) -> Sheet:
    """`errors` is Python's handling of what is not UTF-8."""
    with refusing_damage(path):
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is over the limit of {max_bytes / 1e6:g} MB for such a table. Check the path.")
        try:
            lines = StringIO(path.read_text(encoding="utf-8-sig", errors=errors)).readlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not text in UTF-8. Save it as CSV UTF-8.") from error
        start, delimiter, titles = _find_header(path, lines, required)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        rows = [(f"Line {start + reader.line_num} of {path}", [cell.strip() for cell in cells]) for cells in reader]
    columns = columns_of(titles)
    if twice := [column for column in (*required, *optional) if columns.count(column) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    return Sheet(titles, [(place, cells) for place, cells in rows if any(cells) and not _repeats(cells, titles)])


def columns_of(titles: Sequence[str]) -> list[str]:
    """`X (mm)` is `x_mm`."""
    return ["_".join(re.findall(r"[^\W_]+", title.lower())) for title in titles]


def _repeats(cells: list[str], titles: list[str]) -> bool:
    """As where two files were joined."""
    return len(cells) == len(titles) and columns_of(cells) == columns_of(titles)


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and titles."""
    for number, line in enumerate(lines, 1):
        splits = (
            (delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for delimiter in (DELIMITERS if required[0] in line.lower() else "")
        )
        if fitting := [split for split in splits if set(required) <= set(columns_of(split[1]))]:
            delimiter, titles = max(fitting, key=lambda split: len(split[1]))
            return number, delimiter, [title.strip() for title in titles]
    wanted = f"the column{'s' * (len(required) > 1)} {', '.join(required)}"
    raise InputError(f"{path} has no header with {wanted}. Add one, and save as CSV UTF-8.")
