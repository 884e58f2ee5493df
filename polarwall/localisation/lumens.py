"""Every dark lumen that the distance map sees in an axial stack, and what kind of vessel it takes each for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import softmax
from skimage.segmentation import watershed

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.localisation.areas import Area, views_of
from polarwall.networks.engine import Network
from polarwall.networks.shapes import CAROTID, DISTANCE_MULTIPLE, STACK_PIXEL_MM, Kind, Lumen

FAINTEST = 0.25  # A pixel belongs to a lumen with this probability or more. Tracking rejects the false ones.


@dataclass(frozen=True, eq=False)
class Lumens:
    """One row for each lumen, in order of their slices. A long lumen with two deepest places is two."""

    stack: Scan
    depths_mm: Array  # Of each voxel of the stack in its lumen.
    regions: Array  # For each voxel of the stack, the `numbers` of its lumen, or 0.
    numbers: Array
    indices: Array  # [lumen, 3] in the stack; rows and columns are fractional.
    pixels: Array
    kinds: Array  # [lumen, kind]: probabilities. See `Kind`.

    def __len__(self) -> int:
        return len(self.numbers)

    def only(self, kept: Array) -> "Lumens":
        rows = {name: getattr(self, name)[kept] for name in ("numbers", "indices", "pixels", "kinds")}
        return replace(self, **rows)

    @property
    def slice_mm(self) -> float:
        return float(self.stack.grid.spacing_mm[0])

    @cached_property
    def slices(self) -> Array:
        return self.indices[:, 0].astype(int)

    @cached_property
    def points_mm(self) -> Array:
        return self.stack.grid.to_mm(self.indices)

    @cached_property
    def radii_mm(self) -> Array:
        """Of discs with their areas."""
        return np.sqrt(self.pixels / np.pi) * STACK_PIXEL_MM

    @cached_property
    def carotid(self) -> Array:
        """The probability of being a carotid's, open or occluded."""
        return self.kinds[:, CAROTID].sum(axis=1)

    def depth_between_mm(self, first: Array, second: Array) -> Array:
        """The least depth on the straight line between the middles of each pair. It is 0 across a wall."""
        starts, ends = self.indices[first], self.indices[second]
        lines = starts + np.linspace(0.1, 0.9, 9)[:, None, None] * (ends - starts)
        return ndimage.map_coordinates(self.depths_mm, np.moveaxis(lines, -1, 0), order=1, mode="nearest").min(axis=0)


def find_lumens(stack: Scan, areas: Sequence[Area], network: Network, prior: float = 0.0) -> Lumens:
    """In one area of each slice. `prior` is added to the log-odds that a pixel lies in a lumen."""
    depths, regions = np.zeros(stack.voxels.shape, np.float32), np.zeros(stack.voxels.shape, np.int32)

    def in_slice(index: int) -> tuple[Array, Array, Array]:
        area = areas[index]
        found = area.seen_by(network, DISTANCE_MULTIPLE, stack, index, views_of(stack))
        found = found[:, : area.shape[0], : area.shape[1]]
        found[Lumen.FIRST_KIND + Kind.TISSUE] -= prior
        kinds = softmax(found[Lumen.FIRST_KIND :], axis=0)
        depth = depths[index][area.box] = found[Lumen.DISTANCE].clip(0)
        # The network would fill in a blank slice from its neighbours.
        imaged = stack.voxels[index].min() < 0.99 * stack.voxels[index].max()
        labels = regions[index][area.box] = _basins(depth, imaged * (1 - kinds[Kind.TISSUE]))
        middles, pixels, mean_kinds = _measured(labels, depth, kinds)
        return np.insert(middles + area.corner, 0, index, axis=1), pixels, mean_kinds

    slices = in_threads(in_slice, range(len(areas)))
    earlier = 0
    for labels, area, (_, pixels, _) in zip(regions, areas, slices, strict=True):
        labels[area.box][labels[area.box] > 0] += earlier
        earlier += len(pixels)
    return Lumens(stack, depths, regions, np.arange(1, earlier + 1), *map(np.concatenate, zip(*slices, strict=True)))


def _basins(depth_mm: Array, in_lumen: Array) -> Array:
    """Numbered from 1. A peak that lies in the inscribed circle of a deeper one is part of that one's lumen."""
    mask, height = in_lumen > FAINTEST, depth_mm + in_lumen  # A lumen of one pixel has next to no depth.
    peaks = np.argwhere(mask & (height == ndimage.maximum_filter(height, 3)))
    peaks = peaks[np.argsort(-height[*peaks.T], kind="stable")]
    apart_mm = np.linalg.norm(peaks[:, None] - peaks, axis=-1) * STACK_PIXEL_MM
    peaks = peaks[~np.tril(apart_mm <= depth_mm[*peaks.T] + STACK_PIXEL_MM, -1).any(axis=1)]
    markers = np.zeros(mask.shape, np.int32)
    markers[*peaks.T] = np.arange(1, len(peaks) + 1)
    return watershed(-height, markers, mask=mask)


def _measured(labels: Array, depth_mm: Array, kinds: Array) -> tuple[Array, Array, Array]:
    """The middle, the count of pixels and the kinds of each lumen. Deeper pixels count for more."""
    rows, columns = np.nonzero(labels)
    members = labels[rows, columns] - 1
    weights = np.square(depth_mm[rows, columns], dtype=float) + 1e-3

    def means(*values: Array) -> Array:
        totals = np.stack([np.bincount(members, weights * each) for each in values], axis=1)
        return totals / np.bincount(members, weights)[:, None]

    return means(rows, columns), np.bincount(members), means(*kinds[:, rows, columns])
