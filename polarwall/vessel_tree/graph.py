"""Centreline points as a graph, and its tidying: no doubled links, no twigs and no loops. All is in pixels."""

import math
from collections.abc import Iterator
from itertools import pairwise

import networkx as nx
import numpy as np
from networkx.utils import UnionFind
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from polarwall.core.geometry import Array, unit
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.gaps import SAMPLES, joins_two_vessels
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.tracker import BESIDE_PIXELS, STEP_PIXELS, STEP_SHARE, Tracker

SHORTEST_LOOP = 7  # Links. A shorter one joins two tracks of the same vessel.
BRIDGE_RIDGE = 0.15
TWIG_PIXELS, TWIG_RADII = 5.0, 1.5  # A shorter end than this, and this many of its parent's radii, is a twig.
TRUNK_PIXELS, TRUNK_FACTOR = 7.0, 2.0  # A trunk's least radius, and how many times its thin branch's that is.
END_SHARE = 0.7  # A vessel ends where its ridge has fallen to this share.


def run_along(graph: nx.Graph, node: int, onward: int) -> list[int]:
    """From `node` by way of `onward`, to the next end or junction."""
    path = [node, onward]
    while path[-1] != node and len(ways := [*graph.neighbors(path[-1])]) == 2:
        path.append(ways[ways[0] == path[-2]])
    return path


def _is_bridge(field: Field, start: Array, end: Array) -> bool:
    ridge = field.linear(Map.RIDGE, np.linspace(start, end, 8)[2:-2]).mean()
    return ridge > BRIDGE_RIDGE and not joins_two_vessels(field, start[None], end[None])[0]


