"""Reads a results.json back."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polarwall.analysis import Analysis, Review
from polarwall.core.artery import Artery
from polarwall.core.components import Component
from polarwall.core.contrasts import Alignment
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.measurement.calibration import upgraded
from polarwall.measurement.weights import Weights
from polarwall.outputs.checksum import check_unaltered
from polarwall.outputs.destination import RESULTS
from polarwall.outputs.plain import built
from polarwall.outputs.tables import FORMAT_VERSION, REASONS_JOINED_BY, fingerprint
from polarwall.settings import Settings

MAX_RESULTS_BYTES = 200_000_000  # A hundred times a whole neck's.
SAME_PLACE_MM = 0.01


@dataclass(frozen=True, eq=False)
class ScanFacts:
    """What a result says of its scan."""

    series_uid: str | None
    series_number: int | None
    description: str | None
    contrast: str | None
    scanner: str | None
    shape: tuple[int, ...]
    spacing_mm: Array
    affine: Array
    fingerprint: str
    wall_is_measurable: bool

    def describes(self, scan: Scan) -> bool:
        """Whether `scan` has the same voxels in the same place, in whatever format it came."""
        own = Scan(np.broadcast_to(0, self.shape), self.affine).upright().affine
        return self.fingerprint == fingerprint(scan) and np.allclose(own, scan.upright().affine, atol=SAME_PLACE_MM)


@dataclass(frozen=True, eq=False)
class Saved:
    """An Analysis without its voxels."""

    scan: ScanFacts
    arteries: tuple[Artery, ...]
    settings: Settings
    weights: Weights
    warnings: tuple[str, ...]
    review: Review | None
    version: str  # Of polarwall.
    side_is_guessed: bool = False
    label: str | None = None
    alignment: Alignment | None = None
    component_areas_mm2: tuple[tuple[dict[Component, float], ...], ...] = ()  # By artery and section, where known.

    def analysis(self, scan: Scan) -> Analysis:
        if not self.scan.describes(scan):
            raise InputError("These results were made from another scan. Give the scan that was analysed.")
        fields: dict[str, Any] = vars(self) | {"scan": scan}
        del fields["component_areas_mm2"]  # An Analysis measures them.
        return Analysis(**fields)


def read_results(path: str | PathLike[str]) -> Saved:
    """`path` is a results.json, or the folder that holds one."""
    path = Path(path)
    path = path / RESULTS if path.is_dir() else path
    remedy = "Give a folder that `polarwall analyze` wrote."
    try:
        if path.stat().st_size > MAX_RESULTS_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_RESULTS_BYTES:,} bytes for results. {remedy}")
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. {remedy}") from error
    try:
        results = json.loads(text)
        saved = _saved(results)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or is not polarwall's: {fault}. {remedy}") from error
    check_unaltered(results, path)
    return saved


def _saved(results: dict[str, Any]) -> Saved:
    if results["format_version"] != FORMAT_VERSION:
        raise ValueError(f"its format_version is {results['format_version']}, and this version reads {FORMAT_VERSION}")
    review = results["review"] and results["review"] | {"automatic": [*map(_artery, results["review"]["automatic"])]}
    weights = results["weights"] | {"calibration": upgraded(results["weights"]["calibration"])}
    arteries = [*map(_artery, results["arteries"])]
    areas = [[*map(_component_areas, artery["sections"])] for artery in arteries]
    return built(
        Saved, results | {"component_areas_mm2": areas, "arteries": arteries, "review": review, "weights": weights}
    )


def _artery(artery: dict[str, Any]) -> dict[str, Any]:
    """Under the names of Artery's fields."""
    if not artery["sections"]:
        raise ValueError("an artery has no sections")
    return artery | {"name": artery["artery"], "sections": [*map(_section, artery["sections"])]}


def _component_areas(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[f"{name}_area_mm2"] for name in map(str, Component) if f"{name}_area_mm2" in row}


def _section(row: dict[str, Any]) -> dict[str, Any]:
    vectors = [row["normal"], row["direction"], *row["lumen_mm"], *row["outer_mm"]]
    if {len(vector) for vector in vectors} != {3} or min(len(row["lumen_mm"]), len(row["outer_mm"])) < 3:
        raise ValueError("a contour is not a list of three or more points in space")
    reasons = [reason for reason in row["review_reason"].split(REASONS_JOINED_BY) if reason]
    return row | {"centre_mm": [row["x_mm"], row["y_mm"], row["z_mm"]], "scores": row, "reasons": reasons}
