"""What a tip reads from the maps: its vessel's middle and direction, and the ways on. All is in pixels."""

from functools import cache

import numpy as np

from polarwall.core.geometry import Array, ray_directions
from polarwall.vessel_tree.field import Field, nearest_pixels
from polarwall.vessel_tree.maps import Map

WINDOW_PIXELS, WINDOW_SHARE = 1.6, 0.5  # A window's radius: this much, and this share of the vessel's.
SHARPNESS = 3  # The power of the ridge that weighs a window's points.
WIDTH = 1.1  # Of the half-ellipse, over its length.
RAYS = {2: 25, 3: 80}
NEIGHBOURS = 6  # Rays that a maximum must exceed.
SURE_RIDGE, CLEAR_RIDGE = 0.62, 0.8  # Other tissue may pass the first, and hardly ever the second.
RING_PIXELS, RING_SHARE = 2.0, 0.6
FALL_OFF = 0.45  # The most ridge on that ring, as a share of the axis's.
LARGE_BALL_PIXELS = 10.0
_RING = ray_directions(12)


@cache
def ball(dims: int, radius: float) -> Array:
    """[pixel, axis]: the offsets within `radius`."""
    offsets = np.array([*np.ndindex((2 * int(radius) + 1,) * dims)]) - int(radius)
    return offsets[np.square(offsets).sum(axis=1) <= radius**2]


def centred(field: Field, points: Array) -> tuple[Array, Array]:
    """Points moved across their vessels onto the ridge, and the leading eigenvectors of the ridge around them."""
    offsets = ball(points.shape[1], 2.3) / 2
    sizes = WINDOW_PIXELS + WINDOW_SHARE * field.nearest(Map.RADIUS, points)[:, None]
    weights = field.linear(Map.RIDGE, points[:, None] + sizes[:, None] * offsets) ** SHARPNESS + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ offsets
    spread = (weights[:, None] * offsets.T) @ offsets - means[:, None] * means[..., None]
    directions = np.linalg.eigh(spread)[1][..., -1]
    across = means - directions * (means * directions).sum(axis=1, keepdims=True)
    return points + sizes * across, directions


@cache
def half_ellipse(dims: int) -> tuple[Array, Array]:
    """[ray, axis] points on a half-ellipse or half-ellipsoid around the first axis, and each one's neighbours."""
    shares = (np.arange(RAYS[dims]) + 0.5) / RAYS[dims]
    if dims == 2:
        rays = np.stack([np.sin(np.pi * shares), np.cos(np.pi * shares)], axis=1)
    else:  # Fibonacci's spiral.
        around = np.sqrt(1 - shares**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(len(shares)))
        rays = np.stack([shares, around.real, around.imag], axis=1)
    return rays * [1, *[WIDTH] * (dims - 1)], np.argsort(-rays @ rays.T, axis=1)[:, 1 : NEIGHBOURS + 1]


def maxima_ahead(field: Field, points: Array, headings: Array, reaches: Array) -> tuple[Array, Array]:
    """[tip, ray, axis] places on each tip's half-ellipse, and [tip, ray] the ridge at its maxima, or else 0."""
    rays, neighbours = half_ellipse(points.shape[1])
    places = points[:, None] + reaches[:, None, None] * (rays @ frames_of(headings))
    ridge = field.linear(Map.RIDGE, places) * field.contains(places)
    return places, ridge * (ridge >= ridge[:, neighbours].max(axis=2))


def on_tubes(field: Field, points: Array, directions: Array) -> Array:
    """In 3D a faint ridge may be a sheet's, such as a plane of fat. A vessel's falls off all round its axis."""
    if points.shape[1] == 2:
        return np.ones(len(points), bool)
    sizes = RING_PIXELS + RING_SHARE * field.nearest(Map.RADIUS, points)
    ring = points[:, None] + sizes[:, None, None] * (_RING @ frames_of(directions)[:, 1:])
    ridge = field.linear(Map.RIDGE, np.concatenate([points[:, None], ring], axis=1))
    return (ridge[:, 0] > SURE_RIDGE) | (ridge[:, 1:].max(axis=1) < FALL_OFF * ridge[:, 0])


def frames_of(headings: Array) -> Array:
    """[tip, axis, axis]: each heading, then the directions across it, by Householder's reflection."""
    normals = headings.copy()
    normals[:, 0] += np.copysign(1, headings[:, 0])
    frames = np.eye(headings.shape[1]) - normals[:, None] * (normals / np.abs(normals[:, :1]))[..., None]
    frames[:, 0] = headings
    return frames


def within_balls(shape: tuple[int, ...], points: Array, radii: Array) -> Array:
    """A mask. Large balls are drawn one by one, since a list of all their pixels would not fit in memory."""
    mask, small = np.zeros(shape, bool), radii < LARGE_BALL_PIXELS
    mask[pixels_around(shape, points[small], radii[small])[0]] = True
    for point, radius in zip(points[~small], radii[~small], strict=True):
        lows, highs = (np.clip(point + reach, 0, shape).astype(int) for reach in (-radius, radius + 1))
        box = tuple(map(slice, lows, highs))
        mask[box] |= sum((axis - middle) ** 2 for axis, middle in zip(np.ogrid[box], point, strict=True)) <= radius**2
    return mask


def pixels_around(shape: tuple[int, ...], points: Array, radii: Array) -> tuple[tuple[Array, ...], Array]:
    """The pixels in a ball around each point as an index, and the point that each belongs to."""
    sizes, centres = (2 * radii).round() / 2, np.transpose(nearest_pixels(points, shape))
    places, owners = [centres[:0]], [np.empty(0, int)]
    for size in np.unique(sizes).tolist():
        chosen, offsets = np.flatnonzero(sizes == size), ball(points.shape[1], size)
        places.append((centres[chosen, None] + offsets).reshape(-1, points.shape[1]))
        owners.append(chosen.repeat(len(offsets)))
    return nearest_pixels(np.concatenate(places), shape), np.concatenate(owners)
