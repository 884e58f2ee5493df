"""Random trees of vessels in 3D, and scans of them. All is in voxels, and the vessels are bright."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from polarwall.core.geometry import Array, unit
from polarwall.vessel_tree.subject import resampled

STEP = 0.5
THINNEST, THINNEST_TWIG = 1.0, 0.7
CLEARANCE = 2.5  # Between vessels that do not join.
SHORTEST = 8.0  # Of a branch, beyond twice its parent's radius.
CLEAN_SHARE = 0.12  # Of scans: a phantom, with nothing but vessels in it.

Generator = np.random.Generator


@dataclass(frozen=True, eq=False)
class Axes:
    """Points along every centreline, at most a pixel or so apart."""

    points: Array
    radii: Array
    forks: Array  # Whether each point is a junction.


def grow_tree(side: int, radius: float, length: float, generator: Generator, twigs: bool = False) -> Axes:
    """From near a face of a cube, until the tree is about `length` long. Radii follow Murray's law.

    With `twigs`, a branch of any size down to the thinnest twig may leave even the widest trunk.
    """
    thinnest = THINNEST_TWIG if twigs else THINNEST
    start = generator.uniform(0.25, 0.75, 3) * side
    start[generator.integers(3)] = generator.choice([0, side - 1])
    buds = [(start, unit(side / 2 - start + generator.normal(0, side / 8, 3)), radius, radius, -1)]
    points, radii, daughters = np.empty((0, 3)), np.empty(0), np.empty(0, int)
    while buds and len(points) * STEP < length:
        start, heading, radius, parent_radius, parent = buds.pop(0)
        shortest = 2 * parent_radius + SHORTEST
        path = _wander(start, heading, radius, shortest + generator.uniform(2, 4 + side / 5), generator)
        own = (radius * np.linspace(1, generator.uniform(0.85, 1), len(path))).clip(thinnest)
        free = _free(path, own, points, radii, 2.5 * parent_radius + 5) & np.all((path >= 0) & (path <= side - 1), 1)
        count = int(np.append(free, False).argmin())
        if count * STEP < shortest:
            continue
        points, radii = np.vstack([points, path[:count]]), np.append(radii, own[:count])
        daughters = np.append(daughters, np.zeros(count, int))
        daughters[parent] += parent >= 0
        if count == len(path):
            pair = _daughters(unit(path[-1] - path[-2]), own[-1], twigs, generator)
            buds += [(path[-1], way, max(size, thinnest), own[-1], len(points) - 1) for way, size in pair]
    return Axes(points, radii, daughters > 1)


def _wander(start: Array, heading: Array, radius: float, length: float, generator: Generator) -> Array:
    bends = ndimage.gaussian_filter1d(generator.normal(0, 1, (int(length / STEP), 3)), 8, axis=0)
    bends *= generator.uniform(0, 0.6) / (radius + 2)
    return start + STEP * np.cumsum(unit(heading + np.cumsum(bends, axis=0)), axis=0)


def _free(path: Array, own: Array, points: Array, radii: Array, parting: float) -> Array:
    """Whether each point of a path is clear of the tree, but for what lies within `parting` of its start."""
    others = np.linalg.norm(points - path[0], axis=1) > parting
    if not others.any():
        return np.ones(len(path), bool)
    distances, nearest = KDTree(points[others]).query(path)
    return distances > own + radii[others][nearest] + CLEARANCE


def _daughters(heading: Array, radius: float, twigs: bool, generator: Generator) -> list[tuple[Array, float]]:
    """The thinner one turns further."""
    share, across = generator.uniform(0.03, 0.5), unit(np.cross(heading, generator.normal(0, 1, 3)))
    if twigs and generator.random() < 0.5:
        share = np.exp(generator.uniform(np.log(min((THINNEST_TWIG / radius) ** 3, share)), np.log(share)))
    angles = np.radians(generator.uniform(50, 105)) * np.array([-share, 1 - share])
    sizes = radius * np.cbrt([1 - share, share])
    return [(np.cos(a) * heading + np.sin(a) * across, size) for a, size in zip(angles, sizes, strict=True)]


def depth_in(axes: Axes, shape: tuple[int, ...], reach: float = 4.0) -> Array:
    """How far each voxel lies inside the vessels' surface. Outside it is negative, down to −`reach`."""
    depth = np.full(shape, -reach, np.float32)
    for point, radius in zip(axes.points.astype(np.float32), axes.radii.tolist(), strict=True):
        low, high = (point - radius - reach).clip(0).astype(int), np.minimum(point + radius + reach + 1, shape)
        box = tuple(slice(a, int(b)) for a, b in zip(low, high, strict=True))
        x, y, z = (np.square(np.arange(s.start, s.stop, dtype=np.float32) - p) for s, p in zip(box, point, strict=True))
        np.maximum(depth[box], radius - np.sqrt(x[:, None, None] + y[:, None] + z), out=depth[box])
    return depth


