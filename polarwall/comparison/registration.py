"""One visit's straightened artery as an image that can be read anywhere, and its rigid registration to another's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import least_squares
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes, ray_directions
from polarwall.outputs.straightened import PIXEL_MM, PIXELS, Images

NEARBY_PLANES = np.arange(-3, 4)  # About the nearest, among which a point is looked for.
WIDEST_SPACE_MM = 4.0  # Between planes further apart, the image is unknown.
DISC_MM = (np.arange(1.5, 9.1, 1.25)[:, None, None] * ray_directions(20)).reshape(-1, 2)  # What is matched.
RADIANS_PER_MM = 0.1  # A turn by this moves the disc's edge about as far.


@dataclass(frozen=True, eq=False)
class Straightened:
    """Arrays start with the section, in order along the artery."""

    sections: Sequence[Section]
    images: Array
    centres_mm: Array
    axes: Array  # [section, 2, 3]
    directions: Array
    rises: Array  # Its product with an offset from the centre is how far that lies from the plane, along the artery.

    @staticmethod
    def of(sections: Sequence[Section], images: Images) -> "Straightened":
        names = ("centre_mm", "normal", "direction")
        centres, normals, directions = (np.array([getattr(each, name) for each in sections]) for name in names)
        rises = normals / (normals * directions).sum(axis=1, keepdims=True)
        stack = np.array([images[each] for each in sections], np.float32)
        return Straightened(sections, stack, centres, plane_axes(normals), directions, rises)

    def in_planes(self, planes: Array, points_mm: Array) -> Array:
        """At [group, point, 3], each carried along the artery to its plane [group, point]."""
        offsets = points_mm - self.centres_mm[planes]
        offsets -= np.einsum("...x,...x", offsets, self.rises[planes])[..., None] * self.directions[planes]
        columns, rows = np.einsum("...x,...ix->i...", offsets, self.axes[planes]) / PIXEL_MM + (PIXELS - 1) / 2
        return map_coordinates(self.images, np.broadcast_arrays(planes, rows, columns), order=1, mode="nearest")

    def at(self, points_mm: Array) -> tuple[Array, Array]:
        """At [group, point, 3], each group being near one section: the signal, and from 0 to 1 whether it is known."""
        nearest = KDTree(self.centres_mm).query(points_mm.mean(axis=1))[1]
        planes = (nearest[:, None] + NEARBY_PLANES).clip(0, len(self.images) - 1)
        heights = points_mm @ self.rises[planes].transpose(0, 2, 1)
        heights -= np.einsum("gpx,gpx->gp", self.centres_mm[planes], self.rises[planes])[:, None]
        below = ((heights > 0).sum(axis=-1, keepdims=True) - 1).clip(0, len(NEARBY_PLANES) - 2)
        over_mm, under_mm = (np.take_along_axis(heights, below + step, -1)[..., 0] for step in (0, 1))
        share = (over_mm / np.maximum(over_mm - under_mm, 1e-6)).clip(0, 1)
        low, high = (self.in_planes(np.take_along_axis(planes, below[..., 0] + step, 1), points_mm) for step in (0, 1))
        known = (1 - np.maximum(-over_mm, under_mm)).clip(0, 1) * (over_mm - under_mm < WIDEST_SPACE_MM)
        return low + share * (high - low), known


@dataclass(frozen=True, eq=False)
class Motion:
    """From one visit's patient coordinates to the other's."""

    rotation: Array
    shift_mm: Array

    def __call__(self, points_mm: Array) -> Array:
        return points_mm @ self.rotation.T + self.shift_mm

    def back(self, points_mm: Array) -> Array:
        return (points_mm - self.shift_mm) @ self.rotation


def register(fixed: Straightened, planes: Array, moving: Straightened, shift_mm: Array) -> tuple[Motion, float]:
    """Of a stretch of `fixed`, starting from a shift: the motion, and the correlation that it leaves."""
    points = fixed.centres_mm[planes, None] + DISC_MM @ fixed.axes[planes]
    wanted, middle = fixed.in_planes(planes[:, None], points), points.mean(axis=(0, 1))

    def motion_of(parameters: Array) -> Motion:
        rotation = Rotation.from_rotvec(RADIANS_PER_MM * parameters[3:]).as_matrix()
        return Motion(rotation, middle + shift_mm + parameters[:3] - rotation @ middle)

    def mismatch(parameters: Array) -> Array:
        """Its sum of squares is twice one less the correlation."""
        found, known = moving.at(motion_of(parameters - 1)(points))
        return (_standardised(found, known) - _standardised(wanted, known)).ravel()

    # SciPy's steps are in proportion to the parameters, so those start from 1.
    best = least_squares(mismatch, np.ones(6), diff_step=0.05, ftol=2e-3, max_nfev=12)
    return motion_of(best.x - 1), 1 - best.cost


def _standardised(signal: Array, weights: Array) -> Array:
    """[plane, point], with a length of 1. Each plane has its own gain, as slices do."""
    relative = signal * weights.sum(axis=1, keepdims=True) / ((weights * signal).sum(axis=1, keepdims=True) + 1e-9)
    centred = np.sqrt(weights) * np.nan_to_num(np.tanh(relative - 1))
    return centred / (np.linalg.norm(centred) + 1e-9)
