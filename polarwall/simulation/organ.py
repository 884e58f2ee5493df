"""Anything in the neck that needs no exact truth: an ellipse that changes from level to level."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array
from polarwall.networks.shapes import Kind
from polarwall.simulation.canvas import Canvas, inside

LEVELS_MM = np.arange(-180.0, 181.0, 3.0)
WARP_REACH_MM = 4.0
BRIGHTEST_BLOOD = 0.65  # Of a wall's signal. A brighter vessel shows no lumen.


@dataclass(frozen=True, eq=False)
class Organ:
    outline: Array  # [5, level]: centre x and y, half-widths a and b, and the turn of a from x.
    span_mm: tuple[float, float]  # Its lowest and highest z.
    signal: Array  # [level]
    rim_mm: float = 0.0
    rim_signal: float = 0.0
    opacity: float = 1.0
    rough_mm: float = 0.0
    mottle: float = 0.0
    edge_mm: float = 0.2
    kind: Kind = Kind.TISSUE  # Or the kind of vessel, whose lumen the outline then is.
    slow_flow: float = 0.0  # The signal that a vessel gains in mid-stream,
    slow_flow_gap_mm: float = 0.0  # this far from its wall.

    def paint(self, canvas: Canvas) -> None:
        found = self.locate(canvas)
        if found is None:
            return
        part, levels = found
        depth = self.depth_mm(part, levels)
        if self.rim_mm > 0:
            rim = depth + self.rim_mm * (1 + 0.5 * part.ripple)
            part.paint(rim, self.rim_signal, self.opacity, self.edge_mm)
        signal = _per_plane(np.interp(levels, LEVELS_MM, self.signal))
        if self.mottle:
            signal = signal + self.mottle * np.abs(part.ripple)
        if self.slow_flow:
            signal = signal + self.slow_flow * inside(depth - self.slow_flow_gap_mm + 0.3 * part.ripple, 0.3)
        part.paint(depth, signal, self.opacity, self.edge_mm)

    def lumen(self, canvas: Canvas) -> tuple[Canvas, Array] | None:
        """The part of the canvas around a dark vessel, and the depth in its lumen there."""
        if self.kind == Kind.TISSUE or self.signal.mean() > BRIGHTEST_BLOOD or self.opacity < 0.5:
            return None
        found = self.locate(canvas)
        return None if found is None else (found[0], self.depth_mm(*found))

    def locate(self, canvas: Canvas) -> tuple[Canvas, Array] | None:
        """The part of the canvas that the organ may touch, and the z of each of its planes."""
        low, high = self.span_mm
        middle = self.outline[:2, np.abs(LEVELS_MM - (low + high) / 2).argmin()]
        levels = canvas.levels_mm(*middle)
        planes = slice(*np.searchsorted(levels, self.span_mm))
        levels = levels[planes]
        if not len(levels):
            return None
        x, y, a, b = (np.interp(levels, LEVELS_MM, row) for row in self.outline[:4])
        reach = max(a.max(), b.max()) + 2 * self.rim_mm + 3 * abs(self.rough_mm) + WARP_REACH_MM
        part = canvas.near(np.stack([x, y, levels], axis=1), reach, planes)
        return None if part is None else (part, levels)

    def depth_mm(self, part: Canvas, levels: Array) -> Array:
        """Roughly the distance inside the outline, which rounds off towards both ends."""
        low, high = self.span_mm
        to_end = np.minimum(levels - low, high - levels) / min(15, (high - low) / 2)
        taper = _per_plane(np.sqrt(1 - (1 - to_end.clip(1e-3, 1)) ** 2))
        x, y, a, b, turn = (_per_plane(np.interp(levels, LEVELS_MM, row)) for row in self.outline)
        dx, dy = part.warped_mm[0] - x, part.warped_mm[1] - y
        cos, sin = np.cos(turn), np.sin(turn)
        p, q = np.square(dx * (cos / a) + dy * (sin / a)), np.square(dy * (cos / b) - dx * (sin / b))
        squared = p + q + 1e-6
        slope = np.sqrt((p / a**2 + q / b**2 + 1e-6 / (a * b)) / squared)
        return (taper - np.sqrt(squared)) / slope + self.rough_mm * part.ripple


def _per_plane(values: Array) -> Array:
    return values.astype(np.float32)[:, None, None]