class Tracks:
    """`graph` links the indices of `points`. `ridge` is how surely each lies on a centreline, from 0 to 1."""

    def __init__(self, points: Array, radii: Array, ridge: Array, graph: nx.Graph) -> None:
        self.points, self.radii, self.ridge, self.graph = points, radii, ridge, graph
        self._places = points.tolist()

    @staticmethod
    def of(tracker: Tracker) -> "Tracks":
        points, radii = tracker.nodes()
        tracks = Tracks(points, radii, tracker.field.linear(Map.RIDGE, points), nx.Graph(tracker.steps))
        for first, second in sorted(tracker.meetings, key=tracks.length):
            if not tracks._are_near(first, second):
                tracks.graph.add_edge(first, tracks._facing(first, second))
        stepped = {node for step in tracker.steps for node in step}
        for end in set(tracks.ends()) - stepped:  # A seed that only met the track beside it is no branch.
            if any(tracks.graph.degree[other] > 2 for other in tracks.graph[end]):
                tracks.graph.remove_node(end)
        return tracks

    def length(self, path: list[int] | tuple[int, ...]) -> float:
        return sum(math.dist(self._places[a], self._places[b]) for a, b in pairwise(path))

    def run(self, node: int, onward: int) -> list[int]:
        return run_along(self.graph, node, onward)

    def ends(self) -> list[int]:
        return [node for node, degree in self.graph.degree if degree == 1]

    def bridge(self, field: Field) -> None:
        """Join ends to other trees nearby, over the ridge that a faint or sharply bent stretch still leaves."""
        nodes, ends = np.array(self.graph), self.ends()
        if not ends:
            return
        trees = UnionFind()
        for tree in nx.connected_components(self.graph):
            trees.union(*tree)
        around = KDTree(self.points[nodes]).query_ball_point(self.points[ends], BESIDE_PIXELS + self.radii[ends])
        pairs = [(end, node) for end, near in zip(ends, around, strict=True) for node in nodes[near].tolist()]
        for end, node in sorted((pair for pair in pairs if trees[pair[0]] != trees[pair[1]]), key=self.length):
            if trees[end] != trees[node] and _is_bridge(field, self.points[end], self.points[node]):
                self.graph.add_edge(end, node)
                trees.union(end, node)

    def trim(self, field: Field, threshold: float) -> None:
        """A track may run on through pixels that are less likely than `threshold`, but may not end in them."""
        ends, vessel = self.ends(), field.linear(Map.VESSEL, self.points)
        while ends:
            if vessel[node := ends.pop()] < threshold and node in self.graph and self.graph.degree[node] <= 1:
                ends += self.graph[node]
                self.graph.remove_node(node)

    def extend(self, field: Field) -> None:
        """A track stops up to a step short of where its ridge fades, or leaves the image. Move its end on to there."""
        ends = sorted(set(self.ends()) - {twig[0] for twig in self._twigs()})
        points, radii = self.points[ends], self.radii[ends]
        behind = self.points[[self.run(end, *self.graph[end])[:3][-1] for end in ends]]
        steps = unit(points - behind + 1e-9) * (STEP_PIXELS + STEP_SHARE * radii)[:, None]
        ahead = points + SAMPLES * steps
        on_ridge = field.contains(ahead) & (field.linear(Map.RIDGE, ahead) >= END_SHARE * self.ridge[ends])
        last = (on_ridge.cumprod(axis=0).sum(axis=0) - 1).clip(0)
        self.points[ends] = ahead[last, np.arange(len(ends))]
        self._places = self.points.tolist()

    def prune(self) -> None:
        """The shortest twig goes first, so a forked end keeps its longer arm."""
        while twigs := sorted(self._twigs(), key=self.length):
            for *twig, junction in twigs:
                if self.graph.degree[junction] > 2:
                    self.graph.remove_nodes_from(twig)

    def open_loops(self) -> None:
        """Each is cut where it is thinnest and faintest, or was bridged."""
        first, second = np.reshape([*self.graph.edges], (-1, 2)).astype(int).T
        strengths = self.radii * self.ridge + 1e-3
        steps = np.linalg.norm(self.points[first] - self.points[second], axis=1)
        steps /= STEP_PIXELS + STEP_SHARE * np.minimum(self.radii[first], self.radii[second])
        costs = steps.clip(1) / np.minimum(strengths[first], strengths[second])
        links = coo_array((costs, (first.astype(np.int32), second.astype(np.int32))), (len(self.points),) * 2).tocsr()
        cut = (links - minimum_spanning_tree(links)).nonzero()
        self.graph.remove_edges_from(np.transpose(cut).tolist())

    def _twigs(self) -> Iterator[list[int]]:
        for end in self.ends():
            path = self.run(end, *self.graph[end])
            radius = self.radii[path[-1]]
            short = self.length(path) < TWIG_PIXELS + min(TWIG_RADII * radius, radius + TWIG_PIXELS)
            if short and self.graph.degree[path[-1]] > 2 and not self._ends_trunk(path):
                yield path

    def _ends_trunk(self, path: list[int]) -> bool:
        """A trunk may end soon after a thin branch. Without that end, trunk and branch would be measured as one."""
        *own, junction = path
        arms = (self.run(junction, onward)[1:] for onward in self.graph[junction] if onward != own[-1])
        second_widest = sorted(np.median(self.radii[arm]) for arm in arms)[-2]
        return bool(self.radii[own].min() > max(TRUNK_FACTOR * second_widest, TRUNK_PIXELS))

    def _facing(self, node: int, met: int) -> int:
        """The node that was met or, of a lone pair, the nearer: tracks that meet head on must not double back."""
        beside = [*self.graph.adj.get(met, ())]
        is_pair = len(beside) == 1 and self.graph.degree[beside[0]] == 1
        return min([met, *beside], key=lambda other: self.length((node, other))) if is_pair else met

    def _are_near(self, first: int, second: int) -> bool:
        if first not in self.graph or second not in self.graph:
            return first == second
        seen = front = {first}
        for _ in range(SHORTEST_LOOP):
            if second in front:
                return True
            front = {other for node in front for other in self.graph.neighbors(node)} - seen
            seen = seen | front
        return False
