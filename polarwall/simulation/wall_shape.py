"""The cross-section of an artery at every level: an uneven lumen, a wall, plaque and ulcers."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array
from polarwall.simulation.random_source import RandomSource, bump
from polarwall.simulation.tube import ANGLES, LEVELS_MM

THINNEST_WALL_MM = 0.6


@dataclass(frozen=True)
class Plaque:
    level_mm: float
    length_mm: float  # The standard deviation of its bell shape.
    thickness_mm: float
    inward: float  # The share that narrows the lumen; the rest pushes the wall outward.
    facing: float  # Radians from the left, through the back.


def draw_plaques(u: RandomSource, divider_mm: float, count: int) -> list[Plaque]:
    plaques = []
    for _ in range(count):
        thickness = 0.3 + 6.5 * u(0, 1) ** 1.5
        level = divider_mm + (u(-12, 14) if u.coin(0.8) else u(-70, 45))
        facing = u(0.5, 2.6) if u.coin(0.4) else u(0, 2 * np.pi)  # It favours the wall opposite the flow divider.
        plaques.append(Plaque(level, u(2, 10) + 0.5 * thickness, thickness, max(0, u(-0.4, 1)), facing))
    return plaques


def draw_radii(u: RandomSource, radius_mm: Array, wall_mm: Array, plaques: list[Plaque]) -> tuple[Array, Array, Array]:
    """How plaque moves the lumen [level, 2], and the lumen and outer radii about its new centre [level, angle]."""
    radius = radius_mm * (1 + u(0, 0.08) * u.wander(LEVELS_MM, 8))
    narrowest = u(0.7, 1.2) if u.coin(0.15) else 1.2
    shift, plaque = np.zeros((len(LEVELS_MM), 2)), np.zeros((len(LEVELS_MM), len(ANGLES)))
    for lesion in plaques:
        thickness = lesion.thickness_mm * bump(LEVELS_MM, lesion.level_mm, lesion.length_mm)
        facing = lesion.facing + u(-0.06, 0.06) * (LEVELS_MM - lesion.level_mm)
        room = np.maximum(radius - narrowest, 1e-3)
        loss = room * np.tanh(0.6 * lesion.inward * thickness / room)
        radius = radius - loss
        shift -= (u(0.3, 0.9) * loss)[:, None] * np.stack([np.cos(facing), np.sin(facing)], axis=1)
        around = ((1 + _cosines(1, facing)) / 2).clip(0) ** u(0.8, 4) * u(0.85, 1) + u.sometimes(0.3, 0, 0.25)
        plaque = np.hypot(plaque, thickness[:, None] * around)
    lumen = _draw_outline(u, radius, plaque.max(axis=1))
    wall = wall_mm * (1 + u(0, 0.15) * u.wander(LEVELS_MM, 10))
    outer = lumen + wall[:, None] * (1 + u(0, 0.2) * _cosines(2, _draw_turning(u))) + 7.5 * np.tanh(plaque / 7.5)
    harmonics = np.arange(len(ANGLES) // 2 + 1)
    outer = np.fft.irfft(np.fft.rfft(outer) * np.exp(-((harmonics / u(3, 8)) ** 4)))
    if plaques and u.coin(0.15):
        lumen = lumen + _draw_ulcer(u, plaque)
    return shift, lumen, np.maximum(outer, lumen + THINNEST_WALL_MM)


def _cosines(harmonic: int, facing: Array) -> Array:
    """[level, angle]: cos(harmonic × (angle − facing))."""
    waves = np.stack([np.cos(harmonic * ANGLES), np.sin(harmonic * ANGLES)])
    return np.stack([np.cos(harmonic * facing), np.sin(harmonic * facing)], axis=1) @ waves


def _draw_turning(u: RandomSource) -> Array:
    return u(0, 2 * np.pi) + u(0, 1.2) * u.wander(LEVELS_MM, 15)


def _draw_outline(u: RandomSource, radius_mm: Array, plaque_mm: Array) -> Array:
    """An ellipse, flatter beside plaque, with a few waves on it."""
    elongation = 1 + u(0, 0.3) * (0.7 + 0.3 * u.wander(LEVELS_MM, 12)) + u.sometimes(0.5, 0, 0.25) * plaque_mm
    elongation += u.sometimes(0.25, 0, 1) * bump(LEVELS_MM, u(-25, 25), u(6, 15))
    elongation = elongation.clip(max=3.2)[:, None]
    along = (1 + _cosines(2, _draw_turning(u))) / 2
    outline = radius_mm[:, None] / np.sqrt(along / elongation + (1 - along) * elongation)
    for harmonic in (2, 3, 4, 5):
        outline *= 1 + u(0, 0.06) / (harmonic - 1) * _cosines(harmonic, _draw_turning(u))
    return outline


def _draw_ulcer(u: RandomSource, plaque_mm: Array) -> Array:
    level, angle = np.unravel_index(plaque_mm.argmax(), plaque_mm.shape)
    around = np.exp((np.cos(ANGLES - ANGLES[angle] - u(-0.6, 0.6)) - 1) / u(0.25, 0.5) ** 2)
    along = bump(LEVELS_MM, LEVELS_MM[level] + u(-3, 3), u(1, 2.5))
    return u(0.3, 0.7) * plaque_mm.clip(max=4) * np.outer(along, around)
