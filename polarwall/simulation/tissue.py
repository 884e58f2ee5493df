"""How bright each tissue is, and the shapeless tissue between the organs. An artery's wall has signal 1."""

from dataclasses import dataclass

import numpy as np

from polarwall.simulation.canvas import Canvas
from polarwall.simulation.random_source import Field, RandomSource


@dataclass(frozen=True)
class Contrast:
    muscle: float
    fat: float
    blood: float
    vein: float
    gland: float
    marrow: float
    fluid: float

    @property
    def blood_is_bright(self) -> bool:
        return self.blood > 1


def draw_contrast(u: RandomSource, bright_blood: bool, bright_fat: bool) -> Contrast:
    muscle = u.log(0.2, 2.0) if u.coin(0.2) else u(0.25, 1.1)
    blood = u(1.3, 4) if bright_blood else u(0, 1) ** 1.4 * min(0.3, 0.8 * muscle)
    return Contrast(
        muscle=muscle,
        fat=u(1.1, 4) if bright_fat else u(0.05, 0.7),
        blood=blood,
        vein=blood if u.coin(0.55) else blood + u(0, 0.7) if u.coin(0.6) else u(0.3, 3.5),
        gland=u(0.5, 2.2),
        marrow=u(0.1, 1.8),
        fluid=u(0.05, 0.6) if u.coin(0.6) else u(1.5, 4),
    )


@dataclass(frozen=True)
class Sheets:
    """Planes of fat between muscles, where a field passes through zero."""

    field: Field
    scale_mm: float
    half_width_mm: float
    signal: float
    opacity: float

    def paint(self, canvas: Canvas) -> None:
        distance = np.abs(self.field.on(canvas.grid)) * self.scale_mm
        canvas.paint(self.half_width_mm + 0.5 * canvas.ripple - distance, self.signal, self.opacity, 0.25)


@dataclass(frozen=True)
class Blobs:
    """Nodes, nerves and small vessels, where a field is high."""

    field: Field
    scale_mm: float
    threshold: float
    signal: float
    opacity: float
    rim_mm: float
    rim_signal: float

    def paint(self, canvas: Canvas) -> None:
        depth = (self.field.on(canvas.grid) - self.threshold) * self.scale_mm
        if self.rim_mm:
            canvas.paint(depth + self.rim_mm, self.rim_signal)
        canvas.paint(depth, self.signal, self.opacity)


@dataclass(frozen=True)
class Grain:
    """Fibres and mottle."""

    field: Field
    strength: float

    def paint(self, canvas: Canvas) -> None:
        np.multiply(canvas.image, np.exp(self.strength * self.field.on(canvas.grid)), out=canvas.image)


def draw_filling(u: RandomSource, contrast: Contrast) -> list[Sheets | Blobs]:
    """What lies beneath the organs."""
    sheets = [
        Sheets(u.field(scale_mm, 2, 5), scale_mm, u(0, 0.9), contrast.fat, u(0.2, 1))
        for scale_mm in (7.0, 4.0, 2.5)
        if u.coin(0.6)
    ]
    return [*sheets, *_draw_blobs(u, {4.0: 0.4, 3.0: 0.9}, 0.5)]


def draw_clutter(u: RandomSource) -> list[Blobs | Grain]:
    """What lies over them."""
    busy = min(1, u(0.15, 1.4))
    blobs = _draw_blobs(u, {2.0: 1.3, 1.2: 1.5, 0.8: 1.7}, 0.55 * busy)
    fibres, mottle = u.field(u(0.5, 0.8), 5), u.field(u.log(1.2, 5), 3)
    return [*blobs, Grain(fibres, busy * u(0, 0.25)), Grain(mottle, busy * u(0, 0.2))]


def _draw_blobs(u: RandomSource, thresholds: dict[float, float], probability: float) -> list[Blobs]:
    return [
        Blobs(
            field=u.field(scale_mm, 3, 6),
            scale_mm=scale_mm,
            threshold=threshold * u(0.4, 1.6),
            signal=u(0, 1.2) + u.sometimes(0.15, 0, 1.5),
            opacity=min(1, u(0.3, 1.2)),
            rim_mm=u.sometimes(0.25, 0, 1),
            rim_signal=u(0, 1.3),
        )
        for scale_mm, threshold in thresholds.items()
        if u.coin(probability)
    ]
