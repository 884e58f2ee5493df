"""A small round vessel that may run in any direction, even level, which an `Organ` cannot."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array
from polarwall.networks.shapes import Kind
from polarwall.simulation.canvas import Canvas
from polarwall.simulation.organ import BRIGHTEST_BLOOD

REACH_MM = 2.0  # Beyond the lumen: its wall, and the blur of that.
EDGE_MM = 0.12


@dataclass(frozen=True, eq=False)
class Vessel:
    points_mm: Array  # [point, 3], joined by straight pieces.
    radius_mm: float
    signal: float
    kind: Kind
    wall_mm: float = 0.0
    wall_signal: float = 1.0

    def paint(self, canvas: Canvas) -> None:
        if found := self._depth_mm(canvas):
            part, depth = found
            if self.wall_mm:
                part.paint(depth + self.wall_mm, self.wall_signal, edge_mm=EDGE_MM)
            part.paint(depth, self.signal, edge_mm=EDGE_MM)

    def lumen(self, canvas: Canvas) -> tuple[Canvas, Array] | None:
        """The part of the canvas around a dark vessel, and the depth in its lumen there."""
        return None if self.signal > BRIGHTEST_BLOOD else self._depth_mm(canvas)

    def _depth_mm(self, canvas: Canvas) -> tuple[Canvas, Array] | None:
        part = canvas.near(self.points_mm, self.radius_mm + REACH_MM)
        if part is None:
            return None
        z, reach = part.points_mm[2], self.radius_mm + REACH_MM
        starts, ends = self.points_mm[:-1].astype(np.float32), self.points_mm[1:].astype(np.float32)
        lows, highs = np.minimum(starts, ends)[:, 2], np.maximum(starts, ends)[:, 2]
        in_reach = (lows < z.max() + reach) & (highs > z.min() - reach)
        if not in_reach.any():
            return None
        squared = np.full(z.shape, np.inf, np.float32)
        for start, end in zip(starts[in_reach], ends[in_reach], strict=True):
            offsets, piece = part.points_mm - start[:, None, None, None], end - start
            share = (np.tensordot(piece, offsets, 1) / (piece @ piece)).clip(0, 1)
            squared = np.minimum(squared, np.square(offsets - share * piece[:, None, None, None]).sum(axis=0))
        return part, self.radius_mm - np.sqrt(squared)
