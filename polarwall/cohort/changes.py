"""The change between two visits: along each artery, and over each side's window."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from polarwall.cohort.visits import FEWEST_YEARS
from polarwall.comparison import compared
from polarwall.comparison.changes import Comparison, Stretch, near_bifurcation
from polarwall.comparison.components import VolumeChange
from polarwall.comparison.pairs import Change
from polarwall.comparison.writing import change_row, sentence
from polarwall.core.artery import Side
from polarwall.core.components import Component
from polarwall.outputs.plain import plain
from polarwall.outputs.saved import read_results

Row = dict[str, Any]

IN_ASCII = str.maketrans({"−": "-", "±": "+/-"})  # Or the table would need a byte order mark.
VOLUMES = ("wall_volume_mm3", "lumen_volume_mm3")
MEASURES = ("mean_thickness_mm", *VOLUMES, "nwi")
PARTS = (*(each.name for each in fields(Change)), "per_year", "per_year_interval")
MEASURE_COLUMNS = tuple(f"{measure}_{part}" for measure in MEASURES for part in PARTS)
COMPONENT_COLUMNS = tuple(f"{name}_volume_mm3_{part.name}" for name in Component for part in fields(VolumeChange))
PLACE_COLUMNS = ("from_mm", "to_mm", "length_mm", "marked_length_mm", "shift_mm")
ARTERY_COLUMNS = (
    "side",
    "artery",
    *PLACE_COLUMNS,
    "finding",
    "limit_mm",
    *MEASURE_COLUMNS,
    "findings",
    *COMPONENT_COLUMNS,
)
ENDPOINT_COLUMNS = ("side", *PLACE_COLUMNS, "window_is_covered", *MEASURE_COLUMNS)


@dataclass(frozen=True)
class Changes:
    arteries: list[Row]
    endpoints: list[Row]  # One for each side, even if it cannot be compared.
    warnings: tuple[str, ...]


def changes(baseline: Path, follow_up: Path, years: float | None) -> Changes:
    """From two folders of results."""
    before, after = read_results(baseline), read_results(follow_up)
    comparison = compared(before, after, baseline, follow_up)
    years = years if years and years >= FEWEST_YEARS else None
    arteries = [_artery(comparison, stretch, years) for stretch in comparison.stretches if stretch.whole]
    endpoints = [_endpoint(comparison, side, before.settings.window_mm, years) for side in Side]
    return Changes(plain(arteries), plain(endpoints), comparison.warnings)


def _artery(comparison: Comparison, stretch: Stretch, years: float | None) -> Row:
    row = {name: value for name, value in change_row(comparison, stretch).items() if name in ARTERY_COLUMNS}
    found = (each for each in comparison.findings if each.pair is stretch.pair and each.artery == stretch.artery)
    findings = " ".join(sentence(comparison, each).translate(IN_ASCII) for each in found)
    row |= {f"{name}_volume_mm3": each for name, each in comparison.components[stretch].items()}
    return row | _measures(stretch, years) | {"findings": findings}


def _endpoint(comparison: Comparison, side: Side, window_mm: float, years: float | None) -> Row:
    """Volumes grow with length, so they are comparable between subjects only over the whole window."""
    pair = next((s.pair for s in comparison.stretches if s.pair.side == side and not s.pair.external), None)
    stretch, is_covered = near_bifurcation(pair, window_mm) if pair else (None, False)
    row: Row = {"side": side, "window_is_covered": is_covered}
    if stretch:
        row |= {name: value for name, value in change_row(comparison, stretch).items() if name in PLACE_COLUMNS}
        row |= {name: each for name, each in _measures(stretch, years).items() if is_covered or name not in VOLUMES}
    return row


def _measures(stretch: Stretch, years: float | None) -> Row:
    def with_rates(change: Change) -> Row:
        rates = {"per_year": change.change / years, "per_year_interval": change.interval / years} if years else {}
        return vars(change) | rates

    return {name: with_rates(stretch.changes[name]) for name in MEASURES}
