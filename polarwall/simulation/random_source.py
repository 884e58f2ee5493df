"""Random numbers, curves and textures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from polarwall.core.geometry import Array, Grid

STUDY_STREAM, TRAINING_STREAM = 0, 1  # First in every seed, so that no study is a neck that training saw.
WAVES = 40  # A sum of this many plane waves shows no pattern across a neck.


@dataclass(frozen=True, eq=False)
class Field:
    """Smooth noise of unit variance. It is a sum of waves, so every grid sees the same field."""

    frequencies: Array  # [wave, 3], radians per mm
    phases: Array

    def on(self, grid: Grid) -> Array:
        steps = (self.frequencies @ grid.affine[:3, :3]).T
        start = self.phases + self.frequencies @ grid.affine[:3, 3]
        planes, rows, columns = (
            _phasors(np.outer(np.arange(count), step) + offset)
            for count, step, offset in zip(grid.shape, steps, (start, 0, 0), strict=True)
        )
        lines = (planes[:, None] * rows).reshape(-1, WAVES).view(np.float32)
        waves = (columns.conj() * np.float32(np.sqrt(2 / WAVES))).view(np.float32)
        return (lines @ waves.T).reshape(grid.shape)


def _phasors(angles: Array) -> Array:
    angles = angles.astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).view(np.complex64)[..., 0]


class RandomSource:
    """A seeded source of everything that is random."""

    def __init__(self, *seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.generator.random()

    def aside(self) -> "RandomSource":
        """Another source, which leaves this one's numbers as they would have been."""
        return RandomSource(*self.generator.spawn(1)[0].integers(2**32, size=4))

    def log(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self(0, 1))

    def coin(self, probability: float) -> bool:
        return self(0, 1) < probability

    def sometimes(self, probability: float, low: float, high: float, otherwise: float = 0.0) -> float:
        return self(low, high) if self.coin(probability) else otherwise

    def count(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self(low, high + 1))

    def wander(self, along_mm: Array, scale_mm: float) -> Array:
        """A smooth curve between −1 and 1 that turns about every three times `scale_mm`."""
        slow = np.sin(along_mm * (self(0.5, 1) / scale_mm) + self(0, 2 * np.pi))
        return 0.65 * slow + 0.35 * np.sin(along_mm * (self(1, 2) / scale_mm) + self(0, 2 * np.pi))

    def field(self, scale_mm: float, streak: float = 1.0, lengthwise: float = 3.0) -> Field:
        """Noise drawn out by up to `streak` in some axial direction, and up to `lengthwise` along the neck."""
        frequencies = self.generator.normal(size=(WAVES, 3)) / [self(1, streak), 1, self(1, lengthwise)]
        turn = rotation([self(-0.3, 0.3), self(-0.3, 0.3), self(0, np.pi)])
        return Field(frequencies @ turn.T / (np.sqrt(2) * scale_mm), self.generator.uniform(0, 2 * np.pi, WAVES))


def rotation(angles: ArrayLike) -> Array:
    """The matrix that turns about x, then y, then z, in radians."""
    (cx, cy, cz), (sx, sy, sz) = (each(np.asarray(angles)) for each in (np.cos, np.sin))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    return about_z @ about_y @ about_x


def bump(along: Array, middle: float, width: float) -> Array:
    return np.exp(-0.5 * ((along - middle) / width) ** 2)
