"""A quick look for the lumen in given planes, for the steps that settle where an artery runs."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.geometry import Array, ray_directions
from polarwall.core.scan import Scan
from polarwall.measurement.contours import centroid_mm
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import RAYS
from polarwall.segmentation.patches import VIEWS, View, patches_along, signal_on_rings
from polarwall.segmentation.planes import Planes
from polarwall.segmentation.rays import recentre

BLOOD_SHARES = np.array([0.2, 0.4, 0.6])  # Of the lumen's radius: where blood is read, clear of the wall's blur.
FAINTEST = 0.15  # The least darkness that counts as a lumen.
WALL_DEPTH_MM = 0.5  # Where the wall is read.


@dataclass(frozen=True, eq=False)
class Lumens:
    """One entry for each plane."""

    centres_mm: Array  # [plane, 3]
    contours_mm: Array  # [plane, ray, 3]
    radii_mm: Array
    sd_mm: Array
    blood: Array  # Its signal, as is the next.
    wall: Array

    @property
    def darkness(self) -> Array:
        """1 for black blood, and 0 where the lumen is as bright as its wall."""
        return 1 - self.blood / (self.wall + 1e-12)


def find_lumens(scan: Scan, planes: Planes, networks: Networks, view: View = VIEWS[1]) -> Lumens:
    patches = patches_along(scan, planes, (view,), networks.sampler)[0]
    poses, answer = recentre(patches, networks)
    radii = answer[:, :1]
    rings = np.concatenate([radii + WALL_DEPTH_MM, radii * BLOOD_SHARES[:, None]], axis=1)
    signal = signal_on_rings(patches, poses[:, :2], rings).mean(axis=2)
    flat = poses[:, None, :2] + radii[:, 0, :, None] * ray_directions(RAYS)
    return Lumens(
        centres_mm=planes.centres_mm + np.einsum("pi,pix->px", centroid_mm(flat), planes.axes),
        contours_mm=planes.centres_mm[:, None] + flat @ planes.axes,
        radii_mm=answer[:, 0].mean(axis=1),
        sd_mm=answer[:, 2].mean(axis=1),
        blood=signal[:, 1:].mean(axis=1),
        wall=signal[:, 0],
    )
