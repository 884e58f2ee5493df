"""The rows of the tables, and results.json, which saved.py reads back."""

import json
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from polarwall.analysis import Analysis, Review
from polarwall.core.artery import Artery, Scores, Section
from polarwall.core.scan import Scan
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.intervals import Intervals, intervals_of
from polarwall.measurement.marked import MarkedStretch
from polarwall.measurement.measures import Measures, measure
from polarwall.measurement.summary import Summary
from polarwall.outputs.labels import label_values
from polarwall.outputs.plain import columns_of, plain
from polarwall.outputs.plaque_tables import (
    ARTERY_MEANINGS,
    SECTION_MEANINGS,
    artery_cells,
    section_cells,
    section_outlines,
)

FORMAT_VERSION = 1
RESEARCH_USE = "For research use only. polarwall is not a medical device."
FIRST_COLUMNS = ("side", "artery", "position_mm", "x_mm", "y_mm", "z_mm")
SHAPE = ("normal", "direction", "lumen_mm", "outer_mm")  # What results.json has of a section, and sections.csv has not.
SECTION_COLUMNS = (
    *FIRST_COLUMNS,
    *columns_of(Measures),
    *columns_of(Intervals),
    "length_mm",
    *columns_of(Scores),
    *("verdict", "state", "is_reference", "needs_review", "review_reason", "from_bifurcation"),
    *SECTION_MEANINGS,
)
ARTERY_COLUMNS = (
    "side",
    "artery",
    *columns_of(Summary),
    *columns_of(Artery, without=("side", "name", "sections")),
    "occluded_at_mm",
    *ARTERY_MEANINGS,
)
REASONS_JOINED_BY = " + "
AFFINE_DECIMALS = 7  # Its rounding adds up over a thousand voxels.


def summary_of(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    """The numbers that results.json and the SR both give."""
    return plain(analysis.summary(artery))


def artery_rows(analysis: Analysis) -> list[dict[str, Any]]:
    return [artery_facts(a) | summary_of(analysis, a) | artery_cells(analysis, a) for a in analysis.arteries]


def section_rows(analysis: Analysis) -> list[dict[str, Any]]:
    calibration = analysis.weights.calibration
    return [
        artery_facts(artery) | row_of(section, calibration) | section_cells(analysis, artery, section)
        for artery in analysis.arteries
        for section in artery.sections
    ]


def results_json(analysis: Analysis) -> str:
    results = {
        "format_version": FORMAT_VERSION,
        "version": analysis.version,
        "notice": RESEARCH_USE,
        "label": analysis.label,
        "weights": asdict(analysis.weights),
        "settings": asdict(analysis.settings),
        "scan": scan_facts(analysis.scan),
        "alignment": plain(analysis.alignment, AFFINE_DECIMALS),
        "warnings": analysis.warnings,
        "side_is_guessed": analysis.side_is_guessed,
        "arteries": [_artery(analysis, artery) for artery in analysis.arteries],
        "marked_stretches": [_stretch(each) for each in analysis.marked_stretches],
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
    return scan.fingerprint


@lru_cache(maxsize=4096)  # Three outputs ask for each.
def row_of(section: Section, calibration: Calibration) -> dict[str, Any]:
    """A section's columns: its place, its measures, and then its other fields."""
    place = dict(zip(FIRST_COLUMNS[2:], (section.position_mm, *section.centre_mm), strict=True))
    others = {
        "length_mm": section.length_mm,
        **vars(section.scores),
        "verdict": section.verdict,
        "state": section.state,
        "is_reference": section.is_reference,
    }
    marks = {"needs_review": section.needs_review, "review_reason": REASONS_JOINED_BY.join(section.reasons)}
    return plain(place) | plain(measure(section)) | plain(intervals_of(section, calibration)) | plain(others) | marks


def artery_facts(artery: Artery) -> dict[str, Any]:
    """Every field but the sections. A new one with a default is written and read back with no more ado."""
    others = {name: value for name, value in vars(artery).items() if name not in ("side", "name", "sections")}
    return {"side": artery.side, "artery": artery.name} | plain(others | {"occluded_at_mm": artery.occluded_at_mm})


def _artery(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    lumen, wall = label_values(artery)
    return {
        **artery_facts(artery),
        "labels": {"lumen": lumen, "wall": wall},
        "summary": summary_of(analysis, artery),
        "plaque": artery_cells(analysis, artery),
        "sections": [
            row_of(each, analysis.weights.calibration)
            | section_cells(analysis, artery, each)
            | {name: plain(getattr(each, name)) for name in SHAPE}
            | section_outlines(analysis, artery, each)
            for each in artery.sections
        ],
    }


def _stretch(stretch: MarkedStretch) -> dict[str, Any]:
    from_mm, to_mm = stretch.extent_mm
    place = {"side": stretch.artery.side, "artery": stretch.artery.name, "from_mm": from_mm, "to_mm": to_mm}
    return plain(place | {"at_stake": stretch.at_stake, "percent": stretch.percent})


def _review(analysis: Analysis, review: Review) -> dict[str, Any]:
    before = replace(analysis, arteries=review.automatic, review=None)
    return plain(replace(review, automatic=())) | {"automatic": [_artery(before, each) for each in before.arteries]}
