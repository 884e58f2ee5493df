"""Every dark lumen of a neck and what it is: what the distance map is taught."""

import numpy as np

from polarwall.core.geometry import Array, Grid
from polarwall.networks.shapes import Kind
from polarwall.simulation.canvas import Canvas
from polarwall.simulation.carotid import FADE_MM, Carotid
from polarwall.simulation.neck import Neck
from polarwall.simulation.organ import Organ
from polarwall.simulation.vessel import Vessel
from polarwall.simulation.wall_signal import surroundings

OUTSIDE_MM = -2.0  # The depth of all that is further than this from any lumen.
FAINTEST_GAIN = 0.15  # Under a saturation band, nothing can be seen.


def true_lumens(neck: Neck, grid: Grid) -> tuple[Array, Array, Array]:
    """For each voxel: its depth in the nearest lumen in mm, that lumen's `Kind`, and which vessel it is, from 1."""
    labels = np.zeros((3, *grid.shape), np.float32)
    labels[0] = OUTSIDE_MM
    canvas = neck.canvas(grid, labels)
    vessels = [layer for layer in (*neck.layers, *neck.branches) if isinstance(layer, Organ | Vessel)]
    for number, vessel in enumerate(vessels, start=1 + 2 * len(neck.carotids)):
        if found := vessel.lumen(canvas):
            _claim(*found, vessel.kind, number)
    if found_body := neck.body.locate(canvas):
        part, levels = found_body
        np.minimum(part.image[0], neck.body.depth_mm(part, levels) - neck.body.rim_mm, out=part.image[0])
    for index, carotid in enumerate(neck.carotids):
        if nearby := surroundings(canvas, carotid):
            _claim_carotid(nearby, carotid, 1 + 2 * index, neck.contrast.blood_is_bright)
    depth, kinds, numbers = labels
    depth[neck.coil.gain(grid, canvas.points_mm) < FAINTEST_GAIN] = OUTSIDE_MM
    return depth.clip(OUTSIDE_MM), kinds.astype(np.int8), numbers.astype(np.uint8)


def _claim(part: Canvas, depth: Array, kind: Array | Kind, number: Array | int) -> None:
    nearer = depth > part.image[0]
    for labels, value in zip(part.image, (depth, kind, number), strict=True):
        np.copyto(labels, value, where=nearer, casting="unsafe")


def _claim_carotid(part: Canvas, carotid: Carotid, number: int, bright: bool) -> None:
    lumen, outer, lead = carotid.depths_mm(part.points_mm)
    z, (low, high) = part.points_mm[2], carotid.span_mm
    unfaded = np.minimum(z - low, high - z) - FADE_MM / 2
    outer = np.minimum(outer, unfaded)
    np.minimum(part.image[0], -outer, out=part.image[0])  # The artery is painted over its neighbours.
    if bright:
        return
    external = (z > carotid.apex_mm) & (lead < 0)
    names = np.select([z <= carotid.apex_mm, external], [Kind.CCA, Kind.ECA], Kind.ICA)
    _claim(part, np.minimum(lumen, unfaded), names, number + external)
    if z.max() > carotid.occluded_above_mm:
        _claim(part, np.minimum(carotid.thrombus_depth_mm(part.points_mm), unfaded), Kind.OCCLUDED, number)
