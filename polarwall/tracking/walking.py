"""Follows a lumen through a 3D scan in any direction, one cross-section after another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array, plane_axes, ray_directions, unit
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.segmentation.lumens import FAINTEST, Lumens, find_lumens
from polarwall.segmentation.planes import Planes

STEP_MM = 1.5
STEERING = 0.7  # How far an unexpected step turns the heading.
BENDING = 0.3  # How far it changes the bend that the next steps expect.
BEND_KEPT = 0.85
FAN_RAYS = 6  # Where the lumen is not straight ahead, it is sought in this many other directions.
FAN_SLOPE = 0.6
RADIUS_DRIFT = 0.2
DARKNESS_SHARE = 0.4  # Of the artery's usual darkness.
VAGUEST_MM = 0.38
VAGUENESS_FACTOR = 2.2  # Of the artery's usual standard deviation.
RADIUS_FACTOR = 1.4
FURTHEST_SHIFT_MM = 1.3


@dataclass(frozen=True, eq=False)
class Walker:
    """`darkness` and `sd_mm` are those of the lumen on a sure stretch of the artery."""

    scan: Scan
    networks: Networks
    darkness: float
    sd_mm: float

    def admits(self, lumens: Lumens, expected_mm: Array) -> Array:
        """Which lumens are dark and clear enough, and near where they were expected."""
        dark = lumens.darkness > max(FAINTEST, DARKNESS_SHARE * self.darkness)
        clear = lumens.sd_mm < max(VAGUEST_MM, VAGUENESS_FACTOR * self.sd_mm)
        return dark & clear & (np.linalg.norm(lumens.centres_mm - expected_mm, axis=1) < FURTHEST_SHIFT_MM)

    def walk(self, start_mm: Array, heading: Array, radius_mm: float) -> Iterator[tuple[Array, Array]]:
        """Centres and headings, until the lumen is lost or leaves the scan."""
        point, bend = start_mm, np.zeros(3)
        while self.scan.grid.contains(point + STEP_MM * heading):
            ahead = unit(heading + bend)
            fan = np.vstack([ahead, unit(ahead + FAN_SLOPE * ray_directions(FAN_RAYS) @ plane_axes(ahead))])
            for ways, steps in ((fan[:1], 1), (fan, 2), (fan[:1], 3)):
                if found := self._best_step(point + steps * STEP_MM * ways, unit(ways + bend / 2), radius_mm):
                    break
            else:
                return
            centre, radius = found
            surprise = unit(centre - point) - ahead
            heading, bend = unit(ahead + STEERING * surprise), BEND_KEPT * bend + BENDING * surprise
            point, radius_mm = centre, radius_mm + RADIUS_DRIFT * (radius - radius_mm)
            yield point, heading

    def _best_step(self, guesses_mm: Array, normals: Array, radius_mm: float) -> tuple[Array, float] | None:
        """The centre and radius of the clearest lumen that could be this artery's."""
        lumens = find_lumens(self.scan, Planes.through(guesses_mm, normals, normals), self.networks)
        same_size = np.abs(np.log(lumens.radii_mm / radius_mm)) < np.log(RADIUS_FACTOR)
        fitting = np.flatnonzero(
            self.admits(lumens, guesses_mm) & same_size & self.scan.grid.contains(lumens.centres_mm)
        )
        if not len(fitting):
            return None
        best = fitting[lumens.sd_mm[fitting].argmin()]
        return lumens.centres_mm[best], float(lumens.radii_mm[best])
