"""One offline page: the trees over the image, beside each branch's numbers."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from polarwall.vessel_tree.picture import Panel, colour_of
from polarwall.vessel_tree.results import TracedTrees
from polarwall.vessel_tree.retina import ZONES
from polarwall.web import render

JPEG_QUALITY = 85


def tree_html(trees: TracedTrees, panels: list[Panel]) -> str:
    return render(
        "vessel_tree/assets/tree.html",
        summary=trees.summary,
        unit=trees.unit,
        branches=trees.branches,
        colours=[colour_of(branch, trees.forest) for branch in trees.forest.branches],
        panels=[_drawing(trees, panel) for panel in panels],
    )


def _drawing(trees: TracedTrees, panel: Panel) -> dict[str, Any]:
    panel.image.save(file := BytesIO(), "jpeg", quality=JPEG_QUALITY)
    lines = (panel.places[branch.nodes].round(1).ravel().tolist() for branch in trees.forest.branches)
    return {
        "title": panel.title,
        "size": panel.image.size,
        "jpeg": b64encode(file.getvalue()).decode(),
        "lines": [" ".join(map(str, line)) for line in lines],
        "circles": _circles(trees, panel.image.width / trees.tracing.subject.shape[1]),
    }


def _circles(trees: TracedTrees, zoom: float) -> list[tuple[float, float, float]]:
    """The centres and radii of the disc and of the edges of its zones."""
    if (disc := trees.disc) is None:
        return []
    edges = sorted({0.5}.union(*ZONES.values()))
    return [((disc.column + 0.5) * zoom, (disc.row + 0.5) * zoom, edge * disc.diameter * zoom) for edge in edges]
