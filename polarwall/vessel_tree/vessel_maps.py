"""A binary vessel map as the input: it is measured as it is, and no network sees it."""

from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.ndimage import binary_erosion, gaussian_filter1d, uniform_filter1d

from polarwall.core.geometry import Array, Grid, unit
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.graph import Tracks, run_along
from polarwall.vessel_tree.skeleton import Skeleton, skeleton_of
from polarwall.vessel_tree.subject import MOST_VOXELS, Subject, resampled
from polarwall.vessel_tree.widths import cross_sections

MOST_LABELS = 32
BLURRED_SHARE = 0.3  # JPEG and resizing leave a map with at most this many mid-grey pixels for each one of vessel.
LEAST_EDGE_SHARE = 0.03  # Of a blurred map's vessel pixels. An evenly lit retina in a wide black frame has far less.
SAMPLE_STRIDE = 3
SMOOTHING_PIXELS = 2.0  # Of a skeleton, whose staircase would add to its length.
NODES_APART = 4  # Pixels of the skeleton: about a tracker's step.


def vessel_map(subject: Subject, vessels: Vessels) -> tuple[Array, Vessels] | None:
    """The mask on the input's grid and how its vessels look, if the image is a map.

    In a map, most pixels have exactly one value. The others hold a few labels, or are lines close to a second value.
    """
    pixels = subject.original if subject.dims == 2 else subject.original[..., None]
    sample = pixels[(slice(None, None, SAMPLE_STRIDE),) * subject.dims].reshape(-1, pixels.shape[-1])
    background = np.median(sample, axis=0).astype(np.float32)
    if (sample == background).all(axis=1).mean() <= 0.5:
        return None
    contrast = np.abs(pixels - background).max(axis=-1)
    mask = _labelled(contrast)
    if mask is None:
        return None
    shown = Vessels.BRIGHT if pixels[mask].mean() > background.mean() else Vessels.DARK
    return (mask, shown) if vessels in (Vessels.AUTO, shown) else (~mask, vessels)


def _labelled(contrast: Array) -> Array | None:
    values = contrast[contrast > 0]
    if not len(values):
        return None
    if len(np.unique(values)) <= MOST_LABELS:
        return contrast > 0
    _, grey, clear = np.histogram(values / values.max(), [0, 0.25, 0.75, 1])[0]
    if contrast.ndim == 3 or grey > BLURRED_SHARE * clear:
        return None
    mask = contrast > values.max() / 2
    return mask if binary_erosion(mask).sum() <= (1 - LEAST_EDGE_SHARE) * mask.sum() else None


def with_map(subject: Subject, mask: Array) -> Subject:
    """Its image is the map, in pixels as fine as the input's finest, so that no thin vessel breaks."""
    shape = mask.shape
    if subject.dims == 3:
        spacing = Grid(shape, subject.affine).spacing_mm
        finest = (shape * spacing / spacing.min()).round().astype(int)
        shape = tuple(finest.tolist()) if finest.prod() <= MOST_VOXELS else subject.image.shape[1:]
    return replace(subject, image=resampled(mask.astype(np.float32), shape)[None])


def tracks_in(share: Array) -> Tracks:
    """`share` is how much of each pixel lies in a vessel."""
    skeleton = skeleton_of(share > 0.5)
    points, radii = skeleton.points.astype(float), skeleton.radii.copy()
    runs = _runs(_with_single_junctions(skeleton, points))
    graph = nx.Graph()
    for run in runs:
        line, inner = _smoothed(points[run]), run[1:-1]
        directions = unit(np.gradient(line, axis=0) + 1e-9)
        points[inner], found = cross_sections(share, 0.5, line[1:-1], directions[1:-1], radii[inner])
        points[run] = _smoothed(points[run])
        radii[inner] = uniform_filter1d(np.where(found > 0, found, radii[inner]), NODES_APART + 1)
        nx.add_path(graph, _nodes_of(run))
    return Tracks(points, radii, np.ones(len(points)), graph)


def _nodes_of(run: list[int]) -> list[int]:
    """Its ends, and at least two pixels between them if it has as many: a ring needs those."""
    links = max(round(len(run) / NODES_APART), min(len(run) - 1, 3))
    return [run[index] for index in np.linspace(0, len(run) - 1, links + 1).round().astype(int)]


def _with_single_junctions(skeleton: Skeleton, points: Array) -> nx.Graph:
    """Touching junction pixels become one node, which is moved to their middle in `points`."""
    graph = nx.Graph(skeleton.links.tolist())
    junctions = graph.subgraph(node for node, degree in graph.degree if degree > 2)
    merged: dict[int, int] = {}
    for first, *others in map(sorted, nx.connected_components(junctions)):
        points[first] = points[[first, *others]].mean(axis=0)
        merged |= dict.fromkeys(others, first)
    links = ((merged.get(first, first), merged.get(second, second)) for first, second in graph.edges)
    return nx.Graph([(first, second) for first, second in links if first != second])


def _runs(graph: nx.Graph) -> list[list[int]]:
    """From each end or junction to the next, and once round each ring."""
    runs, walked = [], set()
    for node in sorted(graph, key=lambda each: graph.degree[each] == 2):
        for onward in graph[node]:
            if (node, onward) not in walked:
                runs.append(run := run_along(graph, node, onward))
                walked |= {*pairwise(run), *pairwise(run[::-1])}
    return runs


def _smoothed(line: Array) -> Array:
    """Its ends stay in place."""
    chord = np.linspace(line[0], line[-1], len(line))
    reach = int(3 * SMOOTHING_PIXELS)
    mirrored = np.pad(line - chord, [(reach, reach), (0, 0)], "reflect", reflect_type="odd")
    return chord + gaussian_filter1d(mirrored, SMOOTHING_PIXELS, axis=0)[reach:-reach]
