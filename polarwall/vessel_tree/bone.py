"""Keeps bone out of the trees of a CT angiogram. Values are in Hounsfield units."""

import networkx as nx
import numpy as np
from scipy import ndimage

from polarwall.core.geometry import Array
from polarwall.vessel_tree.field import nearest_pixels
from polarwall.vessel_tree.graph import Tracks
from polarwall.vessel_tree.probes import half_ellipse

FAT_HU, SOFT_TISSUE_HU = -100.0, 40.0
RIM_VOXELS = 2  # How far bone is blurred into what lies beside it.
CORTEX_VOXELS = 5.0  # How far beyond the edge of marrow its cortex is sought.
ENCLOSED_SHARE = 0.55  # Of all directions. Beside a flat bone, under half meet it.


def without_bone(voxels: Array, bone: Array) -> Array:
    """Bone becomes soft tissue, and air fat. The bright rim that bone leaves goes too, but a vessel there stays."""
    soft = np.maximum(voxels, FAT_HU, dtype=np.float32)
    soft[bone] = SOFT_TISSUE_HU
    rim = ndimage.maximum_filter(bone, 2 * RIM_VOXELS + 1)
    for box in ndimage.find_objects(rim.view(np.uint8)):
        np.copyto(soft[box], ndimage.grey_opening(soft[box], 3), where=rim[box])
    return soft


def drop_marrow(tracks: Tracks, bone: Array, steps: Array) -> None:
    """Marrow is as bright as blood, but has bone all round it for most of its length.

    `bone` is a mask, and `steps` how many of its voxels lie along one of the tracks', on each axis.
    """
    rays = np.vstack([half_ellipse(3)[0][::4], -half_ellipse(3)[0][::4]])
    for tree in [*nx.connected_components(tracks.graph)]:
        nodes = [*tree]
        distances = np.linspace(tracks.radii[nodes], 1.5 * tracks.radii[nodes] + CORTEX_VOXELS, 10, axis=1)
        places = tracks.points[nodes, None, None] + distances[:, :, None, None] * rays
        met = bone[nearest_pixels((places + 0.5) * steps - 0.5, bone.shape)].any(axis=1)
        if np.median(met.mean(axis=1)) > ENCLOSED_SHARE:
            tracks.graph.remove_nodes_from(nodes)
