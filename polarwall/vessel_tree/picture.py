"""The trees drawn over the photograph, or over three projections of the volume."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.forest import Branch, Forest
from polarwall.vessel_tree.subject import resampled
from polarwall.vessel_tree.tracing import Tracing

PHOTOGRAPH_PIXELS, PROJECTION_PIXELS = 1400, 600  # The longer side.
HUES = (180, 110, 270, 210, 145, 290, 240)  # Of successive trees or generations. Reds would be lost on a retina.
DOT_PIXELS = 3
PROJECTIONS = {"Coronal": 1, "Sagittal": 2, "Axial": 0}  # The axis of an upright scan that each looks along.


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    image: Image.Image
    places: Array  # [node, 2]: the column and row in it of each node.


def panels_of(tracing: Tracing) -> list[Panel]:
    subject = tracing.subject
    if subject.dims == 2:
        points = subject.to_original(tracing.in_pixels.points)
        return [_panel("Image", subject.original, points, np.full(2, PHOTOGRAPH_PIXELS / max(subject.shape)))]
    voxels = subject.original if subject.bone is None else resampled(subject.image[0], subject.shape)  # Without bone.
    scan = Scan(voxels, subject.affine).upright().reordered([0, 1, 2], [-1, 1, 1])
    return [_projection(title, scan, axis, tracing) for title, axis in PROJECTIONS.items()]


def picture_of(panels: list[Panel], forest: Forest) -> Image.Image:
    """The panels side by side. Roots are white, and junctions dotted."""
    lefts = np.cumsum([0, *(panel.image.width for panel in panels)]).tolist()
    picture = Image.new("RGB", (lefts[-1], max(panel.image.height for panel in panels)))
    pen = ImageDraw.Draw(picture)
    for panel, left in zip(panels, lefts, strict=False):
        picture.paste(panel.image, (left, 0))
        for branch in forest.branches:
            places, colour = panel.places[branch.nodes] + [left, 0], ImageColor.getrgb(colour_of(branch, forest))
            pen.line(places.ravel().tolist(), colour, width=2)
            dot = places[0] + [[-DOT_PIXELS], [DOT_PIXELS]]
            pen.ellipse(dot.ravel().tolist(), "white" if branch.parent is None else colour, "black")
    return picture


def colour_of(branch: Branch, forest: Forest) -> str:
    """One for each tree or, if there is only one, for each generation."""
    step = branch.tree - 1 if forest.branches[-1].tree > 1 else branch.generation
    return f"hsl({HUES[step % len(HUES)]}, 100%, 68%)"


def _projection(title: str, scan: Scan, axis: int, tracing: Tracing) -> Panel:
    """Through the slab that holds the trees: the brightest voxels, or the darkest."""
    grid = scan.grid
    points = grid.to_index(tracing.forest.points)
    slab = np.moveaxis(scan.voxels, axis, 0)[max(round(points[:, axis].min()), 0) : round(points[:, axis].max()) + 1]
    plane = slab.max(axis=0) if tracing.vessels == Vessels.BRIGHT else slab.min(axis=0)
    zooms = np.delete(grid.spacing_mm, axis) * PROJECTION_PIXELS / (grid.spacing_mm * grid.shape).max()
    return _panel(title, plane[..., None], np.delete(points, axis, 1), zooms)


def _panel(title: str, pixels: Array, points: Array, zooms: Array) -> Panel:
    low, high = np.quantile(pixels[::2, ::2], [0.001, 0.999])
    levels = ((pixels - np.float32(low)) * np.float32(255 / (high - low + 1e-12))).clip(0, 255).astype(np.uint8)
    height, width = (zooms * pixels.shape[:2]).round().clip(1).astype(int).tolist()
    image = Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0]).convert("RGB").resize((width, height))
    return Panel(title, image, ((points + 0.5) * zooms)[:, ::-1])
