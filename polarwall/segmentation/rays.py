"""Asks the polar network for contours: re-centring first, then a few rotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from polarwall.core.geometry import Array, ray_directions
from polarwall.measurement.contours import centroid_mm
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import RAYS, REACH_MM
from polarwall.segmentation.estimates import combined

SETTLED_MM = 0.25  # Less than the finest pixel of any protocol.
MOST_PASSES = 5
FURTHEST_MM = 4.0  # Past this, rays would leave the patch.
THINNEST_MM = 0.2


@dataclass(frozen=True, eq=False)
class Rays:
    origins_mm: Array  # [section, 2], from the middle of each patch.
    radii_mm: Array  # [section, boundary, ray]: the lumen, then the outer wall.
    sd_mm: Array  # [section, boundary, ray]
    consistency: Array  # [section, boundary]: Chen et al.'s equation 7.


def cast_rays(patches: Array, networks: Networks, thicker: Sequence[Array] = ()) -> Rays:
    """Rotations take `patches` and the `thicker` views of the same sections in turn."""
    poses, unturned = recentre(patches, networks)
    views = islice(cycle([patches, *thicker]), 1, None)
    others = enumerate(zip(networks.rotations[1:], views, strict=False))
    answers = [unturned, *(_turned(view, poses, networks, rays, index % 2 == 0) for index, (rays, view) in others)]
    each, sd = np.split(np.stack(answers).astype(float), 2, axis=2)
    radii, sd_mm = combined(each, sd)
    radii[:, 1] = np.maximum(radii[:, 1], radii[:, 0] + THINNEST_MM)
    return Rays(poses[:, :2], radii, sd_mm, 1 - np.sqrt(12) * each.std(axis=0).mean(axis=-1) / REACH_MM)


def recentre(patches: Array, networks: Networks) -> tuple[Array, Array]:
    """Move each centre to the middle of the lumen found around it, until it settles: the poses, and the answers."""
    poses, moving = np.zeros((len(patches), 3)), np.arange(len(patches))
    answer = networks.polar(patches, poses)
    for _ in range(MOST_PASSES - 1):
        shifts = centroid_mm(answer[moving, 0, :, None] * ray_directions(RAYS))
        unsettled = np.linalg.norm(shifts, axis=1) > SETTLED_MM
        moving = moving[unsettled]
        if not len(moving):
            break
        poses[moving, :2] = (poses[moving, :2] + shifts[unsettled]).clip(-FURTHEST_MM, FURTHEST_MM)
        answer[moving] = networks.polar(patches[moving], poses[moving])
    return poses, answer


def _turned(patches: Array, poses: Array, networks: Networks, rays: int, mirrored: bool) -> Array:
    """The answer for a turned view, on the unturned rays. A mirrored view errs in other ways, at no extra cost."""
    step = -1 if mirrored else 1
    turned = poses * [1, step, 0] + [0, 0, rays * 2 * np.pi / RAYS]
    return networks.polar(patches[:, :, ::step], turned)[..., (step * np.arange(RAYS) - rays) % RAYS]
