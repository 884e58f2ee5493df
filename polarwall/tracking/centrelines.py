"""From the lumens of a named tree to centrelines: a point in each slice, how it was found, and why each line ends."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from polarwall.core.artery import End, Name, Side, State
from polarwall.core.centreline import Centreline
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.localisation.lumens import Lumens
from polarwall.tracking.links import LONGEST_GAP_MM, chance_of
from polarwall.tracking.naming import NamedTree
from polarwall.tracking.occlusion import open_count

EDGE_MM = 5.0  # An artery that ends this near the edge of the scan has left it.


def centrelines_of(
    lumens: Lumens, links: csr_array, scores: Array, closed: Array, side: Side, tree: NamedTree
) -> list[Centreline]:
    """One for each artery that is open. `scores` and `closed` are probabilities, for every lumen."""
    lines: list[Centreline] = []
    common = tree.arteries.get(Name.CCA)
    apex = None if common is None or tree.apex_slice is None else _apex_mm(lumens, links, common[-1], tree.apex_slice)
    for name, members in tree.arteries.items():
        kept = members if name == Name.CCA else members[: open_count(closed[members], lumens.slice_mm)]
        if len(kept):
            indices = _whole_middles(lumens, links, kept) if name == Name.CCA else lumens.indices[kept]
            line = through_lumens(lumens.stack, indices, scores[kept], closed[kept] > 0.5, side, name)
            line = line if apex is None else _joined(line, apex, lumens)
            # An external carotid dwindles into its branches, and any artery's last slice may look closed.
            cut = End.OCCLUDED if name != Name.ECA and len(members) - len(kept) > 1 else End.LOST
            lines.append(replace(line, end=cut) if len(kept) < len(members) else line)
        elif name == Name.ICA and lines:
            lines[0] = replace(lines[0], end=End.OCCLUDED)
    return lines


def through_lumens(stack: Scan, indices: Array, scores: Array, closed: Array, side: Side, name: Name) -> Centreline:
    """`indices` is [lumen, 3] in the stack. The slices that the path skips are bridged."""
    along = np.append(0, np.cumsum(np.maximum(np.abs(np.diff(indices[:, 0])), 1))).astype(int)
    places = np.arange(along[-1] + 1)
    points = stack.grid.to_mm(np.stack([np.interp(places, along, axis) for axis in indices.T], axis=1))
    seen = dict(zip(along, closed, strict=True))
    states = tuple(State.BRIDGED if at not in seen else State.CLOSED if seen[at] else State.SEEN for at in places)
    start, end = (End.EDGE if _at_edge(stack, index) else End.LOST for index in indices[[0, -1]])
    scores = np.interp(places, along, scores)
    return Centreline(side, points, (name,) * len(points), scores, states=states, start=start, end=end)


def in_slices(line: Centreline, up: Array) -> Centreline:
    """With one point in each slice, for a stack whose slices are too thick to follow a level stretch or a loop."""
    heights = np.round(line.points_mm @ up, 3)
    return line.at(np.unique(np.maximum.accumulate(heights), return_index=True)[1])


def _at_edge(stack: Scan, index: Array) -> bool:
    """Or at the edge of what the scanner imaged, beyond which a stack holds zeros."""
    reach = np.maximum(EDGE_MM / stack.grid.spacing_mm, 1)
    around = np.round(index + np.vstack([np.diag(reach), -np.diag(reach)])).astype(int)
    return bool(((around < 0) | (around >= stack.grid.shape)).any() or not stack.voxels[*around.T].all())


def _whole_middles(lumens: Lumens, links: csr_array, members: Array) -> Array:
    """Below the flow divider the lumen is long and waisted, and the distance map sees two. This is their middle."""
    nearby = links[members].tocoo()
    same = (lumens.slices[nearby.col] == lumens.slices[members][nearby.row]) & (chance_of(nearby.data) > 0.5)
    rows, parts = np.append(np.arange(len(members)), nearby.row[same]), np.append(members, nearby.col[same])
    totals = [np.bincount(rows, lumens.pixels[parts] * axis) for axis in lumens.indices[parts, 1:].T]
    middles = np.stack(totals, axis=1) / np.bincount(rows, lumens.pixels[parts])[:, None]
    return np.column_stack([lumens.slices[members], middles])


def _apex_mm(lumens: Lumens, links: csr_array, last_common: int, level: float) -> Array:
    return lumens.stack.grid.to_mm([level, *_whole_middles(lumens, links, np.array([last_common]))[0, 1:]])


def _joined(line: Centreline, apex_mm: Array, lumens: Lumens) -> Centreline:
    """Bridged through any slices between the line and the bifurcation."""
    grid, common = lumens.stack.grid, line.names[0] == Name.CCA
    apex, nearest = grid.to_index([apex_mm, line.points_mm[-1 if common else 0]])
    own = round(nearest[0])
    levels = np.arange(own + 1, np.ceil(apex[0])) if common else np.arange(np.ceil(apex[0]), own)
    if len(levels) * grid.spacing_mm[0] > LONGEST_GAP_MM:
        return replace(line, apex_mm=apex_mm)
    # A branch is already about half way to its place when it leaves the common carotid's lumen.
    shares = np.abs(levels - own)[:, None] / (2 * len(levels) + 1)
    bridge = grid.to_mm(np.column_stack([levels, nearest[1:] + shares * (apex - nearest)[1:]]))
    at, count = len(line.points_mm) if common else 0, len(levels)
    return replace(
        line,
        points_mm=np.insert(line.points_mm, [at] * count, bridge, axis=0),
        names=line.names[:1] * (len(line.names) + count),
        scores=np.insert(line.scores, [at] * count, line.scores[-1 if common else 0]),
        states=line.states[:at] + (State.BRIDGED,) * count + line.states[at:],
        apex_mm=apex_mm,
        start=line.start if common else End.BIFURCATION,
        end=End.BIFURCATION if common else line.end,
    )
