"""A cohort's three tables and its index page."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from polarwall.analysis import Weights
from polarwall.cohort.jobs import STUDIES, Recipe
from polarwall.cohort.outcomes import Failure, Outcome
from polarwall.cohort.study import Study
from polarwall.cohort.visits import Interval, Visit
from polarwall.outputs.destination import BATCH
from polarwall.outputs.plain import cells, plain
from polarwall.outputs.tables import RESEARCH_USE, csv_of
from polarwall.web import render

ARTERIES, FAILURES, CHANGES, INDEX = FILES = ("arteries.csv", "failures.csv", "changes.csv", "index.html")
FORMAT_VERSION = 1
FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")

Row = dict[str, Any]


@dataclass(frozen=True)
class Cohort:
    """In the order in which they were listed."""

    outcomes: Sequence[tuple[Study, Outcome]]
    changes: Sequence[tuple[Interval, list[Row] | Failure]] = ()

    @property
    def measured(self) -> list[Visit]:
        return [Visit(study, outcome) for study, outcome in self.outcomes if not isinstance(outcome, Failure)]

    @property
    def failures(self) -> list[tuple[Study, Failure]]:
        return [(study, outcome) for study, outcome in self.outcomes if isinstance(outcome, Failure)]


def contents(cohort: Cohort, recipe: Recipe, weights: Weights) -> dict[str, bytes]:
    titles = list(cohort.outcomes[0][0].cells)
    failures = ((study, {"fault": each.fault, "cause": each.cause}) for study, each in cohort.failures)
    facts = {"format_version": FORMAT_VERSION, "version": recipe.version, "notice": RESEARCH_USE}
    facts |= {"weights_sha256": weights.sha256, "settings": asdict(recipe.settings)}
    by_need = sorted(cohort.measured, key=lambda visit: visit.measured.need, reverse=True)
    page = render(
        "cohort/assets/index.html", cohort=cohort, visits=by_need, titles=titles, weights=weights, folder=STUDIES
    )
    return {
        BATCH: f"{json.dumps(facts)}\n".encode(),
        ARTERIES: _table(titles, _arteries(cohort), ["status", "side", "artery"]),
        FAILURES: _table(titles, failures, ["fault", "cause"]),
        CHANGES: _table(titles, _changes(cohort), ["baseline_study", "years", "side", "artery"]),
        INDEX: page.encode(errors="replace"),
    }


def _arteries(cohort: Cohort) -> Iterator[tuple[Study, Row]]:
    for visit in cohort.measured:
        measured = visit.measured
        notes = {"outdated": " ".join(measured.outdated), "warnings": " ".join(measured.warnings)}
        for artery in measured.arteries:
            yield visit.study, {"status": measured.status} | artery | measured.scan | notes


def _changes(cohort: Cohort) -> Iterator[tuple[Study, Row]]:
    for interval, rows in cohort.changes:
        before, after = interval.baseline, interval.follow_up
        shared = {"baseline_study": before.study.name, "years": plain(interval.years)}
        last = {"status": after.measured.status, "baseline": {**before.study.cells, "status": before.measured.status}}
        for row in [{"warnings": rows.cause}] if isinstance(rows, Failure) else rows:
            yield after.study, shared | row | last


def _table(titles: list[str], rows: Iterable[tuple[Study, Row]], first: list[str]) -> bytes:
    """The manifest's columns come first. One whose title is taken gets a prefix."""
    flat = [(study, dict(cells({"study": study.name} | row))) for study, row in rows]
    taken = {"study", *first, *(name for _, row in flat for name in row)}
    renamed = [f"manifest_{title}" if title in taken else title for title in titles]
    whole = (dict(zip(renamed, study.cells.values(), strict=True)) | row for study, row in flat)
    safe = ({_as_text(name): _as_text(cell) for name, cell in row.items()} for row in whole)
    text = csv_of(safe, [*map(_as_text, renamed), "study", *first])
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "replace")  # Excel needs the mark for accents.


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell
