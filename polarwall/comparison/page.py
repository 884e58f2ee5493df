"""A comparison as one offline page."""

from typing import Any

import numpy as np

from polarwall.comparison.cells import MIDDLES_MM, Cells
from polarwall.comparison.changes import WINDOW_MM, Comparison
from polarwall.comparison.pairs import THICKNESS, Pair
from polarwall.comparison.writing import NO_FINDING, sensitivity, sentence, title_of
from polarwall.core.geometry import Array
from polarwall.measurement.measures import flattened
from polarwall.outputs.plain import plain
from polarwall.outputs.saved import Saved
from polarwall.web import render

DECIMALS = 3


def comparison_html(comparison: Comparison, before: Saved, after: Saved) -> str:
    return render(
        "comparison/assets/comparison.html",
        comparison=comparison,
        visits={"Baseline": before, "Follow-up": after},
        pairs=comparison.pairs,
        title_of=title_of,
        sentence=lambda stretch: sentence(comparison, stretch),
        sensitivity=lambda pair: sensitivity(comparison, pair),
        no_finding=NO_FINDING,
        window_mm=WINDOW_MM,
        weights=before.weights,
        data=plain([_plots(comparison, pair) for pair in comparison.pairs], DECIMALS),
    )


def _plots(comparison: Comparison, pair: Pair) -> dict[str, Any]:
    windows = [
        {
            "position_mm": (window.from_mm + window.to_mm) / 2,
            "limit": comparison.limit_mm(window),
            "detectable": comparison.detectable_mm(window),
            **vars(window.thickness),
        }
        for window in comparison.windows(pair)
    ]
    return {
        "baseline": _cells(pair.before, pair.common),
        "follow_up": _cells(pair.after, pair.common),
        "windows": windows,
        "window_mm": WINDOW_MM,
        "findings": [(each.from_mm, each.to_mm) for each in comparison.findings if each.pair is pair],
    }


def _cells(visit: Cells, cells: Array) -> list[dict[str, Any]]:
    thickness, lumen = visit.profile(THICKNESS), visit.profile("lumen_area_mm2")
    return [
        {
            "position_mm": MIDDLES_MM[cell],
            "thickness": thickness[cell],
            "lumen": lumen[cell],
            "contours": [np.round(contour, 2) for contour in flattened(visit.section_in(cell))],
        }
        for cell in cells
    ]
