"""Where voxels lie in the patient. Points are LPS millimetres: x to the left, y to the back, z to the head."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

LEFT, BACK, HEAD = np.eye(3)
_NEXT, _LAST = np.array([[1, 2, 0], [2, 0, 1]])


@dataclass(frozen=True, eq=False)
class Grid:
    """The shape of a 3D array, and the 4 × 4 map from its indices to the centres of its voxels."""

    shape: tuple[int, ...]
    affine: Array

    @cached_property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def axes(self) -> Array:
        """[array axis, 3]: the unit vector along which each index rises."""
        return (self.affine[:3, :3] / self.spacing_mm).T

    @cached_property
    def _from_mm(self) -> Array:
        return np.linalg.inv(self.affine[:3, :3]).T

    @property
    def middle_mm(self) -> Array:
        return self.to_mm((np.array(self.shape) - 1) / 2)

    def to_mm(self, indices: ArrayLike) -> Array:
        return np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points_mm: ArrayLike) -> Array:
        return (np.asarray(points_mm) - self.affine[:3, 3]) @ self._from_mm

    def contains(self, points_mm: ArrayLike) -> Array:
        """Whether each point lies within some voxel."""
        return self._holds(np.moveaxis(self.to_index(points_mm), -1, 0))

    def covers(self, other: "Grid") -> Array:
        """`contains`, for each voxel of another grid."""
        indices, matrix = np.indices(other.shape, sparse=True), np.linalg.solve(self.affine, other.affine)
        return self._holds(sum(map(np.multiply, row, indices), row[3]) for row in matrix[:3])

    def _holds(self, indices: Iterable[Array]) -> Array:
        pairs = zip(indices, self.shape, strict=True)
        return np.logical_and.reduce([(index >= -0.5) & (index <= count - 0.5) for index, count in pairs])

    def part(self, start: ArrayLike, shape: ArrayLike, step: ArrayLike = 1.0) -> "Grid":
        """A grid along the same axes, with `start` and `step` in this grid's indices."""
        affine = self.affine.copy()
        affine[:3, :3] *= np.asarray(step)
        affine[:3, 3] = self.to_mm(start)
        return Grid(tuple(int(n) for n in np.asarray(shape)), affine)

    @staticmethod
    def around(centre_mm: ArrayLike, axes: Array, spacing_mm: ArrayLike, shape: ArrayLike) -> "Grid":
        """The grid whose middle is `centre_mm` and whose indices rise along the rows of `axes`."""
        affine = np.eye(4)
        affine[:3, :3] = axes.T * np.asarray(spacing_mm)
        affine[:3, 3] = np.asarray(centre_mm) - affine[:3, :3] @ ((np.asarray(shape) - 1) / 2)
        return Grid(tuple(int(n) for n in np.asarray(shape)), affine)


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def plane_axes(normals: Array) -> Array:
    """[..., 2, 3]: two unit vectors in each plane. In an axial plane they point left and back."""
    hint = np.where(np.abs(normals[..., :1]) < 0.99, LEFT, -HEAD)
    first = unit(hint - normals * np.sum(hint * normals, axis=-1, keepdims=True))
    second = normals[..., _NEXT] * first[..., _LAST] - normals[..., _LAST] * first[..., _NEXT]  # np.cross is slow.
    return np.stack([first, second], axis=-2)


def axes_along(normals: Array) -> Array:
    """[plane, 2, 3]: like `plane_axes`, for the planes along a path, but with no twist from each to the next."""
    axes = plane_axes(normals)
    before, after = axes[:-1], axes[1:]
    (aa, ab), (ba, bb) = np.einsum("pix,pjx->ijp", before, after)
    twists = np.exp(1j * np.append(0, np.cumsum(np.arctan2(ab - ba, aa + bb))))[:, None]
    turned = (axes[:, 0] + 1j * axes[:, 1]) / twists
    return np.stack([turned.real, turned.imag], axis=1)


def ray_directions(count: int) -> Array:
    """[count, 2]: evenly spaced unit vectors, turning from a plane's first axis towards its second."""
    angles = np.arange(count) * (2 * np.pi / count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def arc_length_mm(points_mm: Array) -> Array:
    """The distance of each point from the first, along the line through them all."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points_mm, axis=0), axis=1))])
