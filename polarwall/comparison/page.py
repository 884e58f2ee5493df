"""A comparison as one offline page."""

import base64
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from polarwall.comparison.cells import MIDDLES_MM, Cells
from polarwall.comparison.changes import WINDOW_MM, Comparison
from polarwall.comparison.pairs import THICKNESS, Pair
from polarwall.comparison.writing import NO_FINDING, sensitivity, sentence, title_of
from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes
from polarwall.outputs.plain import plain
from polarwall.outputs.saved import Saved
from polarwall.outputs.straightened import PIXEL_MM, PIXELS, Images
from polarwall.web import render

DECIMALS = 3
WHITE_QUANTILE = 0.995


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
        "baseline": _cells(pair.before, pair.before.profile, pair.common, comparison.images),
        "follow_up": _cells(pair.after, pair.follow_up, pair.common, comparison.images),
        "windows": windows,
        "window_mm": WINDOW_MM,
        "picture_mm": PIXELS * PIXEL_MM,
        "findings": [(each.from_mm, each.to_mm) for each in comparison.findings if each.pair is pair],
    }


def _cells(visit: Cells, profile: Callable[[str], Array], cells: Array, images: Images) -> list[dict[str, Any]]:
    thickness, lumen = profile(THICKNESS), profile("lumen_area_mm2")
    white = np.quantile([images[visit.section_in(cell)] for cell in cells], WHITE_QUANTILE) if images else None
    return [
        {
            "position_mm": MIDDLES_MM[cell],
            "thickness": thickness[cell],
            "lumen": lumen[cell],
            "contours": [np.round(contour, 2) for contour in _in_plane(visit.section_in(cell))],
            "picture": _picture(images[visit.section_in(cell)], float(white)) if white else None,
        }
        for cell in cells
    ]


def _in_plane(section: Section) -> list[Array]:
    return [(each - section.centre_mm) @ plane_axes(section.normal).T for each in (section.lumen_mm, section.outer_mm)]


def _picture(image: Array, white: float) -> str:
    file = io.BytesIO()
    Image.fromarray((255 * (image.astype(float) / white).clip(0, 1)).astype(np.uint8)).save(file, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