def share_of(depth: Array) -> Array:
    """How much of each voxel lies in a vessel."""
    return (depth + 0.5).clip(0, 1)


def scan_of(depth: Array, generator: Generator) -> Array:
    """Blood is about 1 above the tissue. Negated, this is a black-blood scan, and the ring is the vessels' wall."""
    shape, (kind, walled, thick) = depth.shape, generator.random(3)
    tissue = np.zeros(shape, np.float32) if kind < CLEAN_SHARE else _tissue(shape, generator)
    if walled < 0.35:
        tissue += share_of(depth + generator.uniform(0.8, 3)) * (generator.uniform(-1.2, 0.15) - tissue)
    blood = 1 + generator.uniform(0, 0.2) * _texture(shape, 12, generator)
    if generator.random() < 0.3:  # Flow is faster, and so brighter, in the middle.
        blood *= 0.75 + 0.25 * depth.clip(0, 3) / 2
    blur = np.full(3, generator.uniform(0, 0.85))
    blur[generator.integers(3)] += (thick < 0.3) * generator.uniform(0, 0.7)
    image = ndimage.gaussian_filter(tissue + share_of(depth) * (blood - tissue), blur, truncate=3)
    if kind < CLEAN_SHARE / 2:
        return image
    noise = generator.standard_normal(shape, np.float32)
    if generator.random() < 0.4:  # Interpolated by the scanner.
        noise = ndimage.gaussian_filter(noise, generator.uniform(0.3, 0.8), truncate=3)
    return image + noise * np.float32(generator.uniform(0.1, 0.55) ** 2 / noise[::2, ::2].std())


def bone_beside(depth: Array, generator: Generator) -> Array:
    """To add to a scan: a curved plate, about as bright as blood or brighter, that may touch the vessels."""
    plate = 1 - np.abs(_texture(depth.shape, generator.uniform(50, 90), generator) - 0.7) * generator.uniform(4, 12)
    bone = (3 * plate).clip(0, 1) * (1 - share_of(depth + generator.uniform(0, 2)))
    return ndimage.gaussian_filter(bone, 0.6) * np.float32(generator.uniform(0.7, 2.2))


def _texture(shape: tuple[int, ...], grain: float, generator: Generator) -> Array:
    coarse = ndimage.gaussian_filter(generator.standard_normal([int(2 * side / grain) + 3 for side in shape]), 1)
    return resampled((coarse / coarse.std()).astype(np.float32), shape)


def _tissue(shape: tuple[int, ...], generator: Generator) -> Array:
    """Mottled, with the edges of organs and with sheets, such as fat or bone, that are no vessels."""
    tissue = generator.uniform(0, 0.13) * _texture(shape, generator.uniform(3, 16), generator)
    organs = _texture(shape, generator.uniform(30, 70), generator)
    if generator.random() < 0.6:
        tissue += generator.uniform(-0.9, 0.55) * (8 * (organs - generator.uniform(0, 1.5))).clip(0, 1)
    if generator.random() < 0.35:
        tissue += generator.uniform(-0.8, 0.6) * (1 - np.abs(organs + 0.8) * generator.uniform(6, 14)).clip(0)
    return tissue
