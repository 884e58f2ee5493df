"""Plane geometry of closed contours, given as [..., point, 2] in mm."""

import numpy as np

from polarwall.core.geometry import Array, ray_directions

CALIPERS = ray_directions(180)[:90]  # Two degrees apart, which misjudges an ellipse's width by under 0.2%.


def _cross(contours: Array) -> Array:
    following = np.roll(contours, -1, axis=-2)
    return contours[..., 0] * following[..., 1] - contours[..., 1] * following[..., 0]


def area_mm2(contours: Array) -> Array:
    return np.abs(_cross(contours).sum(axis=-1)) / 2


def centroid_mm(contours: Array) -> Array:
    """The middle of the enclosed area, however unevenly the points are spaced."""
    weights = _cross(contours)[..., None]
    return ((contours + np.roll(contours, -1, axis=-2)) * weights).sum(axis=-2) / (3 * weights.sum(axis=-2))


def point_lengths_mm(contours: Array) -> Array:
    """The part of the perimeter that each point stands for."""
    edges = np.linalg.norm(np.roll(contours, -1, axis=-2) - contours, axis=-1)
    return (edges + np.roll(edges, 1, axis=-1)) / 2


def least_width_mm(contours: Array) -> Array:
    """The smallest distance between two parallel lines that hold the contour between them."""
    return np.ptp(contours @ CALIPERS.T, axis=-2).min(axis=-1)


def distances_mm(points: Array, contour: Array) -> Array:
    """From each of `points` to the closest point on the edges of one contour."""
    corners = contour @ [1, 1j]
    edges = np.roll(corners, -1) - corners
    offsets = (points @ [1, 1j])[:, None] - corners
    along = (offsets * edges.conj()).real / np.maximum(np.abs(edges) ** 2, 1e-12)
    return np.abs(offsets - along.clip(0, 1) * edges).min(axis=1)
