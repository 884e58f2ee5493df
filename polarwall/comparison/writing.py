"""A comparison as a table, and in words."""

from typing import Any

from polarwall.comparison.changes import WINDOW_MM, Comparison, Stretch
from polarwall.comparison.pairs import Pair
from polarwall.outputs.plain import plain
from polarwall.outputs.spreadsheet import csv_of
from polarwall.web import number

PLACE = ("artery", "from_mm", "to_mm", "length_mm", "marked_length_mm")
NO_FINDING = "Nothing stands out from the noise. A change that is smaller or elsewhere is not ruled out."


def changes_csv(comparison: Comparison) -> bytes:
    warnings = " ".join(comparison.warnings)
    return csv_of(plain(change_row(comparison, stretch)) | {"warnings": warnings} for stretch in comparison.stretches)


def change_row(comparison: Comparison, stretch: Stretch) -> dict[str, Any]:
    return {
        "side": stretch.pair.side,
        "stretch": "artery" if stretch.whole else "window",
        **{name: getattr(stretch, name) for name in PLACE},
        "shift_mm": stretch.pair.shift_mm,
        "finding": comparison.finding(stretch),
        "limit_mm": comparison.limit_mm(stretch),
        **stretch.changes,
        "detectable_mm": comparison.detectable_mm(stretch),
        "image_length_mm": stretch.image_length_mm,
        **{f"{name}_volume_mm3": each for name, each in comparison.components.get(stretch, {}).items()},
    }


def conclusions(comparison: Comparison) -> list[str]:
    """What was found, and then what could have been."""
    findings = [sentence(comparison, stretch) for stretch in comparison.findings] or [NO_FINDING]
    return [*findings, *(sensitivity(comparison, pair) for pair in comparison.pairs)]


def sentence(comparison: Comparison, stretch: Stretch) -> str:
    """Of a finding."""
    amount = f"{abs(stretch.thickness.change):.2f} ± {stretch.thickness.interval:.2f} mm"
    place = _span(stretch.from_mm, stretch.to_mm)
    text = f"{stretch.pair.side.capitalize()} {stretch.artery}: {comparison.finding(stretch)} by {amount}, {place} mm"
    return text + (", which has marked sections." if stretch.marked_length_mm else ".")


def sensitivity(comparison: Comparison, pair: Pair) -> str:
    """Where a local change could have been seen, and from what size."""
    windows = comparison.windows(pair)
    if not windows:
        return f"{title_of(pair)}: the visits share no {WINDOW_MM:g} mm of it, so a local change would not be seen."
    spans = [[windows[0].from_mm, windows[0].to_mm]]
    for window in windows[1:]:
        if window.from_mm > spans[-1][1]:
            spans.append([window.from_mm, window.to_mm])
        spans[-1][1] = window.to_mm
    sizes_mm = [comparison.detectable_mm(window) for window in windows]
    sizes = " to ".join(dict.fromkeys(f"{size_mm:.2f}" for size_mm in (min(sizes_mm), max(sizes_mm))))
    places = " and ".join(_span(*span) for span in spans)
    return f"{title_of(pair)} was searched from {places} mm, where the smallest detectable change is {sizes} mm."


def title_of(pair: Pair) -> str:
    return f"{pair.side.capitalize()} {'ECA' if pair.external else 'CCA–ICA'}"


def _span(from_mm: float, to_mm: float) -> str:
    return f"{number(from_mm, sign='+')} to {number(to_mm, sign='+')}"
