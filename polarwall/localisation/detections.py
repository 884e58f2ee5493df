"""What the detector makes of an axial stack: where carotids may be, their names and sides, and which way they face."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import expit

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.localisation.areas import MIRROR, PLAIN, Area, neck_area, views_of
from polarwall.networks.engine import Network
from polarwall.networks.shapes import DETECTOR_MULTIPLE, DETECTOR_STRIDE, STACK_SLICE_MM, Detection

WEAKEST_BOX = 0.12
MANY_SLICES = 12
MIRRORED = np.where(np.equal(list(Detection), Detection.LEFT), -1, 1).astype(np.float32)
CELL = np.array([1, DETECTOR_STRIDE, DETECTOR_STRIDE])  # One output of the detector, in the stack's voxels.


@dataclass(frozen=True, eq=False)
class Detections:
    neck: Area
    maps: Array  # [slice, row, column, channel] over `neck`. See `Detection`.

    @cached_property
    def _peaks(self) -> Array:
        return ndimage.maximum_filter(self.maps[..., Detection.CENTRE], (1, 3, 3))

    @cached_property
    def boxes(self) -> Array:
        """[box, 3] in the stack: the peaks of the chance of a carotid's centre."""
        centres = self.maps[..., Detection.CENTRE]
        return np.argwhere((centres == self._peaks) & (expit(centres) > WEAKEST_BOX)) * CELL + self._first_cell

    @property
    def _first_cell(self) -> Array:
        return (CELL - 1) / 2 + np.append(0, self.neck.corner)

    def at(self, indices: Array) -> Array:
        """[point, channel] at points of the stack. The centre's channel is its highest nearby."""
        cells = np.round((indices - self._first_cell) / CELL).clip(0, np.subtract(self._peaks.shape, 1)).astype(int)
        found = self.maps[*cells.T]
        found[:, Detection.CENTRE] = self._peaks[*cells.T]
        return found

    def vote(self, channel: Detection, indices: Array) -> float:
        """The channel's mean probability over the points, in which surer centres count for more."""
        found = expit(self.at(indices))
        weights = np.square(found[:, Detection.CENTRE])
        return float(weights @ found[:, channel] / (weights.sum() + 1e-12))


def detect(stack: Scan, detector: Network) -> Detections:
    """Among many thin slices, each answer serves two, and every other one is from a mirror."""
    neck, count = neck_area(stack, detector), len(stack.voxels)
    step = 2 if count >= MANY_SLICES and stack.grid.spacing_mm[0] < 1.25 * STACK_SLICE_MM else 1

    def answer(index: int) -> Array:
        views = views_of(stack) if step == 1 else (MIRROR if index // step % 2 else PLAIN,)
        return neck.seen_by(detector, DETECTOR_MULTIPLE, stack, index, views, MIRRORED)

    maps = in_threads(answer, range(0, count, step))
    return Detections(neck, np.moveaxis(np.repeat(maps, step, axis=0)[:count], 1, -1))
