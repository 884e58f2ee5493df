"""The centrelines of a mask, as linked pixels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from polarwall.core.geometry import Array

NEIGHBOUR_PIXELS = 1.8  # Reaches across the corner of a voxel.
EDGE_PIXELS = 0.2  # From a centreline, the nearest background pixel lies about this much further than the radius.
AXIS_SHARE = 0.9  # Of the greatest depth nearby.
COVER_PIXELS, COVER_SHARE = 2.0, 1.5  # No branch ends this near a centreline: this much, and this share of its radius.


@dataclass(frozen=True, eq=False)
class Skeleton:
    points: Array  # [point, axis]
    radii: Array  # Roughly.
    links: Array  # [link, 2]: the indices of neighbouring points.


def skeleton_of(mask: Array) -> Skeleton:
    """A plane is thinned. Thinning a volume can erase a vessel of even width, so there the deepest paths are found."""
    points = np.argwhere(skeletonize(mask) if mask.ndim == 2 else mask)
    outside = np.argwhere(ndimage.binary_dilation(mask) & ~mask)
    depths = KDTree(outside).query(points)[0]
    pixels = KDTree(points)
    links = pixels.query_pairs(NEIGHBOUR_PIXELS, output_type="ndarray")
    if mask.ndim == 3 and len(points):
        kept, indices = np.unique(_deepest_paths(pixels, depths, links), return_inverse=True)
        points, depths, links = points[kept], depths[kept], indices.reshape(-1, 2)
    return Skeleton(points, depths - EDGE_PIXELS, links)


def _deepest_paths(pixels: KDTree, depths: Array, links: Array) -> Array:
    """[link, 2]. Again and again, the furthest voxel that no path covers is joined to the paths (TEASAR)."""
    points, count = pixels.data, len(depths)
    lengths = np.linalg.norm(points[links[:, 0]] - points[links[:, 1]], axis=1)
    ends = tuple(links.T.astype(np.int32))
    plain = coo_array((lengths, ends), (count, count)).tocsr()
    centred = coo_array((lengths * (depths[links] ** -2).sum(axis=1), ends), (count, count)).tocsr()
    parts = connected_components(plain, directed=False)[1]
    deepest_first = np.argsort(-depths)
    roots = deepest_first[np.unique(parts[deepest_first], return_index=True)[1]]
    distances = dijkstra(plain, directed=False, indices=roots, min_only=True)
    onward = dijkstra(centred, directed=False, indices=roots, min_only=True, return_predecessors=True)[1]

    covered = np.zeros(count, bool)
    beside = np.full(count, -1)  # The voxel of a path that each one touches.
    beside[roots] = roots
    found: list[tuple[int, int]] = []
    for end in np.argsort(-distances).tolist():
        if covered[end]:
            continue
        path = [end]
        while beside[path[-1]] < 0:
            path.append(onward[path[-1]])
        path[-1] = beside[path[-1]]
        for near in pixels.query_ball_point(points[path], COVER_PIXELS + COVER_SHARE * depths[path]):
            covered[near] = True
        path = _without_cap(path, points, depths)
        for voxel, near in zip(path, pixels.query_ball_point(points[path], NEIGHBOUR_PIXELS), strict=True):
            beside[near] = np.where(parts[near] == parts[voxel], voxel, beside[near])
        found += pairwise(path)
    return np.array(found, int)


def _without_cap(path: list[int], points: Array, depths: Array) -> list[int]:
    """A path starts on the surface, at worst on the rim of a flat end, and the centreline only on the axis."""
    in_cap = np.linalg.norm(points[path] - points[path[0]], axis=1) <= np.sqrt(2) * depths[path]
    on_axis = depths[path] >= AXIS_SHARE * depths[path][in_cap].max()
    return path[on_axis.argmax() :]
