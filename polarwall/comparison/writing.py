"""A comparison as a table, a page and a few lines of text."""

from statistics import median
from typing import Any

from polarwall.comparison.cells import MIDDLES_MM, Cells
from polarwall.comparison.changes import WINDOW_MM, Comparison, Stretch
from polarwall.comparison.pairs import THICKNESS, Pair
from polarwall.outputs.plain import plain
from polarwall.outputs.saved import Saved
from polarwall.outputs.spreadsheet import csv_of
from polarwall.web import number, render

PLACE = ("artery", "from_mm", "to_mm", "length_mm", "marked_length_mm")
NO_FINDING = "No change in wall thickness beyond what a rescan gives."


def changes_csv(comparison: Comparison) -> bytes:
    return csv_of(plain(change_row(comparison, stretch)) for stretch in comparison.stretches)


def comparison_html(comparison: Comparison, before: Saved, after: Saved) -> str:
    pairs = list(dict.fromkeys(stretch.pair for stretch in comparison.stretches))
    return render(
        "comparison/assets/comparison.html",
        comparison=comparison,
        visits={"Baseline": before, "Follow-up": after},
        pairs=pairs,
        title_of=title_of,
        sentence=lambda stretch: sentence(comparison, stretch),
        no_finding=NO_FINDING,
        window_mm=WINDOW_MM,
        typical_limit_mm=median(map(comparison.limit_mm, comparison.stretches)),
        weights=before.weights,
        data=plain([_plots(comparison, pair) for pair in pairs]),
    )


def sentence(comparison: Comparison, stretch: Stretch) -> str:
    """Of a finding."""
    amount = f"{abs(stretch.thickness.change):.2f} ± {stretch.thickness.interval:.2f} mm"
    place = " to ".join(number(end_mm, sign="+") for end_mm in (stretch.from_mm, stretch.to_mm))
    text = f"{stretch.pair.side.capitalize()} {stretch.artery}: {comparison.finding(stretch)} by {amount}, {place} mm"
    return text + (", which has marked sections." if stretch.marked_length_mm else ".")


def title_of(pair: Pair) -> str:
    return f"{pair.side.capitalize()} {'ECA' if pair.external else 'CCA–ICA'}"


def change_row(comparison: Comparison, stretch: Stretch) -> dict[str, Any]:
    return {
        "side": stretch.pair.side,
        "stretch": "artery" if stretch.whole else "window",
        **{name: getattr(stretch, name) for name in PLACE},
        "shift_mm": stretch.pair.shift_mm,
        "finding": comparison.finding(stretch),
        "limit_mm": comparison.limit_mm(stretch),
        **stretch.changes,
    }


def _plots(comparison: Comparison, pair: Pair) -> dict[str, Any]:
    windows = [each for each in comparison.stretches if each.pair is pair and not each.whole]
    return {
        "baseline": _profile(pair.before, pair),
        "follow_up": _profile(pair.after, pair),
        "windows": [
            {"position_mm": (each.from_mm + each.to_mm) / 2, "limit": comparison.limit_mm(each), **vars(each.thickness)}
            for each in windows
        ],
        "findings": [(each.from_mm, each.to_mm) for each in comparison.findings if each.pair is pair],
    }


def _profile(cells: Cells, pair: Pair) -> list[dict[str, float]]:
    thickness, lumen = cells.profile(THICKNESS), cells.profile("lumen_area_mm2")
    return [{"position_mm": MIDDLES_MM[at], "thickness": thickness[at], "lumen": lumen[at]} for at in pair.common]
