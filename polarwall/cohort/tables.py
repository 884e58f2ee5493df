"""A cohort's tables. Their columns are the same whatever the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from polarwall.cohort.changes import ARTERY_COLUMNS, ENDPOINT_COLUMNS, Changes, Row
from polarwall.cohort.jobs import SCAN_FACTS
from polarwall.cohort.outcomes import Failure
from polarwall.cohort.results import Cohort
from polarwall.cohort.study import Study
from polarwall.cohort.visits import Interval
from polarwall.core.artery import Side
from polarwall.outputs.destination import RESULTS
from polarwall.outputs.plain import plain
from polarwall.outputs.tables import ARTERY_COLUMNS as SUMMARY_COLUMNS
from polarwall.outputs.tables import SECTION_COLUMNS

ARTERIES, FAILURES, SECTIONS = "arteries.csv", "failures.csv", "sections.csv"
CHANGES, ENDPOINTS, GRADES = "changes.csv", "endpoints.csv", "grades.csv"
PAIR_COLUMNS = ("study", "baseline_study", "years", "dates_from")

Rows = Iterator[tuple[Study, Row]]


@dataclass(frozen=True)
class Table:
    name: str
    own_columns: tuple[str, ...]  # Those that do not come from the manifest.
    rows: Callable[[Cohort, Path], Rows]  # The path is the folder of the studies' results.

    def columns(self, titles: list[str]) -> list[str]:
        """The manifest's come first, and those of an earlier visit last. A title that is taken gets a prefix."""
        return [*self._renamed(titles), *self.own_columns, *self._of_baseline(titles)]

    def whole_rows(self, cohort: Cohort, studies: Path) -> Iterator[Row]:
        for study, row in self.rows(cohort, studies):
            whole = dict(zip(self._renamed(list(study.cells)), study.cells.values(), strict=True))
            if baseline := row.pop("baseline", None):
                whole |= zip(self._of_baseline(list(baseline.cells)), baseline.cells.values(), strict=True)
            yield whole | {"study": study.name} | row

    def _renamed(self, titles: list[str]) -> list[str]:
        taken = {*self.own_columns, *self._of_baseline(titles)}
        return [f"manifest_{title}" if title in taken else title for title in titles]

    def _of_baseline(self, titles: list[str]) -> list[str]:
        if "baseline_study" not in self.own_columns:
            return []
        return [f"baseline_{'manifest_' * (f'baseline_{title}' in self.own_columns)}{title}" for title in titles]


def _arteries(cohort: Cohort, studies: Path) -> Rows:
    for visit in cohort.measured:
        measured = visit.measured
        standing = {"status": measured.status, "version": measured.version, "outdated": " ".join(measured.outdated)}
        for artery in measured.arteries:
            cautions = {"image_grade": measured.grade_of(artery["side"]), "warnings": " ".join(measured.warnings)}
            yield visit.study, standing | artery | measured.scan | cautions


def _sections(cohort: Cohort, studies: Path) -> Rows:
    for visit in cohort.measured:
        results = msgspec.json.decode((studies / visit.study.name / RESULTS).read_bytes())
        for artery in results["arteries"]:
            shared = {name: artery[name] for name in ("side", "artery", "from_bifurcation")}
            for section in artery["sections"]:
                yield visit.study, {"status": visit.measured.status} | shared | section


def _grades(cohort: Cohort, studies: Path) -> Rows:
    """A side may be graded though it has no artery, and so no row in the other tables."""
    for visit in cohort.measured:
        for grade in visit.measured.grades:
            row = {"side": grade.side, "image_grade": grade.quality, "reason": grade.reason}
            yield visit.study, {"status": visit.measured.status} | row


def _failures(cohort: Cohort, studies: Path) -> Rows:
    for study, failure in cohort.failures:
        yield study, {"fault": failure.fault, "cause": failure.cause}


def _changes(cohort: Cohort, studies: Path) -> Rows:
    for interval, found in cohort.changes:
        for row in [{}] if isinstance(found, Failure) else found.arteries:
            yield interval.follow_up.study, row | _pair(interval, found, row.get("side"))


def _endpoints(cohort: Cohort, studies: Path) -> Rows:
    for interval, found in cohort.changes:
        blank: list[Row] = [{"side": side, "window_is_covered": False} for side in Side]
        for row in blank if isinstance(found, Failure) else found.endpoints:
            yield interval.follow_up.study, row | _pair(interval, found, row.get("side"))


def _pair(interval: Interval, found: Changes | Failure, side: str | None) -> Row:
    """What every row of two visits has."""
    before, after = interval.baseline, interval.follow_up
    warnings = [found.cause] if isinstance(found, Failure) else list(found.warnings)
    for name, visit in (("Baseline", before), ("Follow-up", after)):
        warnings += [text for each in visit.measured.warnings if (text := f"{name}: {each}") not in warnings]
    return {
        "baseline": before.study,
        "baseline_study": before.study.name,
        "years": plain(interval.years),
        "dates_from": interval.dates_from,
        "status": after.measured.status,
        "baseline_status": before.measured.status,
        "image_grade": after.measured.grade_of(side),
        "baseline_image_grade": before.measured.grade_of(side),
        "warnings": " ".join([*interval.warnings, *warnings]),
    }


_STANDING = ("warnings", "status", "baseline_status", "image_grade", "baseline_image_grade")
_OF_STUDY = (*SCAN_FACTS, "version", "outdated", "image_grade", "warnings")
TABLES = (
    Table(ARTERIES, ("study", "status", *SUMMARY_COLUMNS, *_OF_STUDY), _arteries),
    Table(SECTIONS, ("study", "status", *SECTION_COLUMNS), _sections),
    Table(CHANGES, (*PAIR_COLUMNS, *ARTERY_COLUMNS, *_STANDING), _changes),
    Table(ENDPOINTS, (*PAIR_COLUMNS, *ENDPOINT_COLUMNS, *_STANDING), _endpoints),
    Table(GRADES, ("study", "status", "side", "image_grade", "reason"), _grades),
    Table(FAILURES, ("study", "fault", "cause"), _failures),
)
