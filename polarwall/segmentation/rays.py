"""Asks the polar network for contours: once from the given centre, and again from the middle of the lumen found."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array, ray_directions
from polarwall.measurement.contours import centroid_mm
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import RAYS, REACH_MM, TARGET_SD_MM

FURTHEST_MM = 4.0  # Past this, rays would leave the patch.
THINNEST_MM = 0.2
ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)


@dataclass(frozen=True, eq=False)
class Rays:
    origins_mm: Array  # [section, 2], from the middle of each patch.
    radii_mm: Array  # [section, boundary, ray]: the lumen, then the outer wall.
    sd_mm: Array  # [section, boundary, ray]
    consistency: Array  # [section, boundary]: Chen et al.'s equation 7.


def cast_rays(patches: Array, networks: Networks) -> Rays:
    """One pass for each of the network's rotations. On each ray, the surer pass counts for more."""
    first = networks.polar(patches, np.zeros((len(patches), 3))).astype(float)
    origins = centroid_mm(first[:, 0, :, None] * ray_directions(RAYS)).clip(-FURTHEST_MM, FURTHEST_MM)
    turns = enumerate(networks.rotations[1:])
    later = [_turned(patches, origins, networks, rays, mirrored=index % 2 == 0) for index, rays in turns]
    each, sd_mm = np.split(np.stack([_seen_from(origins, first), *later]), 2, axis=2)

    variances = np.square(np.maximum(sd_mm, TARGET_SD_MM))
    radii = np.average(each, axis=0, weights=1 / variances)
    variance = np.average(variances + np.square(each - radii), axis=0, weights=1 / variances) - TARGET_SD_MM**2
    radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_MM)
    consistency = 1 - np.sqrt(12) * each.std(axis=0).mean(axis=-1) / REACH_MM
    return Rays(origins, radii, np.sqrt(variance.clip(1e-4)), consistency)


def _seen_from(origins_mm: Array, answer: Array) -> Array:
    """An answer [section, 4, ray] for the middle of each patch, on rays from other origins."""
    points = answer[:, :2, :, None] * ray_directions(RAYS) - origins_mm[:, None, None]
    angles = np.tile(np.arctan2(points[..., 1], points[..., 0]), (1, 2, 1)).reshape(-1, RAYS)
    values = np.concatenate([np.linalg.norm(points, axis=-1), answer[:, 2:]], axis=1).reshape(-1, RAYS)
    moved = [np.interp(ANGLES, *ring, period=2 * np.pi) for ring in zip(angles, values, strict=True)]
    return np.reshape(moved, answer.shape)


def _turned(patches: Array, origins_mm: Array, networks: Networks, rays: int, mirrored: bool) -> Array:
    """The answer for a turned view, on the unturned rays. A mirrored view errs in other ways, at no extra cost."""
    step = -1 if mirrored else 1
    poses = np.column_stack([origins_mm * [1, step], np.full(len(patches), ANGLES[rays])])
    return networks.polar(patches[:, :, ::step], poses)[..., (step * np.arange(RAYS) - rays) % RAYS]
