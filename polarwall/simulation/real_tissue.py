"""A real neck as the background of simulated vessels. Its own carotids must be bright, or they would go unlabelled."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.geometry import Array, Grid
from polarwall.core.resampling import sample
from polarwall.core.scan import Scan
from polarwall.simulation.canvas import Canvas
from polarwall.simulation.neck import Neck
from polarwall.simulation.random_source import RandomSource


@dataclass(frozen=True, eq=False)
class RealTissue:
    scan: Scan  # With muscle at about 1.
    to_scan: Array  # 4 × 4, from the simulated neck's millimetres to the scan's.
    muscle: float
    gamma: float

    def paint(self, canvas: Canvas) -> None:
        there = Grid(canvas.grid.shape, self.to_scan @ canvas.grid.affine)
        tissue = sample(self.scan.voxels, self.scan.grid, there, beyond="mirror")
        canvas.image[:] = self.muscle * tissue**self.gamma


def as_background(scan: Scan) -> Scan:
    """Scaled so that the brighter half, which is mostly muscle, has a median of 1."""
    voxels = scan.voxels.astype(np.float32).clip(0)
    return replace(scan, voxels=voxels / np.median(voxels[voxels > voxels.mean()]))


def in_real_tissue(u: RandomSource, neck: Neck, background: Scan) -> Neck:
    """The background takes the place of the neck's muscles, glands and bones."""
    to_scan = np.diag([u(0.75, 1.1) * (1 if u.coin(0.5) else -1), u(0.75, 1.1), u(0.5, 1), 1])
    to_scan[:3, 3] = background.grid.middle_mm + np.array([u(-8, 8), u(-8, 12), u(-20, 20)])
    tissue = RealTissue(background, to_scan, neck.contrast.muscle, u(0.6, 1.2))
    return replace(neck, layers=(tissue, *neck.layers[neck.first_neighbour :]))
