"""What a few internal carotids have: a full loop, a tight stenosis, or one beyond which the artery collapses."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.special import expit

from polarwall.core.geometry import arc_length_mm
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.random_source import RandomSource, bump
from polarwall.simulation.tube import ANGLES, LEVELS_MM, STEP_MM

LOOP_LEVELS_MM = 24.0
LOOP_ATTEMPTS = 16
DISTAL_MM = 32.0  # Above the flow divider, well beyond the bulb.
ECCENTRICITY = 0.6  # Of the radius that a stenosis takes, the share by which the lumen moves aside.


def coiled(u: RandomSource, carotid: Carotid) -> Carotid:
    """With one turn of a helix about a level axis, wherever that clears itself and the external artery."""
    main, external = carotid.main, carotid.external
    there = external.outer_mm.max(axis=1) > 0
    obstacle = KDTree(external.centre_at(LEVELS_MM[there]))
    for _ in range(LOOP_ATTEMPTS):
        start, radius, heading = carotid.divider_mm + u(36, 48), u(5.5, 8), u(0, 2 * np.pi)
        done = gaussian_filter1d(((LEVELS_MM - start) / LOOP_LEVELS_MM).clip(0, 1), 1.5 / STEP_MM, mode="nearest")
        turning = (done > 0.01) & (done < 0.99)
        girth = float(main.outer_mm[turning].max())
        pitch = (2 * girth + u(1, 4)) * (done - 0.5) * bump(LEVELS_MM, start + LOOP_LEVELS_MM / 2, 28) ** 2
        pitch *= 1.2 * (1 - bump(LEVELS_MM, carotid.divider_mm, 14)) * (1 if u.coin(0.5) else -1)
        swing = (radius * (1 - np.cos(2 * np.pi * done)) + 1j * pitch) * np.exp(1j * heading)
        tube = replace(
            main,
            centres_mm=main.centres_mm + np.stack([swing.real, swing.imag], axis=1),
            lift_mm=radius * np.sin(2 * np.pi * done) + (u(1, 4) - LOOP_LEVELS_MM) * done,
        )
        gaps = obstacle.query(tube.centre_at(LEVELS_MM[carotid.divider_mm + 15 < LEVELS_MM]))[0]
        near_itself = KDTree(tube.centre_at(LEVELS_MM)).query_pairs(1.7 * girth, output_type="ndarray")
        arc = arc_length_mm(tube.centre_at(LEVELS_MM))
        if gaps.min() > girth + 3 and np.ptp(arc[near_itself], axis=1).max() < np.pi * radius:
            return replace(carotid, main=tube)
    return carotid


def nearly_occluded(u: RandomSource, carotid: Carotid) -> Carotid:
    main, level = carotid.main, carotid.divider_mm + u(5, 14)
    collapse = u(0.3, 0.5) * expit((LEVELS_MM - level - 8) / 3)[:, None] * main.lumen_mm
    lumen = main.lumen_mm - collapse
    radius = lumen.mean(axis=1)
    pinch = 1 - (1 - u(0.45, 0.7) / radius).clip(0) * bump(LEVELS_MM, level, u(2.5, 4))
    return replace(carotid, main=replace(main, lumen_mm=lumen * pinch[:, None], outer_mm=main.outer_mm - collapse))


def stenosed(carotid: Carotid, percent: float, level_mm: float, length_mm: float, facing: float) -> Carotid:
    """Plaque fills the lumen from one side, down to this share less than the distal diameter. The outer wall stays.

    `length_mm` is the standard deviation of the throat's bell shape, and `facing` is radians from the left.
    """
    main = carotid.main
    radius = main.lumen_mm.mean(axis=1)
    throat = (1 - percent / 100) * np.interp(carotid.divider_mm + DISTAL_MM, LEVELS_MM, radius)
    filled = bump(LEVELS_MM, level_mm, length_mm)[:, None] * (radius > throat)[:, None]
    lumen = main.lumen_mm + filled * (throat - main.lumen_mm)
    shift = ECCENTRICITY * (main.lumen_mm - lumen).min(axis=1, keepdims=True).clip(0)
    along, across = shift * np.cos(ANGLES - facing), shift * np.sin(ANGLES - facing)
    outer = along + np.sqrt(np.square(main.outer_mm) - np.square(across))
    centres = main.centres_mm - shift * [np.cos(facing), np.sin(facing)]
    return replace(carotid, main=replace(main, centres_mm=centres, lumen_mm=lumen, outer_mm=outer))
