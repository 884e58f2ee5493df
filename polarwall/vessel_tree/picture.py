"""The trees drawn over the photograph, or over three projections of the volume."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.tracing import Tracing

PHOTOGRAPH_PIXELS, PROJECTION_PIXELS = 1400, 600  # The longer side.
GOLDEN_DEGREES = 137.5  # Between the hues of successive trees or generations.
DOT_PIXELS = 3


def picture_of(tracing: Tracing) -> Image.Image:
    subject = tracing.subject
    if subject.dims == 2:
        points = subject.to_original(tracing.in_pixels.points)
        return _drawn(subject.original, points, np.ones(2), PHOTOGRAPH_PIXELS / max(subject.shape), tracing)
    scan = Scan(subject.original, subject.affine).upright().reordered([0, 1, 2], [-1, 1, 1])
    panels = [_projection(scan, axis, tracing) for axis in (1, 2, 0)]
    picture = Image.new("RGB", (sum(panel.width for panel in panels), max(panel.height for panel in panels)))
    for index, panel in enumerate(panels):
        picture.paste(panel, (sum(earlier.width for earlier in panels[:index]), 0))
    return picture


def _projection(scan: Scan, axis: int, tracing: Tracing) -> Image.Image:
    """Through the slab that holds the trees: the brightest voxels, or the darkest."""
    grid = scan.grid
    points = grid.to_index(tracing.forest.points)
    slab = np.moveaxis(scan.voxels, axis, 0)[max(round(points[:, axis].min()), 0) : round(points[:, axis].max()) + 1]
    plane = slab.max(axis=0) if tracing.vessels == Vessels.BRIGHT else slab.min(axis=0)
    zoom = PROJECTION_PIXELS / (grid.spacing_mm * grid.shape).max()
    return _drawn(plane[..., None], np.delete(points, axis, 1), np.delete(grid.spacing_mm, axis), zoom, tracing)


def _drawn(pixels: Array, points: Array, spacing: Array, zoom: float, tracing: Tracing) -> Image.Image:
    """A colour for each tree or, if there is only one, for each generation. Roots are white, and junctions dotted."""
    low, high = np.quantile(pixels[::2, ::2], [0.001, 0.999])
    grey = ((pixels - np.float32(low)) * np.float32(255 / (high - low + 1e-12))).clip(0, 255).astype(np.uint8)
    height, width = (spacing * zoom * pixels.shape[:2]).round().clip(1).astype(int).tolist()
    image = Image.fromarray(grey if grey.shape[2] == 3 else grey[..., 0]).convert("RGB").resize((width, height))
    pen, places, branches = ImageDraw.Draw(image), ((points + 0.5) * spacing * zoom)[:, ::-1], tracing.forest.branches
    for branch in branches:
        hue = (180 + GOLDEN_DEGREES * (branch.tree if branches[-1].tree > 1 else branch.generation)) % 360
        colour = ImageColor.getrgb(f"hsl({hue:.0f}, 100%, 60%)")
        pen.line(places[branch.nodes].ravel().tolist(), colour, width=2)
        dot = places[branch.nodes[0]] + [[-DOT_PIXELS], [DOT_PIXELS]]
        pen.ellipse(dot.ravel().tolist(), "white" if branch.parent is None else colour, "black")
    return image
