"""sections.csv and results.json. saved.py reads the latter back."""

import csv
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from io import StringIO
from typing import Any

import numpy as np

from polarwall import __version__
from polarwall.analysis import Analysis, Review
from polarwall.core.artery import Artery, Section
from polarwall.core.scan import Scan
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.intervals import intervals_of
from polarwall.measurement.measures import measure
from polarwall.outputs.labels import label_values
from polarwall.outputs.plain import cells, plain

FORMAT_VERSION = 1
RESEARCH_USE = "For research use only. polarwall is not a medical device."
FIRST_COLUMNS = ("side", "artery", "position_mm", "x_mm", "y_mm", "z_mm")
SHAPE = ("normal", "direction", "lumen_mm", "outer_mm")  # What results.json has of a section, and sections.csv has not.
REASONS_JOINED_BY = " + "
FINGERPRINT_STRIDE = 4
AFFINE_DECIMALS = 7  # Its rounding adds up over a thousand voxels.


def summary_of(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    """The numbers that results.json and the SR both give."""
    return plain(analysis.summary(artery))


def sections_csv(analysis: Analysis) -> str:
    rows = (
        {"side": artery.side, "artery": artery.name}
        | row_of(section, analysis.weights.calibration)
        | {"from_bifurcation": artery.from_bifurcation}
        for artery in analysis.arteries
        for section in artery.sections
    )
    return csv_of(rows, FIRST_COLUMNS)


def csv_of(rows: Iterable[dict[str, Any]], first_columns: Sequence[str]) -> str:
    flat = [dict(cells(row)) for row in rows]
    columns = dict.fromkeys([*first_columns, *(name for row in flat for name in row)])
    writer = csv.DictWriter(text := StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(flat)
    return text.getvalue()


def results_json(analysis: Analysis) -> str:
    results = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "notice": RESEARCH_USE,
        "label": analysis.label,
        "weights": asdict(analysis.weights),
        "settings": asdict(analysis.settings),
        "scan": scan_facts(analysis.scan),
        "warnings": analysis.warnings,
        "side_is_guessed": analysis.side_is_guessed,
        "arteries": [_artery(analysis, artery) for artery in analysis.arteries],
        "review": analysis.review and _review(analysis, analysis.review),
    }
    return json.dumps(results, allow_nan=False) + "\n"


def scan_facts(scan: Scan) -> dict[str, Any]:
    source = scan.source
    return {
        "series_uid": source.series_uid,
        "series_number": source.series_number,
        "description": source.description,
        "contrast": source.contrast,
        "scanner": source.scanner,
        "shape": scan.voxels.shape,
        "spacing_mm": plain(scan.grid.spacing_mm),
        "affine": plain(scan.affine, AFFINE_DECIMALS),
        "fingerprint": fingerprint(scan),
        "wall_is_measurable": scan.wall_is_measurable,
    }


def fingerprint(scan: Scan) -> str:
    """Tells scans apart by their voxels, in whatever order and type those were stored."""
    some = scan.upright().voxels[:, ::FINGERPRINT_STRIDE, ::FINGERPRINT_STRIDE]
    return hashlib.sha256(np.ascontiguousarray(some, "<f4").data).hexdigest()


@lru_cache(maxsize=4096)  # Three outputs ask for each.
def row_of(section: Section, calibration: Calibration) -> dict[str, Any]:
    """A section's columns: its place, its measures, and then its other fields."""
    place = dict(zip(FIRST_COLUMNS[2:], (section.position_mm, *section.centre_mm), strict=True))
    others = {name: value for name, value in vars(section).items() if name not in (*SHAPE, "centre_mm", "reasons")}
    marks = {"needs_review": section.needs_review, "review_reason": REASONS_JOINED_BY.join(section.reasons)}
    return plain(place) | plain(measure(section)) | plain(intervals_of(section, calibration)) | plain(others) | marks


def artery_facts(artery: Artery) -> dict[str, Any]:
    """Every field but the sections. A new one with a default is written and read back with no more ado."""
    others = {name: value for name, value in vars(artery).items() if name not in ("side", "name", "sections")}
    return {"side": artery.side, "artery": artery.name} | plain(others)


def _artery(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    lumen, wall = label_values(artery)
    return {
        **artery_facts(artery),
        "labels": {"lumen": lumen, "wall": wall},
        "summary": summary_of(analysis, artery),
        "sections": [
            row_of(each, analysis.weights.calibration) | {name: plain(getattr(each, name)) for name in SHAPE}
            for each in artery.sections
        ],
    }


def _review(analysis: Analysis, review: Review) -> dict[str, Any]:
    before = replace(analysis, arteries=review.automatic, review=None)
    return plain(replace(review, automatic=())) | {"automatic": [_artery(before, each) for each in before.arteries]}
