"""Every CSV that polarwall writes."""

import codecs
import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO, TextIOWrapper
from typing import Any

from polarwall.outputs.plain import cells

FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")


def csv_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """A row's nested values are named as by `cells`. What it lacks is blank, and what `columns` lacks is left out."""
    with TextIOWrapper(file := BytesIO(), "utf-8", "replace", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(_as_text, columns))
        for row in rows:
            named = dict(cells(row))
            writer.writerow([_as_text(named.get(column)) for column in columns])
        text.flush()
        content = file.getvalue()
    return content if content.isascii() else codecs.BOM_UTF8 + content  # Excel needs the mark for accents.


def csv_of(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """With the columns that the rows have."""
    rows = list(rows)
    return csv_bytes(list(dict.fromkeys(name for row in rows for name, _ in cells(row))), rows)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, bool):
        return str(cell).lower()
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell
