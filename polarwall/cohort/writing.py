"""A cohort's files: its tables, their dictionary, and its index page."""

import json
from dataclasses import asdict
from pathlib import Path

from polarwall.cohort.dictionary import DICTIONARY, dictionary_csv
from polarwall.cohort.jobs import Recipe
from polarwall.cohort.outcomes import Measured
from polarwall.cohort.results import Cohort
from polarwall.cohort.study import Study
from polarwall.cohort.tables import TABLES
from polarwall.measurement.weights import Weights
from polarwall.outputs.destination import STUDIES
from polarwall.outputs.spreadsheet import csv_bytes
from polarwall.outputs.tables import RESEARCH_USE
from polarwall.web import render

INDEX = "index.html"
FILES = (*(table.name for table in TABLES), DICTIONARY, INDEX)
FORMAT_VERSION = 1


def record(cohort: Cohort, source: Path, listed: list[Study], recipe: Recipe) -> bytes:
    """batch.json. `listed` are the studies under the names that they have in `source`."""
    pairs = zip(listed, cohort.outcomes, strict=True)
    facts = {
        "format_version": FORMAT_VERSION,
        "version": recipe.version,
        "notice": RESEARCH_USE,
        "weights_sha256": recipe.weights_sha256,
        "settings": asdict(recipe.settings),
        "cohort": str(source.absolute()),
        "folders": {study.name: kept.name for study, (kept, outcome) in pairs if isinstance(outcome, Measured)},
    }
    return f"{json.dumps(facts)}\n".encode()


def contents(cohort: Cohort, recipe: Recipe, weights: Weights) -> dict[str, bytes]:
    titles = list(cohort.outcomes[0][0].cells)
    by_need = sorted(cohort.measured, key=lambda visit: visit.measured.need, reverse=True)
    links = {"folder": STUDIES, "tables": [name for name in FILES if name != INDEX]}
    page = render("cohort/assets/index.html", cohort=cohort, visits=by_need, titles=titles, weights=weights, **links)
    studies = recipe.output / STUDIES
    return {
        **{table.name: csv_bytes(table.columns(titles), table.whole_rows(cohort, studies)) for table in TABLES},
        DICTIONARY: dictionary_csv(titles),
        INDEX: page.encode(errors="replace"),
    }
