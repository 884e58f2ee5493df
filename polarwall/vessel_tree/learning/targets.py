"""What a network should give for an image whose vessels are known."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from polarwall.core.geometry import Array
from polarwall.vessel_tree.maps import Map, ridge_width
from polarwall.vessel_tree.simulation import Axes
from polarwall.vessel_tree.skeleton import skeleton_of

BRANCH_PIXELS = 4.0  # How far past a junction's own radius its class reaches.


def axes_of(mask: Array) -> Axes:
    skeleton = skeleton_of(mask)
    neighbours = np.bincount(skeleton.links.ravel(), minlength=len(skeleton.points))
    return Axes(skeleton.points, skeleton.radii, neighbours > 2)


def targets_of(share: Array, axes: Axes) -> Array:
    """[`Map`, *pixels], float16. `share` is how much of each pixel lies in a vessel."""
    maps = np.zeros((len(Map), *share.shape), np.float16)
    maps[Map.VESSEL], maps[Map.RADIUS] = share, 1
    if not len(axes.points):
        return maps
    near = np.argwhere(ndimage.maximum_filter(share > 0.25, 5))
    distances, nearest = KDTree(axes.points).query(near)
    radii = axes.radii[nearest]
    maps[Map.RIDGE][*near.T] = np.exp(-0.5 * (distances / ridge_width(radii)) ** 2)
    maps[Map.RADIUS][*near.T] = radii
    if axes.forks.any():
        distances, nearest = KDTree(axes.points[axes.forks]).query(near)
        maps[Map.BRANCH][*near.T] = distances < axes.radii[axes.forks][nearest] + BRANCH_PIXELS
    return maps
