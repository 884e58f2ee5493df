"""sections.csv and results.json."""

import csv
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.artery import Artery, Section
from polarwall.measurement.measures import measure
from polarwall.outputs.labels import label_values

FORMAT_VERSION = 1
DECIMALS = 4  # Finer than any contour is known, and coarse enough to hide floating-point noise.
RESEARCH_USE = "For research use only. polarwall is not a medical device."


def summary_of(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    """The numbers that results.json and the SR both give."""
    return _rounded(asdict(analysis.summary(artery)))


def write_sections(analysis: Analysis, path: Path) -> None:
    """No cell holds text from the input, so none can be taken for a formula."""
    rows = [
        {"side": artery.side, "artery": artery.name} | _row(section)
        for artery in analysis.arteries
        for section in artery.sections
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {"needs_review": str(row["needs_review"]).lower()} for row in rows)


def results_json(analysis: Analysis) -> str:
    scan, source = analysis.scan, analysis.scan.source
    results = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "notice": RESEARCH_USE,
        "weights": asdict(analysis.weights),
        "settings": asdict(analysis.settings),
        "scan": {
            "series_uid": source.series_uid,
            "series_number": source.series_number,
            "description": source.description,
            "contrast": source.contrast,
            "scanner": source.scanner,
            "shape": scan.voxels.shape,
            "spacing_mm": scan.grid.spacing_mm.round(DECIMALS).tolist(),
            "wall_is_measurable": scan.wall_is_measurable,
        },
        "warnings": analysis.warnings,
        "arteries": [_artery(analysis, artery) for artery in analysis.arteries],
    }
    return json.dumps(results, allow_nan=False) + "\n"


def _artery(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    lumen, wall = label_values(artery)
    return {
        "side": artery.side,
        "artery": artery.name,
        "labels": {"lumen": lumen, "wall": wall},
        "summary": summary_of(analysis, artery),
        "sections": [_row(section) | _shape(section) for section in artery.sections],
    }


def _row(section: Section) -> dict[str, Any]:
    numbers = {
        "position_mm": section.position_mm,
        **dict(zip(("x_mm", "y_mm", "z_mm"), section.centre_mm, strict=True)),
        **asdict(measure(section)),
        "lumen_consistency": section.lumen_consistency,
        "wall_consistency": section.wall_consistency,
        "lumen_sd_mm": section.lumen_sd_mm,
        "outer_sd_mm": section.outer_sd_mm,
        "length_mm": section.length_mm,
        "uncertainty": section.uncertainty,
    }
    return _rounded(numbers) | {"needs_review": section.needs_review, "review_reason": " + ".join(section.reasons)}


def _shape(section: Section) -> dict[str, Any]:
    names = ("normal", "direction", "lumen_mm", "outer_mm")
    return {name: getattr(section, name).astype(float).round(DECIMALS).tolist() for name in names}


def _rounded(numbers: dict[str, Any]) -> dict[str, Any]:
    return {name: None if value is None else round(float(value), DECIMALS) for name, value in numbers.items()}
