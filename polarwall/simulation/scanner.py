"""What an MR scanner does to a neck: limited k-space, thick slices, ghosts, noise and a magnitude image."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array, Grid
from polarwall.core.resampling import along_axes
from polarwall.simulation.neck import Neck
from polarwall.simulation.random_source import RandomSource

MARGIN_MM = 1.5


@dataclass(frozen=True)
class Scanner:
    """Triples follow the axes of an upright grid: head, back, left."""

    resolution_mm: tuple[float, float, float]  # The first is the slice thickness when slices are excited one by one.
    excites_slices: bool
    apodisation: float  # At 0, k-space is cut off sharply and edges ring.
    noise: float  # In each of the real and imaginary parts, relative to the wall's signal.
    gamma: float
    ghost: float
    ghost_axis: int
    ghost_shift_mm: float
    motion_mm: float = 0.0  # How far the neck moved along the ghosts' axis, half way through the scan.
    oversampling: float = 1.5  # Necks are painted this much finer than the scanner resolves, across the arteries.

    def acquire(self, neck: Neck, grid: Grid, u: RandomSource) -> Array:
        """The magnitude image on `grid`, float32. Any part of a scan can be acquired on its own."""
        voxels = [_centred(count, spacing) for count, spacing in zip(grid.shape, grid.spacing_mm, strict=True)]
        steps = [self._plane_step_mm, *(resolution / self.oversampling for resolution in self.resolution_mm[1:])]
        margins = [(0.6 if self.excites_slices else 1.5) * self.resolution_mm[0], MARGIN_MM, MARGIN_MM]
        fine = [_covering(*each) for each in zip(voxels, steps, margins, strict=True)]
        signal = neck.signal(Grid.around(grid.middle_mm, grid.axes, steps, [len(axis) for axis in fine]))
        real = along_axes(signal, [self._blur(axis, voxels[axis], fine[axis]) for axis in range(3)])
        del signal
        colouring = [self._noise_filter(axis, voxels[axis]) for axis in range(3)]
        real += self._noise(colouring, u)
        magnitude = np.square(real, out=real)
        magnitude += np.square(self._noise(colouring, u))
        return np.power(magnitude, self.gamma / 2, out=magnitude)

    @property
    def _plane_step_mm(self) -> float:
        thickness = self.resolution_mm[0]
        return (
            max(thickness / 4, min(thickness / 2, 1.2 / self.oversampling)) if self.excites_slices else 0.9 * thickness
        )

    def _blur(self, axis: int, to_mm: Array, from_mm: Array) -> Array:
        if axis == 0 and self.excites_slices:
            weights = np.exp(-((2 * (to_mm[:, None] - from_mm) / self.resolution_mm[0]) ** 4) * np.log(2))
        elif axis == self.ghost_axis and self.motion_mm:
            weights = np.add(*(self._spread(axis, to_mm + sign * self.motion_mm / 2, from_mm) for sign in (-1, 1)))
        else:
            weights = self._spread(axis, to_mm, from_mm)
        weights /= weights.sum(axis=1, keepdims=True)
        if axis == self.ghost_axis and self.ghost:
            for sign in (-1, 1):
                ghost = self._spread(axis, to_mm + sign * self.ghost_shift_mm, from_mm)
                weights += sign * self.ghost * ghost * (from_mm[1] - from_mm[0]) / self.resolution_mm[axis]
        return weights

    def _spread(self, axis: int, to_mm: Array, from_mm: Array) -> Array:
        """[to, from]: the point spread function, as the Fourier transform of the window over k-space."""
        count = 2 * len(from_mm)
        k = (np.arange(count) + 0.5) / count
        to, source = (np.outer(x, k * np.pi / self.resolution_mm[axis]).astype(np.float32) for x in (to_mm, from_mm))
        window = (np.exp(-self.apodisation * k**2) / count).astype(np.float32)
        return (np.cos(to) * window) @ np.cos(source).T + (np.sin(to) * window) @ np.sin(source).T

    def _noise_filter(self, axis: int, to_mm: Array) -> Array:
        if axis == 0 and self.excites_slices:
            return np.eye(len(to_mm))
        weights = self._spread(axis, to_mm, _covering(to_mm, self.resolution_mm[axis], MARGIN_MM))
        return weights / np.linalg.norm(weights, axis=1, keepdims=True)

    def _noise(self, filters: list[Array], u: RandomSource) -> Array:
        white = u.generator.standard_normal([matrix.shape[1] for matrix in filters], np.float32)
        return along_axes(white, [self.noise * filters[0], *filters[1:]])


def _centred(count: int, spacing_mm: float) -> Array:
    return (np.arange(count) - (count - 1) / 2) * spacing_mm


def _covering(positions_mm: Array, step_mm: float, margin_mm: float) -> Array:
    return _centred(int(2 * (positions_mm[-1] + margin_mm) / step_mm) + 1, step_mm)
