"""Takes an internal carotid round the kinks and loops of a 3D scan, where axial slices cut it lengthwise."""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from polarwall.core.artery import End, State
from polarwall.core.centreline import Centreline
from polarwall.core.geometry import Array, unit
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import STACK_SLICE_MM
from polarwall.tracking.following import walk

LEVEL_COSINE = 0.5  # Against the neck's axis.
RUN_UP = 5  # Points. Nearer the bifurcation than twice this, a walk could take the wrong branch.


def round_loops(line: Centreline, sure_mm: Array, scan: Scan, networks: Networks) -> Centreline:
    """A walk replaces all from where the line turns level or is lost, if it reaches as high among sure lumens.

    `sure_mm` holds the centres of the lumens that are likely this side's carotid, and not its external.
    """
    points, up = line.points_mm, scan.grid.axes[0]
    level = np.append(unit(np.diff(points, axis=0)) @ up < LEVEL_COSINE, line.end != End.EDGE)
    trouble = np.flatnonzero(level[2 * RUN_UP :]) + 2 * RUN_UP
    if not len(trouble):
        return line
    kept = trouble[0] - RUN_UP + 1
    heading = unit(points[kept] - points[kept - 2])
    most = 2 * len(scan.voxels) * scan.grid.spacing_mm[0] / STACK_SLICE_MM
    steps = np.reshape([*islice(walk(scan, points[kept - 1], heading, networks, points[:kept]), int(most))], (-1, 3))
    confirmed = np.flatnonzero(KDTree(sure_mm).query(steps)[0] < STACK_SLICE_MM)
    if not len(confirmed) or (steps[confirmed[-1]] - points[-1]) @ up < -RUN_UP * STACK_SLICE_MM / 2:
        return line
    steps = steps[: confirmed[-1] + 1]
    return replace(
        line,
        points_mm=np.vstack([points[:kept], steps]),
        names=line.names[:1] * (kept + len(steps)),
        scores=np.append(line.scores[:kept], np.full(len(steps), line.scores[kept])),
        end=End.LOST if (steps[-1] - points[-1]) @ up > RUN_UP * STACK_SLICE_MM else line.end,
        states=line.states[:kept] + (State.SEEN,) * len(steps),
    )
