"""Which studies are successive visits of one subject, and how far apart they are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from polarwall.cohort.outcomes import Measured
from polarwall.cohort.study import Study

DAYS_A_YEAR = 365.25
FEWEST_DAYS = 30  # Between closer visits, a yearly rate would only multiply noise.
FEWEST_YEARS = FEWEST_DAYS / DAYS_A_YEAR
MOST_UNNAMED_VISITS = 12  # An ID that more studies share is an anonymiser's.
LOOKING_BACK = 100  # Scans of one subject.
FIRST_VISITS = ("base", "screen")
NUMBER = re.compile(r"\d+(?:\.\d+)?")


class Dates(StrEnum):
    """The two are never mixed in one interval, since an anonymiser may have shifted the DICOM dates."""

    MANIFEST = "manifest"
    DICOM = "DICOM"


@dataclass(frozen=True)
class Visit:
    study: Study
    measured: Measured

    @property
    def label(self) -> str:
        return self.study.known.get("visit", "").casefold()

    def day(self, dates: Dates) -> date | None:
        if dates == Dates.MANIFEST:
            return self.study.day
        return self.measured.filed.day if self.measured.filed else None


@dataclass(frozen=True)
class Interval:
    baseline: Visit
    follow_up: Visit

    @property
    def dates_from(self) -> Dates | None:
        return next((dates for dates in Dates if self._days_by(dates) is not None), None)

    @property
    def days(self) -> int | None:
        return self._days_by(self.dates_from) if self.dates_from else None

    @property
    def years(self) -> float | None:
        return None if self.days is None else self.days / DAYS_A_YEAR

    @property
    def has_yearly_change(self) -> bool:
        return (self.days or 0) >= FEWEST_DAYS

    @property
    def warnings(self) -> Iterator[str]:
        """Of the dates."""
        typed, filed = self._days_by(Dates.MANIFEST), self._days_by(Dates.DICOM)
        if self.days is None:
            yield "A date is missing, so check the order. For a yearly change, give both in a manifest's date column."
            return
        if typed is None and (self.baseline.study.day or self.follow_up.study.day):
            yield "The manifest has only one of the two dates, so the DICOM study dates are used."
        if typed is not None and filed not in (None, typed):
            yield f"The manifest's dates, which are used, are {typed} days apart, but the DICOM study dates {filed}."
        if not self.has_yearly_change:
            yield f"No yearly change is given for visits under {FEWEST_DAYS} days apart."

    def _days_by(self, dates: Dates) -> int | None:
        first, second = self.baseline.day(dates), self.follow_up.day(dates)
        return (second - first).days if first and second else None


def intervals(visits: Iterable[Visit]) -> Iterator[Interval]:
    """To each scan from the latest of its contrast at an earlier visit. Failing that, from one that says why not."""
    for own in map(_in_order, _subjects(visits)):
        for index, later in enumerate(own):
            earlier = [each for each in own[max(index - LOOKING_BACK, 0) : index] if not _one_visit(each, later)]
            alike = [each for each in earlier if each.measured.scan["contrast"] == later.measured.scan["contrast"]]
            if alike or (earlier and (earlier[-1].label != later.label or Interval(earlier[-1], later).days)):
                yield Interval((alike or earlier)[-1], later)


def _one_visit(first: Visit, second: Visit) -> bool:
    return bool(first.label) and first.label == second.label and not Interval(first, second).has_yearly_change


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
        if len(own) <= MOST_UNNAMED_VISITS and any(len(_days(own, dates)) == len(own) for dates in Dates):
            yield own


def _days(own: list[Visit], dates: Dates) -> set[date]:
    return {day for visit in own if (day := visit.day(dates))}


def _in_order(own: list[Visit]) -> list[Visit]:
    """By date, or else by the number in names that differ only in that, or else as they were listed."""
    numbered = [visit for visit in own if not visit.label.startswith(FIRST_VISITS)]
    if len({NUMBER.sub("0", visit.label) for visit in numbered}) == 1:
        own = sorted(own, key=lambda v: (not v.label.startswith(FIRST_VISITS), [*map(float, NUMBER.findall(v.label))]))
    dates = next((dates for dates in Dates if all(visit.day(dates) for visit in own)), None)
    return sorted(own, key=lambda visit: visit.day(dates) or date.min) if dates else own
