"""Measures a vessel across, by rays from its centreline to where a map falls below a level. All is in pixels."""

import numpy as np
from scipy.ndimage import map_coordinates

from polarwall.core.geometry import Array, ray_directions
from polarwall.vessel_tree.probes import frames_of

RAY_PIXELS, RAY_SHARE = 2.5, 1.5  # A ray's length: this much, and this share of the radius.
RAY_STEPS = 32
BLUR_PIXELS = 1.0  # How far beyond its edge a vessel still shows.
SPOKES = {2: np.array([[1.0], [-1.0]]), 3: ray_directions(12)}


def spokes_across(directions: Array) -> Array:
    """[point, spoke, axis]"""
    return SPOKES[directions.shape[1]] @ frames_of(directions)[:, 1:]


def profiles_along(values: Array, points: Array, spokes: Array, distances: Array) -> Array:
    """[point, spoke, distance]"""
    places = points[:, None, None] + distances[..., None] * spokes[:, :, None]
    return map_coordinates(values, np.moveaxis(places, -1, 0), np.float32, order=1, mode="nearest")


def cross_sections(values: Array, level: float, points: Array, directions: Array, radii: Array) -> tuple[Array, Array]:
    """The middle [point, axis] and the radius of the vessel at each point, given its direction and rough radius.

    A radius is 0 where the point is not in the map's vessel, and NaN where a ray runs on into another.
    """
    dims = points.shape[1]
    spokes = spokes_across(directions)
    steps = (RAY_PIXELS + RAY_SHARE * radii)[:, None] / (RAY_STEPS - 1)
    distances = (steps * np.arange(RAY_STEPS))[:, None]
    profiles = profiles_along(values, points, spokes, distances)
    outside = profiles < level
    in_vessel, enclosed = ~outside[:, 0, 0], outside.any(axis=-1).all(axis=-1)
    own = profiles * (distances < steps[..., None] * outside.argmax(axis=-1, keepdims=True) + BLUR_PIXELS)
    # Unlike the place of an edge, the area under a profile does not shrink when a thin vessel is blurred.
    shifts = (dims - 1) * (np.trapezoid(own, distances)[..., None] * spokes).mean(axis=1)
    found = np.trapezoid(own, distances ** (dims - 1)).mean(axis=1) ** (1 / (dims - 1))
    middles = np.where((in_vessel & enclosed)[:, None], points + shifts, points)
    return middles, np.where(in_vessel, np.where(enclosed, found, np.nan), 0)
