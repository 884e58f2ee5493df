"""Contours to voxels. A voxel takes the label of the contour that holds its centre."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.geometry import Array, Grid, plane_axes
from polarwall.core.scan import Scan
from polarwall.measurement.contours import distances_mm

LABELLED = sorted(product(Side, Name), key=lambda key: key[1] == Name.OTHER)  # The carotids come first.
LUMEN_VALUES = {key: 2 * index + 1 for index, key in enumerate(LABELLED)}
JOINED_WITHIN = 1.5  # Sections further apart than this many of their lengths have a gap between them, which stays open.
MAX_REACH = 1.5  # On the outside of a bend, a section reaches at most this many of its lengths from its plane.
TIE_MM = 1e-6  # A voxel exactly between two sections goes to the later one, whatever the rounding.


def label_values(artery: Artery) -> tuple[int, int]:
    """Of its lumen and of its wall."""
    lumen = LUMEN_VALUES[artery.side, artery.name]
    return lumen, lumen + 1


def rasterise(arteries: Sequence[Artery], scan: Scan, grid: Grid | None = None) -> Array:
    """The labels on `grid`, which is the scan's own unless given."""
    grid = grid or scan.grid
    labels = np.zeros(grid.shape, np.uint8, order="F")
    lumens = []
    for artery, section, indices in slabs(arteries, scan, grid):
        if not len(indices):
            continue
        in_lumen, in_outer = _inside(section, grid.to_mm(indices))
        lumen, wall = label_values(artery)
        _claim_wall(labels, grid, indices[in_outer & ~in_lumen], wall, arteries)
        lumens.append((indices[in_lumen], lumen))
    for indices, lumen in lumens:
        labels[*indices.T] = lumen
    return labels


def slabs(arteries: Sequence[Artery], scan: Scan, grid: Grid) -> Iterator[tuple[Artery, Section, Array]]:
    """Each section, with the indices [voxel, 3] of the voxels on `grid` that it stands for."""
    slice_mm = np.inf if scan.slice_axis is None else scan.grid.spacing_mm[scan.slice_axis]
    for artery, before, section, after in _with_neighbours(arteries):
        yield artery, section, _slab(grid, before, section, after, slice_mm)


def _with_neighbours(arteries: Sequence[Artery]) -> Iterator[tuple[Artery, Section | None, Section, Section | None]]:
    """Each section between the one before and the one after. The common carotid runs on into the internal."""
    chains: dict[tuple[Side, Name], list[tuple[Artery, Section]]] = defaultdict(list)
    for artery in sorted(arteries, key=label_values):
        chain = chains[artery.side, Name.CCA if artery.name == Name.ICA else artery.name]
        chain += [(artery, section) for section in artery.sections]
    for chain in chains.values():
        padded = [None, *(section for _, section in chain), None]
        for index, (artery, section) in enumerate(chain):
            yield artery, padded[index], section, padded[index + 2]


def _thickness_mm(section: Section) -> float:
    """Of the slab that a section stands for, across its plane."""
    return section.length_mm * abs(float(section.normal @ section.direction))


def _slab(grid: Grid, before: Section | None, section: Section, after: Section | None, slice_mm: float) -> Array:
    """[voxel, 3]: the indices of the voxels near a section that are closer to its plane than to its neighbours'."""
    half_mm = slice_mm / 2 if np.isfinite(slice_mm) else _thickness_mm(section) / 2
    reach_mm = half_mm if np.isfinite(slice_mm) else MAX_REACH * _thickness_mm(section)
    ends = grid.to_index(section.outer_mm + np.multiply.outer([-reach_mm, reach_mm], section.normal)[:, None])
    low = np.maximum(np.ceil(ends.min(axis=(0, 1))), 0).astype(int)
    high = np.minimum(np.floor(ends.max(axis=(0, 1))) + 1, grid.shape).astype(int)
    if (low >= high).any():
        return np.empty((0, 3), int)
    box = np.ix_(*map(np.arange, low, high))

    def height_mm(plane: Section, towards: Array) -> Array:
        normal = plane.normal * np.copysign(1, plane.normal @ towards)
        steps = normal @ grid.affine[:3, :3]
        return normal @ (grid.affine[:3, 3] - plane.centre_mm) + TIE_MM + sum(map(np.multiply, steps, box))

    forward = _forward(before, section, after)
    height = height_mm(section, forward)
    keep = np.abs(height) <= reach_mm
    for sign, neighbour in ((-1, before), (1, after)):
        if neighbour is not None and _joined(section, neighbour, sign * forward):
            keep &= sign * (height + height_mm(neighbour, forward)) < 0
        else:
            keep &= sign * height < half_mm
    return np.argwhere(keep) + low


def _forward(before: Section | None, section: Section, after: Section | None) -> Array:
    """The section's normal, turned the way that the artery runs."""
    travel = (after or section).centre_mm - (before or section).centre_mm
    return section.normal * np.copysign(1, section.normal @ travel)


def _joined(section: Section, neighbour: Section, towards: Array) -> bool:
    apart_mm = (neighbour.centre_mm - section.centre_mm) @ towards
    return bool(0 < apart_mm <= JOINED_WITHIN * (_thickness_mm(section) + _thickness_mm(neighbour)) / 2)


def _inside(section: Section, points_mm: Array) -> tuple[Array, Array]:
    """Whether each point, dropped onto the section's plane, lies in the lumen and in the outer contour."""
    axes = plane_axes(section.normal).T
    points, lumen, outer = (
        (each - section.centre_mm) @ axes for each in (points_mm, section.lumen_mm, section.outer_mm)
    )
    return _within(points, lumen), _within(points, outer)


def _within(points: Array, contour: Array) -> Array:
    """Only the ring that the contour runs in needs testing. All that lies nearer to the origin is as the origin is."""
    from skimage.measure import points_in_poly

    radii, origin = np.hypot(*points.T), np.zeros((1, 2))
    nearest, furthest = distances_mm(origin, contour), np.hypot(*contour.T).max()
    inside, ring = (radii < nearest) & points_in_poly(origin, contour), (radii >= nearest) & (radii <= furthest)
    inside[ring] = points_in_poly(points[ring], contour)
    return inside


def _claim_wall(labels: Array, grid: Grid, indices: Array, wall: int, arteries: Sequence[Artery]) -> None:
    """Wall that another artery has claimed goes to the nearer lumen."""
    owners = labels[*indices.T]
    labels[*indices.T] = wall
    for rival in set(np.unique(owners).tolist()) - {0, wall}:
        shared = indices[owners == rival]
        own_mm, rival_mm = (_to_lumen_mm(grid.to_mm(shared), value, arteries) for value in (wall, rival))
        labels[*shared[rival_mm < own_mm].T] = rival


def _to_lumen_mm(points_mm: Array, wall: int, arteries: Sequence[Artery]) -> Array:
    from scipy.spatial import KDTree

    contours = [section.lumen_mm for artery in arteries if wall in label_values(artery) for section in artery.sections]
    return KDTree(np.concatenate(contours)).query(points_mm)[0]
