"""Which studies are successive visits of one subject, and the yearly change between them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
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
LOOKING_BACK = 100  # Scans of one subject.
FIRST_VISITS = ("base", "screen")
NUMBER = re.compile(r"\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Visit:
    study: Study
    measured: Measured
    day: date | None = None  # `intervals` fills it in.

    @property
    def label(self) -> str:
        return self.study.known.get("visit", "").casefold()


@dataclass(frozen=True)
class Interval:
    baseline: Visit
    follow_up: Visit

    @property
    def years(self) -> float | None:
        first, second = self.baseline.day, self.follow_up.day
        return (second - first).days / DAYS_A_YEAR if first and second else None


def intervals(visits: Iterable[Visit]) -> Iterator[Interval]:
    """To each scan from the latest of its contrast at an earlier visit. Failing that, from one that says why not."""
    for own in map(_in_order, _subjects(visits)):
        for index, later in enumerate(own):
            earlier = [each for each in own[max(index - LOOKING_BACK, 0) : index] if not _one_visit(each, later)]
            alike = [each for each in earlier if each.measured.scan["contrast"] == later.measured.scan["contrast"]]
            if alike or (earlier and (earlier[-1].label, earlier[-1].day) != (later.label, later.day)):
                yield Interval((alike or earlier)[-1], later)


def changes(baseline: Path, follow_up: Path, years: float | None) -> list[dict[str, Any]]:
    """A row for each artery, from two folders of results."""
    comparison = compared(read_results(baseline), read_results(follow_up), baseline, follow_up)
    warnings = list(comparison.warnings)
    if years is None:
        warnings.append("A date is missing or not year first, so check the order. Write a date column as 2024-01-31.")
    elif years * DAYS_A_YEAR < FEWEST_DAYS:
        warnings.append(f"No yearly change is given for visits under {FEWEST_DAYS} days apart.")
        years = None
    rows, all_found = [], comparison.findings
    for stretch in (each for each in comparison.stretches if each.whole):
        row = plain(change_row(comparison, stretch))
        del row["stretch"]
        for name, change in stretch.changes.items():
            row[name] |= {
                "per_year": years and change.change / years,
                "per_year_interval": years and change.interval / years,
            }
        found = [each for each in all_found if each.pair is stretch.pair and each.artery == stretch.artery]
        findings = " ".join(sentence(comparison, each).replace("−", "-") for each in found)
        rows.append(plain(row) | {"findings": findings, "warnings": " ".join(warnings)})
    return rows


def _one_visit(first: Visit, second: Visit) -> bool:
    return (
        bool(first.label)
        and first.label == second.label
        and (Interval(first, second).years or 0) * DAYS_A_YEAR < FEWEST_DAYS
    )


def _subjects(visits: Iterable[Visit]) -> Iterator[list[Visit]]:
    """By the manifest's subject or, failing that, by a patient ID that does not look like a stand-in."""
    stated, unnamed = defaultdict(list), defaultdict(list)
    for visit in visits:
        if subject := visit.study.known.get("subject"):
            stated[subject.casefold()].append(visit)
        elif (filed := visit.measured.filed) and filed.numbered:
            unnamed[filed.patient].append(visit)
    yield from map(_dated, stated.values())
    for own in map(_dated, unnamed.values()):
        if len(own) <= MOST_UNNAMED_VISITS and len({visit.day for visit in own} - {None}) == len(own):
            yield own


def _dated(own: list[Visit]) -> list[Visit]:
    """All from the manifest or all from DICOM, whose dates an anonymiser may have shifted."""
    typed = [day_of(visit.study.known.get("date", visit.label)) for visit in own]
    if any(typed) or any("date" in visit.study.known for visit in own):
        return [replace(visit, day=day) for visit, day in zip(own, typed, strict=True)]
    return [replace(visit, day=visit.measured.filed.day if visit.measured.filed else None) for visit in own]


def _in_order(own: list[Visit]) -> list[Visit]:
    """By date, or else by the number in names that differ only in that, or else as they were listed."""
    numbered = [visit for visit in own if not visit.label.startswith(FIRST_VISITS)]
    if len({NUMBER.sub("0", visit.label) for visit in numbered}) == 1:
        own = sorted(own, key=lambda v: (not v.label.startswith(FIRST_VISITS), [*map(float, NUMBER.findall(v.label))]))
    return sorted(own, key=lambda visit: visit.day or date.min) if all(visit.day for visit in own) else own
