"""Checks a track against the lumens across it: centres it, cuts it where the artery closes, and walks where it errs."""

from dataclasses import replace

import numpy as np

from polarwall.core.artery import Name
from polarwall.core.centreline import Centreline
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.networks.engine import Networks
from polarwall.segmentation.lumens import find_lumens
from polarwall.segmentation.planes import evenly_spaced, planes_along
from polarwall.settings import Plane
from polarwall.tracking.detours import Guide, with_detours
from polarwall.tracking.fork import settled_fork
from polarwall.tracking.walking import STEP_MM, Walker

CLOSED_DARKNESS = 0.2  # A lumen that is neither darker nor clearer than these is thrombus, or no vessel at all.
CLOSED_SD_MM = 0.27
CLOSED_COST = 0.7  # An artery goes on beyond a closed stretch if enough is open there. Each open lumen gains up to 1.
STEEPEST_COSINE = 0.6  # Against the neck's axis. Where a track is flatter, a walk checks it.
FORK_MM = 7.0  # This near the bifurcation a walk could take the wrong branch.
LOOP_EXTENSION_MM = 75.0  # How far an internal carotid is walked beyond its track.
EXTENSION_MM = 21.0  # The others soon become arteries of other names.


def mended_side(lines: list[Centreline], scan: Scan, networks: Networks) -> list[Centreline]:
    """From one side's main line and any external one, a line for each artery that is open. `scan` is upright."""
    if len(lines) == 2:
        lines = settled_fork(lines[0], lines[1], scan, networks)
    parts = [part for line in lines for part in line.parts()]
    return [line for line in in_threads(lambda part: _mended(part, scan, networks), parts) if line]


def _mended(line: Centreline, scan: Scan, networks: Networks) -> Centreline | None:
    line = evenly_spaced(line, scan, Plane.NORMAL, STEP_MM)
    planes = planes_along(line.points_mm, scan, Plane.NORMAL)
    lumens = find_lumens(scan, planes, networks)
    closed = lumens.darkness < np.where(lumens.sd_mm > CLOSED_SD_MM, CLOSED_DARKNESS, 0)
    gains, root = np.where(closed, -CLOSED_COST, (1 + line.scores) / 2), _root(line)
    kept = np.arange(root - _best_count(gains[:root][::-1]), root + _best_count(gains[root:]))
    if not len(kept):
        return None
    best = kept[line.scores[kept] >= np.median(line.scores[kept])]
    walker = Walker(scan, networks, float(np.median(lumens.darkness[best])), float(np.median(lumens.sd_mm[best])))
    settled = walker.admits(lumens, planes.centres_mm)
    points, scores = np.where(settled[:, None], lumens.centres_mm, planes.centres_mm), np.where(closed, 0, line.scores)
    if scan.slice_axis is not None:
        return replace(line, points_mm=points, scores=scores).at(kept)
    steepness = planes.tangents @ scan.grid.axes[0]
    sure = settled & (scores > 0) & (steepness > STEEPEST_COSINE)
    if line.apex_mm is not None:
        sure |= np.abs((points - line.apex_mm) @ scan.grid.axes[0]) < FORK_MM
    guide = Guide(points, scores, lumens.radii_mm, planes.tangents, steepness, sure)
    return _walked(line, guide[kept[0] : root], guide[root : kept[-1] + 1], walker)


def _root(line: Centreline) -> int:
    """The index from which a line is followed both ways: the bifurcation, or else the middle of its surest part."""
    if line.apex_mm is None:
        return int(np.searchsorted(np.cumsum(line.scores), line.scores.sum() / 2))
    return len(line.scores) if line.names[0] == Name.CCA else 0


def _best_count(gains: Array) -> int:
    return int(np.append(0, np.cumsum(gains)).argmax())


def _walked(line: Centreline, below: Guide, above: Guide, walker: Walker) -> Centreline:
    name = line.names[0]
    low, low_scores = with_detours(below.backwards(), EXTENSION_MM, walker)
    high, high_scores = with_detours(above, LOOP_EXTENSION_MM if name == Name.ICA else EXTENSION_MM, walker)
    points, scores = (
        np.concatenate([low[::-1], high]),
        np.append(low_scores[::-1], high_scores).clip(0, line.scores.max()),
    )
    return replace(line, points_mm=points, names=(name,) * len(points), scores=scores)
