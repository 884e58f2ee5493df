"""Which studies are successive visits of one subject, and the yearly change between them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise, product
from pathlib import Path
from typing import Any

from polarwall.cohort.outcomes import Measured
from polarwall.cohort.study import Study
from polarwall.comparison import compared
from polarwall.comparison.filed import day_of
from polarwall.comparison.writing import change_row, sentence
from polarwall.outputs.plain import plain
from polarwall.outputs.saved import read_results

DAYS_A_YEAR = 365.25
FEWEST_DAYS = 30  # Between closer visits, a yearly rate would only multiply noise.
MOST_UNNAMED_VISITS = 12  # An ID that more studies share is an anonymiser's.


@dataclass(frozen=True)
class Visit:
    study: Study
    measured: Measured

    @property
    def day(self) -> date | None:
        typed, filed = self.study.known, self.measured.filed
        return day_of(typed.get("date", "")) or day_of(typed.get("visit", "")) or (filed.day if filed else None)


@dataclass(frozen=True)
class Interval:
    baseline: Visit
    follow_up: Visit

    @property
    def years(self) -> float | None:
        first, second = self.baseline.day, self.follow_up.day
        return (second - first).days / DAYS_A_YEAR if first and second else None


def intervals(visits: Iterable[Visit]) -> Iterator[Interval]:
    """From each visit to the next. Where a visit has several scans, those of one contrast are paired."""
    for own in _subjects(visits):
        for earlier, later in pairwise(_in_order(own)):
            pairs = [Interval(*pair) for pair in product(earlier, later)]
            alike = [p for p in pairs if p.baseline.measured.scan["contrast"] == p.follow_up.measured.scan["contrast"]]
            yield from alike or pairs[:1]


def changes(baseline: Path, follow_up: Path, years: float | None) -> list[dict[str, Any]]:
    """A row for each artery, from two folders of results."""
    comparison = compared(read_results(baseline), read_results(follow_up), baseline, follow_up)
    warnings = list(comparison.warnings)
    if years is None:
        warnings.append("No yearly change is given without both dates. Add a date column, written as 2024-01-31.")
    elif years * DAYS_A_YEAR < FEWEST_DAYS:
        warnings.append(f"No yearly change is given for visits under {FEWEST_DAYS} days apart.")
        years = None
    rows = []
    for stretch in (each for each in comparison.stretches if each.whole):
        row = plain(change_row(comparison, stretch))
        del row["stretch"]
        for name, change in stretch.changes.items():
            row[name] |= {
                "per_year": years and change.change / years,
                "per_year_interval": years and change.interval / years,
            }
        found = [each for each in comparison.findings if each.pair is stretch.pair and each.artery == stretch.artery]
        findings = " ".join(sentence(comparison, each).replace("−", "-") for each in found)
        rows.append(plain(row) | {"findings": findings, "warnings": " ".join(warnings)})
    return rows


def _subjects(visits: Iterable[Visit]) -> Iterator[list[Visit]]:
    """By the manifest's subject or, failing that, by a patient ID that does not look like a stand-in."""
    stated, unnamed = defaultdict(list), defaultdict(list)
    for visit in visits:
        if subject := visit.study.known.get("subject"):
            stated[subject.casefold()].append(visit)
        elif (filed := visit.measured.filed) and filed.numbered:
            unnamed[filed.patient].append(visit)
    yield from stated.values()
    for own in unnamed.values():
        if len(own) <= MOST_UNNAMED_VISITS and len({visit.day for visit in own} - {None}) == len(own):
            yield own


def _in_order(own: list[Visit]) -> list[list[Visit]]:
    """The scans of each visit: by date, or else by the numbers in the visits' names, or else as they were listed."""
    by_name: dict[str, list[Visit]] = defaultdict(list)
    for visit in own:
        by_name[visit.study.known.get("visit", visit.study.shown).casefold()].append(visit)
    days = {name: scans[0].day for name, scans in by_name.items()}
    numbers = {name: [*map(float, re.findall(r"\d+(?:\.\d+)?", name))] for name in by_name}
    order: dict[str, Any] = numbers if len({*map(tuple, numbers.values())}) == len(numbers) else dict.fromkeys(days, 0)
    if all(days.values()):
        order = {name: (days[name], order[name]) for name in days}
    return [by_name[name] for name in sorted(by_name, key=order.__getitem__)]
