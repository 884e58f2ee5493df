"""The exact contours of a simulated artery in any plane, before the scanner blurs them."""

import numpy as np

from polarwall.core.geometry import Array, plane_axes, ray_directions
from polarwall.measurement.contours import centroid_mm
from polarwall.simulation.carotid import FADE_MM, Carotid
from polarwall.simulation.tube import LEVELS_MM, Tube

RAY_STEP_MM = 0.25
RAY_MM = np.arange(0, 16, RAY_STEP_MM, dtype=np.float32)
CENTRING_PASSES = 3


def extent_mm(carotid: Carotid, external: bool) -> tuple[float, float]:
    """The lowest and highest z at which an artery is whole and has a lumen of its own."""
    low, high = carotid.span_mm[0] + FADE_MM, carotid.span_mm[1] - FADE_MM
    if external:
        return carotid.apex_mm + 0.5, min(high, carotid.external_top_mm)
    return low, min(high, carotid.occluded_above_mm - 3)


def crossing_levels_mm(tube: Tube, normal: Array, on_planes_mm: Array) -> Array:
    """Where the centreline first crosses the parallel planes through the given points."""
    heights = np.maximum.accumulate(tube.centre_at(LEVELS_MM) @ normal)
    return np.interp(on_planes_mm @ normal, heights, LEVELS_MM)


def true_contours(carotid: Carotid, starts_mm: Array, normals: Array, rays: int) -> tuple[Array, Array]:
    """The middle of the lumen [plane, 3] around each start, and its radii along rays that follow `plane_axes`."""
    axes = plane_axes(normals)
    centres = true_centres_mm(carotid, starts_mm, axes)
    return centres, true_radii_mm(carotid, centres, axes, rays)


def true_centres_mm(carotid: Carotid, starts_mm: Array, axes: Array) -> Array:
    centres = starts_mm
    for _ in range(CENTRING_PASSES):
        lumen = _first_exit(_along_rays(carotid, centres, axes, 24, RAY_MM[:44:2])[0], 2 * RAY_STEP_MM)
        middles = centroid_mm(lumen[..., None] * ray_directions(24))
        moved = centres + np.einsum("pi,pij->pj", middles, axes)
        in_lumen = carotid.depths_mm(moved.T.astype(np.float32))[0] > 0.15
        centres = np.where(in_lumen[:, None], moved, centres)
    return centres


def true_radii_mm(carotid: Carotid, centres: Array, axes: Array, rays: int) -> Array:
    """[plane, 2, ray]: the lumen, then the outer wall. Below the flow divider the two branches share one contour."""
    lumen, outer, lead = _along_rays(carotid, centres, axes, rays, RAY_MM)
    own = lead * np.sign(lead[..., :1])
    joined = (np.logical_and.accumulate(lumen > 0, axis=-1) & (own < 0)).any(axis=(1, 2), keepdims=True)
    outer = np.where(joined, outer, np.minimum(outer, own))  # Shared wall goes to the nearer lumen.
    return np.stack([_first_exit(lumen, RAY_STEP_MM), _first_exit(outer, RAY_STEP_MM)], axis=1)


def _along_rays(carotid: Carotid, centres: Array, axes: Array, rays: int, radii: Array) -> tuple[Array, Array, Array]:
    directions = np.moveaxis(ray_directions(rays) @ axes, -1, 0).astype(np.float32)
    return carotid.depths_mm(centres.T.astype(np.float32)[..., None, None] + directions[..., None] * radii)


def _first_exit(depths: Array, step_mm: float) -> Array:
    """The radius at which depths along the last axis first fall through zero, or the ray's end."""
    outside = depths <= 0
    outside[..., 0], outside[..., -1] = False, True
    index = outside.argmax(axis=-1, keepdims=True)
    before, after = (np.take_along_axis(depths, at, axis=-1) for at in (index - 1, index))
    return ((index - 1 + (before / np.maximum(before - after, 1e-6)).clip(0.01, 1)) * step_mm)[..., 0]
