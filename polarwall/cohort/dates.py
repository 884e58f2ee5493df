"""A manifest's dates, as people type them and spreadsheets save them. None is ever guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from polarwall.comparison.filed import day_of
from polarwall.core.errors import InputError

REMEDY = "Write dates year first, as in 2024-01-31."
TIME = re.compile(r"[ T,]+\d\d?:\d\d.*")
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE)  # Also the t of Sept.
SERIAL = re.compile(r"([2-7]\d{4})([.,]\d*)?")  # A spreadsheet's count of days, from 1954 to 2119.
SERIAL_ZERO = date(1899, 12, 30)
CERTAIN = "certain"
NAMED_MONTH = [
    form.replace("M", month)
    for form in ("%d M %Y", "M %d %Y", "%Y M %d", "%d M %y", "M %d %y")
    for month in ("%b", "%B")
]
ORDERS = {  # Of a date in numbers alone.
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),
}


def days_in(cells: Mapping[str, str]) -> dict[str, date]:
    """The cells of one column, by their places. A date such as 25/03/2024 settles the order of the others."""
    readings = {place: _readings(text) for place, text in cells.items()}
    orders = set(ORDERS)
    for place, own in readings.items():
        if not own:
            raise InputError(f"{place} has the date {cells[place]!r}, which names no single day. {REMEDY}")
        if CERTAIN not in own:
            orders &= own.keys()
        if not orders:
            raise InputError(f"{place} has the date {cells[place]!r}, in another order than those above it. {REMEDY}")
    days = {}
    for place, own in readings.items():
        first, *others = sorted({day for order, day in own.items() if order in (CERTAIN, *orders)})
        if others:
            raise InputError(f"{place} has the date {cells[place]!r}, which may be {first} or {others[0]}. {REMEDY}")
        days[place] = first
    return days


def is_date(visit: str) -> bool:
    """Whether a visit's name is one. A bare number is not, and nor is 1.1.10."""
    return bool(re.search(r"\d{4}", visit) and not SERIAL.fullmatch(visit) and _readings(visit))


def _readings(text: str) -> dict[str, date]:
    """The day that it would be in each order."""
    text = TIME.sub("", text.lstrip("'"))
    if day := day_of(text):
        return {CERTAIN: day}
    if serial := SERIAL.fullmatch(text):
        return {CERTAIN: SERIAL_ZERO + timedelta(int(serial[1]))}
    words = " ".join(re.findall(r"\d+|[a-zA-Z]+", ORDINAL.sub("", WEEKDAY.sub("", text))))
    if day := _parsed(words, *NAMED_MONTH, "%Y %m %d"):
        return {CERTAIN: day}
    orders = ["day first"] if re.fullmatch(r"\d\d?\. ?\d\d?\. ?\d{4}", text) else ORDERS  # As all who use dots mean it.
    return {order: day for order in orders if (day := _parsed(words, *ORDERS[order]))}


def _parsed(words: str, *formats: str) -> date | None:
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(words, form).date()
    return None
