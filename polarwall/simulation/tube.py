"""An artery's shape: a centreline, with a lumen and an outer radius in every direction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from polarwall.core.geometry import Array, axes_along, unit

STEP_MM = 0.5
LEVELS_MM = np.arange(-140.0, 120.0, STEP_MM)
ANGLES = np.arange(64) * (2 * np.pi / 64)
LOOP_REACH_MM = 8.0  # Above and below a loop, z alone does not tell which part of the artery is nearest.
FRAMES_PER_STEP = 8  # Frames are looked up, not interpolated, so they lie closer together than the levels.


@dataclass(frozen=True, eq=False)
class Tube:
    """Radii are [level, angle], in the plane normal to the centreline. They are negative where there is no artery.

    A level is the z of the centreline, unless the artery loops: then `lift_mm` is what z gains on it.
    """

    centres_mm: Array  # [level, 2]
    lumen_mm: Array
    outer_mm: Array
    lift_mm: Array | None = None

    def centre_at(self, level_mm: Array) -> Array:
        z = level_mm if self.lift_mm is None else level_mm + np.interp(level_mm, LEVELS_MM, self.lift_mm)
        return np.stack([*(np.interp(level_mm, LEVELS_MM, row) for row in self.centres_mm.T), z], axis=-1)

    def tangent_at(self, level_mm: Array) -> Array:
        return unit(self._velocity(level_mm))

    def _velocity(self, level_mm: Array) -> Array:
        return (self.centre_at(level_mm + 2 * STEP_MM) - self.centre_at(level_mm - 2 * STEP_MM)) / (4 * STEP_MM)

    def depths_mm(self, points_mm: Array) -> tuple[Array, Array]:
        """How far each of `points_mm` [3, ...] lies inside the lumen and inside the outer boundary, along a radius."""
        x, y, z = points_mm
        guess = self._frame_index(self._rough_levels(points_mm))
        level, centre_x, centre_y, centre_z, rise_x, rise_y, rise_z = self._frames[:7].take(guess, axis=1)
        # The level of the nearest point on the centreline.
        foot = level + (x - centre_x) * rise_x + (y - centre_y) * rise_y + (z - centre_z) * rise_z
        centre_x, centre_y, centre_z, _, _, _, *axes = self._frames[1:].take(self._frame_index(foot), axis=1)
        dx, dy, dz = x - centre_x, y - centre_y, z - centre_z
        first, second = dx * axes[0] + dy * axes[1] + dz * axes[2], dx * axes[3] + dy * axes[4] + dz * axes[5]
        distance = np.sqrt(dx * dx + dy * dy + dz * dz)
        radii = self._radii_at(foot, np.arctan2(second, first))
        return radii.real - distance, radii.imag - distance

    def _rough_levels(self, points_mm: Array) -> Array:
        if self.lift_mm is None:
            return points_mm[2]
        turning = LEVELS_MM[np.abs(np.gradient(self.lift_mm)) > 1e-3]
        z, heights = points_mm[2], self.centre_at(turning)[:, 2]
        levels = np.where(z > heights.max(), z - np.float32(self.lift_mm[-1]), z)
        beside = (z > heights.min() - LOOP_REACH_MM) & (z < heights.max() + LOOP_REACH_MM)
        if beside.any():
            levels[beside] = LEVELS_MM[KDTree(self.centre_at(LEVELS_MM)).query(points_mm[:, beside].T)[1]]
        return levels

    def _frame_index(self, level_mm: Array) -> Array:
        index = (level_mm - float(LEVELS_MM[0])) * (FRAMES_PER_STEP / STEP_MM) + 0.5
        return index.clip(0, self._frames.shape[1] - 1).astype(np.intp)

    @cached_property
    def _frames(self) -> Array:
        """[13, frame]: the level, the centre, how the foot rises with an offset from it, and its plane's axes."""
        levels = np.arange(LEVELS_MM[0], LEVELS_MM[-1], STEP_MM / FRAMES_PER_STEP)
        velocities = self._velocity(levels)
        rises = velocities / np.square(velocities).sum(axis=1, keepdims=True)
        columns = [levels[:, None], self.centre_at(levels), rises, axes_along(unit(velocities)).reshape(-1, 6)]
        return np.ascontiguousarray(np.concatenate(columns, axis=1).T, np.float32)

    @cached_property
    def _radii(self) -> Array:
        """Both radii as one complex number, so that one look-up serves both, over two turns so that none wraps."""
        return np.tile((self.lumen_mm + 1j * self.outer_mm).astype(np.complex64), 2).ravel()

    def _radii_at(self, z: Array, angle: Array) -> Array:
        level = ((z - float(LEVELS_MM[0])) / STEP_MM).clip(0, len(LEVELS_MM) - 2)
        turn = angle * (len(ANGLES) / (2 * np.pi)) + len(ANGLES)
        row, column, width = np.floor(level), np.floor(turn), 2 * len(ANGLES)
        corner, up, across = (row * width + column).astype(np.intp), level - row, turn - column
        a, b, c, d = (self._radii[offset:].take(corner) for offset in (0, 1, width, width + 1))
        below = a + (b - a) * across
        return below + (c + (d - c) * across - below) * up
