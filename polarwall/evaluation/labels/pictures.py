"""Labels drawn on their images."""

import math
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Tile
from polarwall.networks.shapes import PATCH_PIXEL_MM, PATCH_PIXELS
from polarwall.segmentation.patches import patch

COLUMNS, MOST_TILES = 4, 12
TILE_INCHES, TITLE_INCHES = 2.8, 0.4
HALF_WIDTH_MM = PATCH_PIXELS * PATCH_PIXEL_MM / 2
LONGEST_LINE = 36  # Of a title. A longer one keeps its end.
LABELLED, FOUND = "#ffd23f", "#3cc8ff"


def tile(title: str, scan: Scan, label: Section, found: Section | None = None) -> Tile:
    """`scan` is prepared, and `found` lies in the label's plane."""

    def flat(section: Section) -> tuple[Array, ...]:
        axes = plane_axes(label.normal).T
        return tuple((contour - label.centre_mm) @ axes for contour in (section.lumen_mm, section.outer_mm))

    image = patch(scan, label.centre_mm, label.normal, label.normal)
    return Tile(title, image.copy(), flat(label), flat(found) if found else ())


def sheet(tiles: Sequence[Tile], heading: str) -> bytes:
    """A PNG of the first few."""
    tiles = tiles[:MOST_TILES]
    rows = math.ceil(len(tiles) / COLUMNS)
    height = rows * (TILE_INCHES + TITLE_INCHES) + TITLE_INCHES
    figure = Figure((COLUMNS * TILE_INCHES, height))  # An automatic layout would draw it twice.
    top = 1 - 2 * TITLE_INCHES / height
    figure.subplots_adjust(0.01, 0.05 / height, 0.99, top, wspace=0.03, hspace=TITLE_INCHES / TILE_INCHES)
    figure.suptitle(heading, y=1 - 0.1 / height)
    for place, each in enumerate(tiles, 1):
        axes = figure.add_subplot(rows, COLUMNS, place)
        extent = (-HALF_WIDTH_MM, HALF_WIDTH_MM, HALF_WIDTH_MM, -HALF_WIDTH_MM)
        axes.imshow(each.image, "gray", vmin=0, vmax=np.quantile(each.image, 0.99), extent=extent)
        for colour, contours in ((LABELLED, each.labelled_mm), (FOUND, each.found_mm)):
            for contour in contours:
                axes.fill(*contour.T, fill=False, edgecolor=colour, linewidth=1)
        title = "\n".join(line[-LONGEST_LINE:] for line in each.title.splitlines())
        axes.set_title(title, fontsize=9, parse_math=False, y=1)
        axes.set(xlim=extent[:2], ylim=extent[2:])
        axes.set_axis_off()
    return png(figure)


def png(figure: Figure) -> bytes:
    content = BytesIO()
    figure.savefig(content, format="png", dpi=100, pil_kwargs={"compress_level": 1})
    return content.getvalue()
