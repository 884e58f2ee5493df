"""Rooted trees, and their branches."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx
import numpy as np

from polarwall.core.geometry import Array, arc_length_mm
from polarwall.vessel_tree.graph import Tracks

SHORTEST_TREE_PIXELS = 16.0
WEAKEST_TREE = 0.5  # The least confidence: other tissue leaves faint ridges.
LONG_TREE_PIXELS = {2: 150.0, 3: np.inf}  # A longer one stays all the same: in a hazy photograph, all are faint.
ROOT_PIXELS = 5.0  # How far beyond its radius a root may lie from the start.
ROOT_NODES = 6  # Over which the radius of an end is taken.


@dataclass(frozen=True, eq=False)
class Branch:
    """From a root or junction to the next junction or end. Trees and branches are numbered from 1."""

    tree: int
    parent: int | None
    generation: int  # 0 at the root.
    nodes: Array = field(repr=False)  # The first is its parent's last.


@dataclass(frozen=True, eq=False)
class Forest:
    """A node comes after its parent."""

    points: Array  # [node, axis]
    radii: Array
    confidences: Array  # How surely each lies on a centreline, from 0 to 1.
    branches: tuple[Branch, ...]

    @cached_property
    def parents(self) -> Array:
        """For each node: −1 at a root."""
        parents = np.full(len(self.points), -1)
        for branch in self.branches:
            parents[branch.nodes[1:]] = branch.nodes[:-1]
        return parents

    @property
    def junctions(self) -> Array:
        """The points where three or more branches meet."""
        children = np.bincount(self.parents + 1, minlength=len(self.points) + 1)[1:]
        return self.points[children + (self.parents >= 0) > 2]

    @cached_property
    def widest_at(self) -> Array:
        """For each node at which branches start or end: the radius of the widest of them."""
        widest = np.zeros(len(self.points))
        for branch in self.branches:
            np.maximum.at(widest, branch.nodes[[0, -1]], self.radius(branch))
        return widest

    @cached_property
    def tree_confidences(self) -> dict[int, float]:
        """By the number of each tree: the mean over its nodes."""
        trees = np.zeros(len(self.points), int)
        for branch in self.branches:
            trees[branch.nodes] = branch.tree
        return {tree: float(self.confidences[trees == tree].mean()) for tree in np.unique(trees).tolist()}

    def length(self, branch: Branch) -> float:
        return float(arc_length_mm(self.points[branch.nodes])[-1])

    def radius(self, branch: Branch) -> float:
        """The median, which the junctions at its ends do not widen."""
        return float(np.median(self.radii[branch.nodes[1:]]))

    def tortuosity(self, branch: Branch) -> float:
        """Its length over the distance between its ends."""
        first, last = self.points[branch.nodes[[0, -1]]]
        return self.length(branch) / max(float(np.linalg.norm(last - first)), 1e-6)

    def sampled(self, apart: float) -> tuple[Array, Array]:
        """Points and radii along every link, at most `apart` from each other."""
        nodes = np.flatnonzero(self.parents >= 0)
        values = np.column_stack([self.points, self.radii])
        ends, starts = values[nodes], values[self.parents[nodes]]
        counts = 1 + (np.linalg.norm((ends - starts)[:, :-1], axis=1) / apart).astype(int)
        links = np.repeat(np.arange(len(nodes)), counts)
        shares = (np.cumsum(counts)[links] - np.arange(len(links))) / counts[links]
        samples = np.vstack([values[self.parents < 0], starts[links] + shares[:, None] * (ends - starts)[links]])
        return samples[:, :-1], samples[:, -1]


def rooted(tracks: Tracks, start: Array | None, source: tuple[Array, float] | None = None) -> Forest:
    """The tree at `start`, rooted there. Without one, every tree, the longest first and rooted at its thickest end.

    `source` is the centre and radius of where all vessels come from. Each is then rooted in that, or nearest it.
    """
    graph = tracks.graph
    if start is not None:
        return _grown(tracks, _root_at(tracks, start))
    trees = [
        (length, nodes)
        for nodes in nx.connected_components(graph)
        if (length := _length(tracks, nodes)) > LONG_TREE_PIXELS[tracks.points.shape[1]]
        or tracks.ridge[[*nodes]].mean() >= WEAKEST_TREE
    ]
    worth = _end_radii(tracks) if source is None else _nearness(tracks, *source)
    long = (nodes for length, nodes in sorted(trees, key=lambda tree: -tree[0]) if length >= SHORTEST_TREE_PIXELS)
    return _grown(tracks, [max(filter(worth.__contains__, nodes), key=worth.__getitem__) for nodes in long])


def _end_radii(tracks: Tracks) -> dict[int, float]:
    runs = (tracks.run(end, *tracks.graph[end]) for end in tracks.ends())
    return {run[0]: float(np.median(tracks.radii[run[:ROOT_NODES]])) for run in runs}


def _nearness(tracks: Tracks, centre: Array, radius: float) -> dict[int, float]:
    """Of every end, and of the junctions within `radius`. There the widest is best, since twigs end there too."""
    apart = np.linalg.norm(tracks.points - centre, axis=1)
    degrees = tracks.graph.degree
    worth = np.where(apart < radius, tracks.radii, -apart)
    return {node: worth[node] for node, degree in degrees if degree == 1 or (degree > 2 and apart[node] < radius)}


def _root_at(tracks: Tracks, start: Array) -> list[int]:
    """The nearest node, unless tidying has left none near, or only a scrap of a tree."""
    apart = np.linalg.norm(tracks.points - start, axis=1)
    near = [node for node in tracks.graph if apart[node] < tracks.radii[node] + ROOT_PIXELS]
    roots = sorted(near, key=lambda node: apart[node])[:1]
    lengths = (_length(tracks, nx.node_connected_component(tracks.graph, root)) for root in roots)
    return roots if sum(lengths) >= SHORTEST_TREE_PIXELS else []


def _length(tracks: Tracks, nodes: set[int]) -> float:
    return sum(map(tracks.length, tracks.graph.edges(nodes)))


def _grown(tracks: Tracks, roots: list[int]) -> Forest:
    numbers: dict[int, int] = {}
    branches: list[Branch] = []
    for tree, root in enumerate(roots, start=1):
        numbers[root] = len(numbers)
        buds: deque[tuple[int, int | None, int]] = deque([(root, None, 0)])
        while buds:
            node, parent, generation = buds.popleft()
            for onward in [each for each in tracks.graph[node] if each not in numbers]:
                run = tracks.run(node, onward)
                nodes = np.array([numbers.setdefault(each, len(numbers)) for each in run])
                branches.append(Branch(tree, parent, generation, nodes))
                buds.append((run[-1], len(branches), generation + 1))
    order = np.array([*numbers], int)
    return _smoothed(Forest(tracks.points[order], tracks.radii[order], tracks.ridge[order], tuple(branches)))


def _smoothed(forest: Forest) -> Forest:
    """A track's slight zigzag would add to its length, and its radii flicker. Ends and junctions stay."""
    points, radii = forest.points.copy(), forest.radii.copy()
    for branch in forest.branches:
        line = forest.points[branch.nodes]
        points[branch.nodes[1:-1]] = (line[:-2] + 4 * line[1:-1] + line[2:]) / 6
        sizes = forest.radii[branch.nodes]
        radii[branch.nodes[1:-1]] = np.median([sizes[:-2], sizes[1:-1], sizes[2:]], axis=0)
    return replace(forest, points=points, radii=radii)
