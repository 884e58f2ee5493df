"""How bright each tissue is in each contrast. Fibrous wall has signal 1, as everywhere in the simulator."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.components import Component
from polarwall.core.contrasts import SHOWS_HAEMORRHAGE, Contrast
from polarwall.core.geometry import Array
from polarwall.simulation import tissue
from polarwall.simulation.canvas import Canvas
from polarwall.simulation.exam.deposits import Deposit, Lesions
from polarwall.simulation.protocols import Range
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.wall_signal import Patches, WallSignal

MIMIC_CHANCE = 0.3  # That fat, or slow blood, is as bright as haemorrhage where haemorrhage is sought.
MUSCLE_ENHANCEMENT = 1.15


@dataclass(frozen=True)
class Ranges:
    """Muscle is relative to fibrous wall, and all the others are relative to muscle."""

    muscle: Range
    blood: Range
    gland: Range
    fluid: Range
    haemorrhage: Range
    core: Range


RANGES = {
    Contrast.T1: Ranges((0.65, 0.98), (0.02, 0.15), (1.1, 1.6), (0.1, 0.5), (1.4, 2.2), (1.0, 1.35)),
    Contrast.T2: Ranges((0.5, 0.8), (0.02, 0.15), (1.5, 2.6), (3, 5), (0.6, 1.8), (0.5, 0.9)),
    Contrast.PD: Ranges((0.7, 0.95), (0.02, 0.15), (1.1, 1.6), (1.2, 1.8), (0.8, 1.6), (0.8, 1.1)),
    Contrast.POST: Ranges((0.45, 0.7), (0.05, 0.3), (1.6, 2.6), (0.1, 0.5), (1.4, 2.2), (1.0, 1.35)),
    Contrast.TOF: Ranges((0.8, 1.05), (3, 6), (0.9, 1.3), (0.2, 0.6), (1.4, 2.2), (0.9, 1.15)),
    Contrast.MPRAGE: Ranges((0.75, 1.05), (0.05, 0.4), (1.1, 1.7), (0.1, 0.4), (2.5, 4.5), (0.9, 1.4)),
    Contrast.SNAP: Ranges((0.75, 1.05), (-4, -2), (1.0, 1.6), (-2, -1), (3, 6), (0.9, 1.4)),
}


@dataclass(frozen=True)
class Signals:
    tissues: tissue.Contrast
    components: dict[Component, float]
    slow_blood: float  # Added to that of blood, in an eddy.


def draw_signals(u: RandomSource, contrast: Contrast, before: Signals | None = None) -> Signals:
    """`before` is the T1, whose plaque components keep their signal after contrast."""
    ranges = RANGES[contrast]
    muscle, mimics = u(*ranges.muscle), contrast in SHOWS_HAEMORRHAGE
    blood = muscle * u(*ranges.blood)
    tissues = tissue.Contrast(
        muscle=muscle,
        fat=muscle * (u(2, 3.5) if mimics and u.coin(MIMIC_CHANCE) else u(0.18, 0.7)),
        blood=blood,
        vein=muscle * u(0.5, 1) if contrast == Contrast.TOF or u.coin(0.3) else blood,
        gland=muscle * u(*ranges.gland),
        marrow=u(0.2, 0.8),
        fluid=muscle * u(*ranges.fluid),
    )
    components = {
        Component.HAEMORRHAGE: muscle * u(*ranges.haemorrhage),
        Component.CORE: muscle * u(*ranges.core),
        Component.CALCIUM: muscle * u(0.05, 0.35),
    }
    if contrast == Contrast.POST and before:
        scale = muscle / before.tissues.muscle / MUSCLE_ENHANCEMENT
        components = {component: scale * signal for component, signal in before.components.items()}
    slow_blood = muscle * u(2, 3) - blood if mimics else -blood * u(0.1, 0.4) if blood > 1 else u(0.1, 0.55)
    return Signals(tissues, components, slow_blood)


@dataclass(frozen=True)
class ComposedWall(WallSignal):
    """A wall whose plaque has known components, in place of random patches."""

    deposits: tuple[tuple[Deposit, float], ...] = ()  # Each with its signal.

    def _wall(self, part: Canvas, lumen: Array, outer: Array) -> Array:
        texture = np.exp(0.5 * self.grain_strength * self.grain.on(part.grid))
        wall = replace(part, image=super()._wall(part, lumen, outer))
        for deposit, signal in self.deposits:
            wall.paint(deposit.depth_mm(part.points_mm, lumen, outer), signal * texture, edge_mm=0.1)
        return wall.image


def composed(u: RandomSource, wall: WallSignal, lesions: Lesions, signals: Signals) -> ComposedWall:
    """`u` gives the same numbers for every contrast, so that an eddy stays where it is."""
    eddy = Patches(u.field(4.0), u(-1, 0.8), signals.slow_blood) if u.coin(MIMIC_CHANCE) else None
    plain = replace(wall, core=None, calcium=None, dark_band=None, eddy=eddy, grain_strength=u(0.05, 0.18))
    deposits = tuple((each, signals.components[each.component]) for each in lesions.deposits)
    return ComposedWall(**vars(plain), deposits=deposits)
