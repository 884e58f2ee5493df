"""Joins the wide vessels of the coarse scales to the thin ones. All is in the finest pixels."""

import networkx as nx
import numpy as np
from scipy.ndimage import find_objects
from scipy.spatial import KDTree

from polarwall.core.geometry import Array, unit
from polarwall.vessel_tree.blood import faintest_blood
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.gaps import joins_two_vessels
from polarwall.vessel_tree.graph import Tracks
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.probes import SURE_RIDGE, within_balls
from polarwall.vessel_tree.scales import WIDE_PIXELS, rescaled
from polarwall.vessel_tree.subject import resampled
from polarwall.vessel_tree.tracker import Tracker

NODES_APART = 3.0
SHORTEST_RADII = 2.0  # A shorter trunk is a blob, or a junction of thinner vessels.
WALL_PIXELS = 5.0  # A track that ends within this of a trunk's wall, beyond its own radius, may be its branch.
HEADING_NODES = 4
DETOUR_COST = 0.3  # Of a pixel further to go, against one to the side of a branch's line.


def joined(trackers: dict[int, Tracker], threshold: float) -> Tracks:
    """The tracks of all scales. The trunks are also added to the finest field's probability of vessel."""
    finest = trackers[1].field
    faintest = faintest_blood(trackers.values()) if len(trackers) > 1 else -np.inf
    tracks = _tracks_of(trackers[1], threshold, faintest)
    for factor, tracker in [*trackers.items()][1:]:
        trunks = _trunks_of(tracker, threshold, faintest)
        if trunks.graph:
            _add_probability(finest, tracker.field, trunks, factor)
            tracks = _grafted(tracks, trunks, factor, finest)
    return tracks


def _tracks_of(tracker: Tracker, threshold: float, faintest: float) -> Tracks:
    """A thin vessel is dimmed by the tissue that shares its pixels, but a wide one must be as bright as blood."""
    tracks = Tracks.of(tracker)
    if len(tracker.field.shape) == 3:  # Or two vessels side by side would be bridged by their faint tips.
        tracks.trim(tracker.field, threshold)
    tracks.bridge(tracker.field)
    tracks.trim(tracker.field, threshold)
    for tree in [*nx.connected_components(tracks.graph)]:
        nodes = [*tree]
        wide = np.median(tracks.radii[nodes]) >= WIDE_PIXELS
        if wide and np.median(tracker.field.brightness(tracks.points[nodes])) <= faintest:
            tracks.graph.remove_nodes_from(nodes)
    tracks.extend(tracker.field)
    return tracks


def _trunks_of(tracker: Tracker, threshold: float, faintest: float) -> Tracks:
    """In the tracker's own pixels."""
    trunks = _tracks_of(tracker, threshold, faintest)
    trunks.prune()
    for tree in [*nx.connected_components(trunks.graph)]:
        nodes = [*tree]
        long = sum(map(trunks.length, trunks.graph.edges(nodes))) >= SHORTEST_RADII * trunks.radii[nodes].mean()
        if not (long and np.quantile(trunks.ridge[nodes], 0.6) > SURE_RIDGE):
            trunks.graph.remove_nodes_from(nodes)
    return trunks


def _add_probability(finest: Field, coarse: Field, trunks: Tracks, factor: int) -> None:
    axis = _Growing()
    axis.add(trunks, 1, NODES_APART / factor)
    nodes = np.array(axis.nodes)
    near = within_balls(coarse.shape, nodes[:, :3], nodes[:, 3] + 1)
    box = tuple(slice(max(each.start - 1, 0), each.stop + 1) for each in find_objects(near.view(np.uint8))[0])
    inside = (coarse.maps[Map.VESSEL] * near)[box]
    enlarged = resampled(inside, tuple(factor * side for side in inside.shape))
    vessel = finest.maps[Map.VESSEL][tuple(slice(factor * each.start, factor * each.stop) for each in box)]
    np.maximum(vessel, enlarged[tuple(map(slice, vessel.shape))], out=vessel)


class _Growing:
    """A graph whose nodes each have three coordinates, a radius and a ridge."""

    def __init__(self) -> None:
        self.nodes: list[Array] = []
        self.graph = nx.Graph()

    def add(self, tracks: Tracks, factor: int, apart: float) -> dict[int, int]:
        """Returns the new number of each of its nodes."""
        values = np.column_stack([rescaled(tracks.points, factor), tracks.radii * factor, tracks.ridge])
        numbers = {node: len(self.nodes) + index for index, node in enumerate(tracks.graph)}
        self.nodes += [*values[[*numbers]]]
        for first, second in tracks.graph.edges:
            self.link(numbers[first], numbers[second], values[second], apart)
        return numbers

    def link(self, first: int, second: int, towards: Array, apart: float) -> None:
        """By way of new nodes, whose values run from the first's towards those given."""
        steps = 1 + int(np.linalg.norm(towards[:3] - self.nodes[first][:3]) / apart)
        between = np.linspace(self.nodes[first], towards, steps + 1)[1:-1]
        nx.add_path(self.graph, [first, *range(len(self.nodes), len(self.nodes) + len(between)), second])
        self.nodes += [*between]


def _grafted(thin: Tracks, trunks: Tracks, factor: int, field: Field) -> Tracks:
    """What lies inside a trunk goes, and each branch that reaches its wall is carried on to its axis."""
    whole = _Growing()
    whole.add(trunks, factor, NODES_APART)
    axis = np.array(whole.nodes)
    distances, nearest = KDTree(axis[:, :3]).query(thin.points)
    heights = distances - axis[nearest, 3]  # Above the wall.
    inside = {node for node in thin.graph if heights[node] < 0}
    stumps = nx.node_boundary(thin.graph, inside)
    for end in thin.ends():
        if 0 <= heights[end] < WALL_PIXELS + thin.radii[end]:
            point = thin.points[end][None]
            within = point + unit(axis[nearest[end], :3] - point) * (heights[end] + factor)
            stumps |= set() if joins_two_vessels(field, point, within)[0] else {end}
    thin.graph.remove_nodes_from(inside)
    numbers = whole.add(thin, 1, np.inf)
    for stump in sorted(node for node in stumps if thin.graph.degree[node]):
        behind = thin.run(stump, max(thin.graph[stump], key=heights.__getitem__))[:HEADING_NODES]
        origin = _origin(axis[:, :3], thin.points[stump], thin.points[behind[-1]], 2 * distances[stump])
        towards = np.r_[axis[origin, :3], np.median(thin.radii[behind]), thin.ridge[stump]]
        whole.link(numbers[stump], origin, towards, NODES_APART)
    nodes = np.array(whole.nodes)
    return Tracks(nodes[:, :3], nodes[:, 3], nodes[:, 4], whole.graph)


def _origin(axis: Array, stump: Array, behind: Array, reach: float) -> int:
    """The point of the axis at which a branch aims."""
    offsets = axis - stump
    distances = np.linalg.norm(offsets, axis=1)
    heading = unit(stump - behind + 1e-9)
    aside = np.linalg.norm(offsets - (offsets @ heading).clip(0)[:, None] * heading, axis=1)
    return int(np.where(distances <= reach, aside + DETOUR_COST * distances, np.inf).argmin())
