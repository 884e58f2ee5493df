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
SHORT_STACK = 3 * SCOUTS
SCOUTED_BOX = 0.4
NECK_PIXELS = (192, 256)  # Around the boxes. One carotid alone is then far enough from the edge to show the other.
NECK_MARGIN_MM = 35.0
BOX_MARGIN_MM = 19.0
NEARBY_MM = 20.0  # A slice is searched around the boxes of those this near, so that it needs none of its own.
PLAIN, MIRROR = 1, -1  # The step from one column to the next, in each view of a slice.

Views = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Area:
    """Rows and columns of the stack."""

    corner: Array
    shape: Array

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(first, first + count) for first, count in zip(self.corner, self.shape, strict=True))

    def seen_by(
        self, network: Network, multiple: int, stack: Scan, index: int, views: Views, signs: Array | float = 1.0
    ) -> Array:
        """[channel, row, column]: the mean of the views. A mirror multiplies the channels by `signs`.

        The input is padded to the size that the network needs.
        """
        padded = np.maximum(2, -(-self.shape // multiple)) * multiple
        image = piece(stack.voxels, index, self.corner, tuple(padded))
        answers = network(np.stack([image[..., ::view] for view in views]))
        mirror = np.reshape(signs, (-1, 1, 1))
        upright = [
            each if view == PLAIN else mirror * each[..., ::view] for each, view in zip(answers, views, strict=True)
        ]
        return np.mean(upright, axis=0, dtype=np.float32)


def views_of(stack: Scan) -> Views:
    """A short stack has few slices to pool, and costs little, so it is also seen in a mirror."""
    return (PLAIN, MIRROR) if len(stack.voxels) < SHORT_STACK else (PLAIN,)


def whole(stack: Scan) -> Area:
    return Area(np.zeros(2, int), np.array(stack.voxels.shape[1:]))


def around(middle: Array, reach_mm: float, stack: Scan) -> Area:
    """A square about a row and column, as far as the stack goes."""
    reach = reach_mm / STACK_PIXEL_MM
    low, high = (np.clip(middle + sign * reach, 0, stack.voxels.shape[1:]).astype(int) for sign in (-1, 1))
    return Area(low, high - low)


def neck_area(stack: Scan, detector: Network) -> Area:
    """Around the carotids that a few slices show, or the whole slice if they show none or there are only a few."""
    everything = whole(stack)
    if len(stack.voxels) < SHORT_STACK or (everything.shape <= NECK_PIXELS).all():
        return everything

    def scout(index: int) -> Array:
        return expit(everything.seen_by(detector, shapes.DETECTOR_MULTIPLE, stack, index, (PLAIN,))[Detection.CENTRE])

    centres = np.max(in_threads(scout, ((np.arange(SCOUTS) + 0.5) * len(stack.voxels) / SCOUTS).astype(int)), axis=0)
    boxes = np.argwhere(centres > SCOUTED_BOX) * DETECTOR_STRIDE
    if not len(boxes):
        return everything
    shape = np.maximum(np.ptp(boxes, axis=0) + 2 * NECK_MARGIN_MM / STACK_PIXEL_MM, NECK_PIXELS)
    shape = np.minimum(np.ceil(shape / shapes.DETECTOR_MULTIPLE) * shapes.DETECTOR_MULTIPLE, everything.shape)
    corner = ((boxes.min(axis=0) + boxes.max(axis=0) - shape) // 2).clip(0, everything.shape - shape)
    return Area(corner.astype(int), shape.astype(int))


def lumen_areas(boxes: Array, stack: Scan, neck: Area) -> list[Area]:
    """For each slice, one rectangle around the boxes near it. `boxes` is [box, 3] in the stack."""
    if not len(boxes):
        return [neck] * len(stack.voxels)
    reach = BOX_MARGIN_MM / STACK_PIXEL_MM
    bounds = np.full((len(stack.voxels), 4), np.inf)  # The far corners are negated, so that all are minima.
    np.minimum.at(bounds, boxes[:, 0].astype(int), np.hstack([boxes[:, 1:] - reach, -boxes[:, 1:] - reach]))
    window = 1 + 2 * int(np.ceil(NEARBY_MM / stack.grid.spacing_mm[0]))
    near = ndimage.minimum_filter1d(bounds, window, axis=0, mode="nearest")
    near = np.where(np.isfinite(near), near, bounds.min(axis=0))
    lows = near[:, :2].clip(0, np.subtract(stack.voxels.shape[1:], 1)).astype(int)
    highs = np.minimum(-near[:, 2:], stack.voxels.shape[1:]).astype(int)
    return [Area(low, np.maximum(high - low, 1)) for low, high in zip(lows, highs, strict=True)]
