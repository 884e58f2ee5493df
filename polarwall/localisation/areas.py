"""The parts of each slice that the finding networks are run on. A wide scan is mostly air and shoulders."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.localisation.stack import piece
from polarwall.networks import shapes
from polarwall.networks.engine import Network
from polarwall.networks.shapes import DETECTOR_STRIDE, STACK_PIXEL_MM, Detection

SCOUTS = 12  # Slices that are searched whole, to find the neck in the others.
SCOUTED_BOX = 0.4
NECK_PIXELS = (192, 256)  # Around the boxes. One carotid alone is then far enough from the edge to show the other.
NECK_MARGIN_MM = 35.0
BOX_MARGIN_MM = 12.0
NEARBY_MM = 20.0  # A slice is searched around the boxes of those this near, so that it needs none of its own.


@dataclass(frozen=True, eq=False)
class Area:
    """Rows and columns of the stack."""

    corner: Array
    shape: Array

    def seen_by(self, network: Network, multiple: int, stack: Scan, index: int) -> Array:
        """[channel, row, column], for an input that is padded to the size that the network needs."""
        padded = np.maximum(2, -(-self.shape // multiple)) * multiple
        return network(piece(stack.voxels, index, self.corner, tuple(padded))[None])[0]


def whole(stack: Scan) -> Area:
    return Area(np.zeros(2, int), np.array(stack.voxels.shape[1:]))


def neck_area(stack: Scan, detector: Network) -> Area:
    """Around the carotids that a few slices show, or the whole slice if they show none or there are only a few."""
    everything = whole(stack)
    if len(stack.voxels) < 3 * SCOUTS or (everything.shape <= NECK_PIXELS).all():
        return everything

    def scout(index: int) -> Array:
        return expit(everything.seen_by(detector, shapes.DETECTOR_MULTIPLE, stack, index)[Detection.CENTRE])

    centres = np.max(in_threads(scout, ((np.arange(SCOUTS) + 0.5) * len(stack.voxels) / SCOUTS).astype(int)), axis=0)
    boxes = np.argwhere(centres > SCOUTED_BOX) * DETECTOR_STRIDE
    if not len(boxes):
        return everything
    shape = np.maximum(np.ptp(boxes, axis=0) + 2 * NECK_MARGIN_MM / STACK_PIXEL_MM, NECK_PIXELS)
    shape = np.minimum(np.ceil(shape / shapes.DETECTOR_MULTIPLE) * shapes.DETECTOR_MULTIPLE, everything.shape)
    corner = ((boxes.min(axis=0) + boxes.max(axis=0) - shape) // 2).clip(0, everything.shape - shape)
    return Area(corner.astype(int), shape.astype(int))


def lumen_areas(boxes: Array, half_widths_mm: Array, stack: Scan, neck: Area) -> list[Area]:
    """For each slice, one rectangle around the boxes near it. `boxes` is [box, 3] in the stack."""
    if not len(boxes):
        return [neck] * len(stack.voxels)
    reach = (half_widths_mm.clip(0, BOX_MARGIN_MM)[:, None] + BOX_MARGIN_MM) / STACK_PIXEL_MM
    bounds = np.full((len(stack.voxels), 4), np.inf)  # The far corners are negated, so that all are minima.
    np.minimum.at(bounds, boxes[:, 0].astype(int), np.hstack([boxes[:, 1:] - reach, -boxes[:, 1:] - reach]))
    window = 1 + 2 * int(np.ceil(NEARBY_MM / stack.grid.spacing_mm[0]))
    near = ndimage.minimum_filter1d(bounds, window, axis=0, mode="nearest")
    near = np.where(np.isfinite(near), near, bounds.min(axis=0))
    lows, highs = near[:, :2].clip(0).astype(int), np.minimum(-near[:, 2:], stack.voxels.shape[1:]).astype(int)
    return [Area(low, np.maximum(high - low, 1)) for low, high in zip(lows, highs, strict=True)]
