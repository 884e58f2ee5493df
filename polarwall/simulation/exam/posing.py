"""The neck under surface coils, as it lies during one series."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from polarwall.core.artery import Side
from polarwall.core.geometry import Array, Grid, unit
from polarwall.simulation.canvas import voxel_centres_mm
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.neck import Coil, Neck
from polarwall.simulation.random_source import RandomSource

FURTHEST_MM, FURTHEST_DEGREES = 3.0, 3.0  # From the outlined series to any other.


@dataclass(frozen=True, eq=False)
class SurfaceCoil(Coil):
    """A loop on each side of the neck. Each falls off with distance as a loop does on its axis."""

    loop_mm: tuple[float, float, float] = (0, 0, 0)  # The middle of the left one.
    radius_mm: float = 1.0

    def gain(self, grid: Grid, points_mm: Array) -> Array:
        x, y, z = points_mm
        loop_x, loop_y, loop_z = self.loop_mm
        off_axis = (y - loop_y) ** 2 + (z - loop_z) ** 2
        right, left = (1 / (1 + ((x - sign * loop_x) ** 2 + off_axis) / self.radius_mm**2) for sign in (-1, 1))
        return super().gain(grid, points_mm) * np.sqrt(right * right * right + left * left * left)


def draw_surface_coil(u: RandomSource, neck: Neck) -> SurfaceCoil:
    """It keeps the neck's saturation bands and its broad unevenness, and is about 1 at the bifurcations."""
    forks = np.array([carotid.main.centre_at(np.array(carotid.divider_mm)) for carotid in neck.carotids])
    skin_mm = float(neck.body.outline[2, neck.body.outline.shape[1] // 2])
    loop_mm = skin_mm + u(2, 10), float(forks[:, 1].mean()) + u(-20, 10), u(-10, 10)
    broad = replace(neck.coil, lateral=0.0, lengthwise=0.0, blotches=neck.coil.blotches[:1], log_level=0.0)
    coil = SurfaceCoil(**vars(broad), loop_mm=loop_mm, radius_mm=u(30, 55))
    spots = [Grid.around(fork, np.eye(3), 1, (1, 1, 1)) for fork in forks]
    level = np.log([coil.gain(spot, voxel_centres_mm(spot)) for spot in spots]).mean()
    return replace(coil, log_level=float(level))


def draw_movement(u: RandomSource, carotid: Carotid) -> Array:
    """4 × 4: a turn about the bifurcation and a shift, each in any direction."""
    fork_mm, movement = carotid.main.centre_at(np.array(carotid.divider_mm)), np.eye(4)
    turn = unit(u.generator.normal(size=3)) * u(0, FURTHEST_DEGREES)
    movement[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    movement[:3, 3] = fork_mm - movement[:3, :3] @ fork_mm + unit(u.generator.normal(size=3)) * u(0, FURTHEST_MM)
    return movement


@dataclass(frozen=True, eq=False)
class MovedNeck(Neck):
    """Each half has moved on its own."""

    movements: dict[Side, Array] = field(default_factory=dict)
    offset: float = 0.0  # Added everywhere, so that a signed image survives the scanner's magnitude.

    def signal(self, grid: Grid) -> Array:
        if not self.movements:
            return super().signal(grid) + np.float32(self.offset)
        middle = int(grid.to_index([0, *grid.middle_mm[1:]])[2])
        halves = []
        for side, first, last in ((Side.RIGHT, 0, middle), (Side.LEFT, middle, grid.shape[2])):
            half = grid.part([0, 0, first], (*grid.shape[:2], last - first))
            back = np.linalg.inv(self.movements.get(side, np.eye(4)))
            halves.append(super().signal(Grid(half.shape, back @ half.affine)))
        return np.concatenate(halves, axis=2) + np.float32(self.offset)
