"""An artery's shape: a centreline that climbs in z, with a lumen and an outer radius in every direction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarwall.geometry import Array, plane_axes, unit

STEP_MM = 0.5
LEVELS_MM = np.arange(-140.0, 120.0, STEP_MM)
ANGLES = np.arange(64) * (2 * np.pi / 64)
FRAMES_PER_STEP = 8  # Frames are looked up, not interpolated, so they lie closer together than the levels.


@dataclass(frozen=True, eq=False)
class Tube:
    """Radii are [level, angle], in the plane normal to the centreline. They are negative where there is no artery."""

    centres_mm: Array  # [level, 2]
    lumen_mm: Array
    outer_mm: Array

    def centre_at(self, z_mm: Array) -> Array:
        return np.stack([*(np.interp(z_mm, LEVELS_MM, row) for row in self.centres_mm.T), z_mm], axis=-1)

    def tangent_at(self, z_mm: Array) -> Array:
        return unit(self.centre_at(z_mm + 2 * STEP_MM) - self.centre_at(z_mm - 2 * STEP_MM))

    def depths_mm(self, points_mm: Array) -> tuple[Array, Array]:
        """How far each of `points_mm` [3, ...] lies inside the lumen and inside the outer boundary, along a radius."""
        x, y, z = points_mm
        centre_x, centre_y, level, rise_x, rise_y, rise_z = self._frames[:6].take(self._frame_index(z), axis=1)
        # The level of the nearest point on the centreline.
        foot = level + (x - centre_x) * rise_x + (y - centre_y) * rise_y + (z - level) * rise_z
        centre_x, centre_y, level, _, _, _, *axes = self._frames.take(self._frame_index(foot), axis=1)
        dx, dy, dz = x - centre_x, y - centre_y, z - level
        first, second = dx * axes[0] + dy * axes[1] + dz * axes[2], dx * axes[3] + dy * axes[4] + dz * axes[5]
        distance = np.sqrt(dx * dx + dy * dy + dz * dz)
        radii = self._radii_at(foot, np.arctan2(second, first))
        return radii.real - distance, radii.imag - distance

    def _frame_index(self, z: Array) -> Array:
        index = (z - float(LEVELS_MM[0])) * (FRAMES_PER_STEP / STEP_MM) + 0.5
        return index.clip(0, self._frames.shape[1] - 1).astype(np.intp)

    @cached_property
    def _frames(self) -> Array:
        """[12, frame]: the centre, how the foot rises with an offset from it, and the normal plane's axes."""
        z = np.arange(LEVELS_MM[0], LEVELS_MM[-1], STEP_MM / FRAMES_PER_STEP)
        tangents = self.tangent_at(z)
        columns = [self.centre_at(z), tangents * tangents[:, 2:], plane_axes(tangents).reshape(-1, 6)]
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
