"""The network's maps, computed only where they are asked for. Overlapping patches are averaged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from scipy.ndimage import map_coordinates

from polarwall.core.geometry import Array
from polarwall.vessel_tree.maps import Map

PATCHES_AT_ONCE = 64
CREST = 0.28  # The least ridge at which a track may start.


@dataclass(frozen=True)
class Tiles:
    """In pixels."""

    side: int  # Of a patch.
    core: int  # Its middle, for which no other patch is needed.
    snap: int  # Cores start at multiples of this.

    @property
    def margin(self) -> int:
        return (self.side - self.core) // 2


def nearest_pixels(points: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """As an index into an image of that shape."""
    nearest = np.minimum(np.maximum(points + 0.5, 0).astype(int), np.subtract(shape, 1))
    return tuple(nearest[..., axis] for axis in range(len(shape)))


class Field:
    """Points are [..., axis] in the image's pixels."""

    def __init__(self, image: Array, network: Callable[[Array], Array], tiles: Tiles, sign: int = 1) -> None:
        """`sign` is −1 if the network sees the image negated."""
        self.image, self.network, self.tiles, self.sign = image, network, tiles, sign
        self.shape, self.patches = image.shape[1:], 0
        self.maps = np.zeros((len(Map), *self.shape), np.float32)
        self._last = np.array(self.shape) - 1
        self._weights = np.zeros(self.shape, np.float32)
        self._covered = np.zeros(self._last // tiles.snap + 1, bool)
        self._crests: list[Array] = [np.empty((0, len(self.shape)), int)]
        taper = np.minimum(np.arange(tiles.side) + 1, tiles.side - np.arange(tiles.side)) / (2 * tiles.margin + 1)
        self._taper = reduce(np.multiply.outer, [taper.clip(0, 1).astype(np.float32) ** 2] * len(self.shape))

    def contains(self, points: Array) -> Array:
        return ((points >= -0.5) & (points <= self._last + 0.5)).all(axis=-1)

    def pixels(self, points: Array) -> tuple[Array, ...]:
        return nearest_pixels(points, self.shape)

    def nearest(self, kind: Map, points: Array) -> Array:
        return self.maps[kind][self.pixels(points)]

    def linear(self, kind: Map, points: Array) -> Array:
        flat = points.reshape(-1, len(self.shape)).T
        return map_coordinates(self.maps[kind], flat, order=1, mode="nearest").reshape(points.shape[:-1])

    def brightness(self, points: Array) -> Array:
        """The image there, negated if the network sees it so."""
        return self.sign * self.image[0][self.pixels(points)].astype(float)

    def cover(self, points: Array, headings: Array) -> None:
        """A new patch lies ahead of its point, where the track will go next."""
        core, snap = self.tiles.core, self.tiles.snap
        cells, corners = np.transpose(self.pixels(points)) // snap, []
        lead = (core - snap) // 2
        for index in np.flatnonzero(~self._covered[*cells.T]):
            if not self._covered[*cells[index]]:
                first = cells[index] - ((lead - 0.8 * lead * headings[index]) // snap).astype(int)
                self._covered[*(slice(max(cell, 0), cell + core // snap) for cell in first)] = True
                corners.append(first * snap)
        self._evaluate(corners)

    def cover_all(self) -> None:
        """With the fewest patches, spread evenly from edge to edge."""
        self._covered[...] = True
        side, core, margin = self.tiles.side, self.tiles.core, self.tiles.margin
        spans = np.subtract(self.shape, side).clip(0)
        starts = (np.linspace(0, span, -(-span // core) + 1).astype(int) for span in spans)
        self._evaluate([np.add(start, margin) for start in product(*starts)])

    def new_crests(self) -> Array:
        """The pixels on a ridge in the patches that were evaluated since the last call."""
        crests, self._crests = np.concatenate(self._crests), [self._crests[0]]
        return crests

    def patch_at(self, corner: Array) -> tuple[Array, tuple[slice, ...]]:
        """The patch around the core that starts there, moved into the image, and the pixels that it stands for."""
        side = self.tiles.side
        starts = np.minimum(corner - self.tiles.margin, self._last + 1 - side).clip(0).tolist()
        box = tuple(slice(start, start + side) for start in starts)
        patch = self.image[:, *box]
        lacking = [(0, 0), *((0, side - length) for length in patch.shape[1:])]
        return np.pad(patch, lacking, "edge") if min(self.shape) < side else patch, box

    def _evaluate(self, corners: list[Array]) -> None:
        self.patches += len(corners)
        for first in range(0, len(corners), PATCHES_AT_ONCE):
            patches, boxes = zip(*map(self.patch_at, corners[first : first + PATCHES_AT_ONCE]), strict=True)
            for found, box in zip(self.network(np.stack(patches)), boxes, strict=True):
                self._blend(found, box)

    def _blend(self, found: Array, box: tuple[slice, ...]) -> None:
        maps, weights = self.maps[:, *box], self._weights[box]
        used = tuple(map(slice, weights.shape))
        weights += self._taper[used]
        maps += (found[:, *used] - maps) * (self._taper[used] / weights)
        crests = np.unravel_index(np.flatnonzero(maps[Map.RIDGE] > CREST), weights.shape)
        self._crests.append(np.transpose(crests) + [each.start for each in box])
