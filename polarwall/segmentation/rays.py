"""Asks the polar network for contours: once from the given centre, and again from the middle of the lumen found."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array, ray_directions
from polarwall.measurement.contours import centroid_mm
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import RAYS, REACH_MM, TARGET_SD_MM

FURTHEST_MM = 4.0  # Past this, rays would leave the patch.
THINNEST_MM = 0.2
OFF_CENTRE = 0.4  # Of the lumen's radius.
ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)


@dataclass(frozen=True, eq=False)
class Rays:
    origins_mm: Array  # [section, 2], from the middle of each patch.
    radii_mm: Array  # [section, boundary, ray]: the lumen, then the outer wall.
    sd_mm: Array  # [section, boundary, ray]
    consistency: Array  # [section, boundary]: Chen et al.'s equation 7.


def cast_rays(patches: Array, networks: Networks, in_turns: bool = False) -> Rays:
    """One pass for each of the network's rotations. On each ray, the surer pass counts for more.

    Sections that lie close together, on a smooth line, can take their passes `in_turns`. Each is then asked once,
    unless it was far off centre, and its neighbours show how much the pass that it lacks would have differed.
    """
    in_first = np.arange(len(patches)) % (1 + in_turns) == 0
    first = _filled_in(networks.polar(patches[in_first], np.zeros((in_first.sum(), 3))), in_first)
    origins = centroid_mm(first[:, 0, :, None] * ray_directions(RAYS)).clip(-FURTHEST_MM, FURTHEST_MM)
    off_centre = np.linalg.norm(origins, axis=1) > OFF_CENTRE * first[:, 0].mean(axis=1)
    in_later = ~in_first | off_centre | in_first.all()
    later = [
        _filled_in(_turned(patches[in_later], origins[in_later], networks, rays, mirrored=index % 2 == 0), in_later)
        for index, rays in enumerate(networks.rotations[1:])
    ]
    each, sd_mm = np.split(np.stack([_seen_from(origins, first), *later]), 2, axis=2)

    variances = np.square(np.maximum(sd_mm, TARGET_SD_MM))
    weights = np.stack([in_first, *(in_later for _ in later)])[..., None, None] / variances
    radii = np.average(each, axis=0, weights=weights)
    spread = np.square(each - np.average(each, axis=0, weights=1 / variances))
    variance = np.average(variances, axis=0, weights=weights) + np.average(spread, axis=0, weights=1 / variances)
    radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_MM)
    consistency = 1 - np.sqrt(12) * each.std(axis=0).mean(axis=-1) / REACH_MM
    return Rays(origins, radii, np.sqrt((variance - TARGET_SD_MM**2).clip(1e-4)), consistency)


def _filled_in(answers: Array, asked: Array) -> Array:
    """[section, 4, ray], interpolated between the sections that were asked."""
    places = np.interp(np.arange(len(asked)), np.flatnonzero(asked), np.arange(len(answers)))
    below, above = answers[np.floor(places).astype(int)], answers[np.ceil(places).astype(int)]
    return below + (places % 1)[:, None, None] * (above - below)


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
