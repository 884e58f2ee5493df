"""In a photograph, vessels pass over each other. Four arms that pair off straight and alike are not a junction."""

import numpy as np

from polarwall.core.geometry import Array, unit
from polarwall.vessel_tree.graph import Tracks

OVERLAP_PIXELS, OVERLAP_RADII = 6.0, 4.0  # How far two vessels may run as one.
ARM_NODES = 5
STRAIGHT_COSINE = 0.65
ALIKE_FACTOR = 2.0  # In radius.
PAIRINGS = np.array([[[0, 1], [2, 3]], [[0, 2], [1, 3]], [[0, 3], [1, 2]]])


def uncross(tracks: Tracks) -> Array:
    """Let the vessels of each crossing pass each other, and return where they do."""
    graph, places = tracks.graph, []
    junctions = [node for node, degree in graph.degree if degree > 2]
    runs = (tracks.run(node, onward) for node in junctions for onward in graph[node])
    overlaps = [run for run in runs if run[0] < run[-1] and tracks.length(run) < _longest_overlap(tracks, run)]
    for core in [[node] for node in junctions] + sorted(overlaps, key=tracks.length):
        if all(node in graph for node in core) and (pairs := _passing(tracks, core)):
            graph.remove_nodes_from(core)
            graph.add_edges_from(pairs)
            places.append(tracks.points[core].mean(axis=0))
    return np.reshape(places, (-1, 2))


def _longest_overlap(tracks: Tracks, run: list[int]) -> float:
    return OVERLAP_PIXELS + OVERLAP_RADII * tracks.radii[run].max()


def _passing(tracks: Tracks, core: list[int]) -> list[list[int]]:
    """The two pairs of nodes that face each other across `core`, if it is a crossing."""
    exits = [(node, onward) for node in core for onward in tracks.graph[node] if onward not in core]
    if len({onward for _, onward in exits}) != 4 or len(exits) != 4:
        return []
    arms = [tracks.run(*each)[:ARM_NODES] for each in exits]
    ways = unit(np.array([tracks.points[arm[-1]] - tracks.points[arm[len(arm) > 3]] for arm in arms]) + 1e-9)
    sizes = np.log([np.median(tracks.radii[arm[1:]]) for arm in arms])
    straightness = -(ways[PAIRINGS[..., 0]] * ways[PAIRINGS[..., 1]]).sum(axis=2)
    unlikeness = np.abs(sizes[PAIRINGS[..., 0]] - sizes[PAIRINGS[..., 1]])
    best = (straightness - unlikeness / 2).sum(axis=1).argmax()
    if straightness[best].min() < STRAIGHT_COSINE or unlikeness[best].max() > np.log(ALIKE_FACTOR):
        return []
    return [[exits[index][1] for index in pair] for pair in PAIRINGS[best]]
