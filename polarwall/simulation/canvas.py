"""A block of neck being painted, one tissue over another."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array, Grid

SHARPEST_EDGE_MM = 0.09  # Sharper edges would alias on the grid that necks are painted on.


def inside(depth_mm: Array, edge_mm: float) -> Array:
    """Rises from 0 to 1 as a depth passes through zero."""
    share = np.tanh(depth_mm * (0.5 / edge_mm))
    share += 1
    share *= 0.5
    return share


@dataclass(frozen=True, eq=False)
class Canvas:
    """Arrays are float32 on `grid`, whose first axis runs roughly along the neck."""

    grid: Grid
    image: Array
    points_mm: Array  # [3, ...]
    warped_mm: Array  # [2, ...]: x and y, bent so that no organ is an exact ellipse.
    ripple: Array  # Noise that roughens outlines.

    def paint(
        self, depth_mm: Array, signal: Array | float, opacity: Array | float = 1.0, edge_mm: float = 0.15
    ) -> None:
        """Cover what lies at a positive depth."""
        cover = inside(depth_mm, edge_mm)
        cover *= opacity
        cover *= signal - self.image
        np.add(self.image, cover, out=self.image)

    def levels_mm(self, x_mm: float, y_mm: float) -> Array:
        """The z at which each plane crosses an upright line."""
        normal = self.grid.axes[0]
        first = (normal @ self.grid.affine[:3, 3] - normal[0] * x_mm - normal[1] * y_mm) / normal[2]
        return first + np.arange(self.grid.shape[0]) * (self.grid.spacing_mm[0] / normal[2])

    def near(self, points_mm: Array, reach_mm: float, planes: slice = slice(None)) -> "Canvas | None":
        """The rows and columns of `planes` within reach of any of the points, sharing this canvas's memory."""
        index = self.grid.to_index(points_mm)[:, 1:]
        reach = reach_mm / self.grid.spacing_mm[1:]
        low = np.maximum(index.min(axis=0) - reach, 0).astype(int)
        high = np.minimum(index.max(axis=0) + reach + 1, self.grid.shape[1:]).astype(int)
        if (high <= low).any():
            return None
        box = (..., planes, slice(low[0], high[0]), slice(low[1], high[1]))
        image = self.image[box]
        grid = self.grid.part([planes.start or 0, *low], image.shape[-3:])
        return Canvas(grid, image, self.points_mm[box], self.warped_mm[box], self.ripple[box])


def voxel_centres_mm(grid: Grid) -> Array:
    """[3, *grid.shape], float32."""
    planes, rows, columns = np.ogrid[tuple(slice(count) for count in grid.shape)]
    points = np.empty((3, *grid.shape), np.float32)
    for out, (per_plane, per_row, per_column, start) in zip(points, grid.affine[:3], strict=True):
        lines = (start + per_plane * planes + per_row * rows).astype(np.float32)
        np.add(lines, (per_column * columns).astype(np.float32), out=out)
    return points
