"""Places the bifurcation: follows both branches down, a level at a time, until their lumens meet."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from polarwall.core.artery import Name
from polarwall.core.centreline import DOUBTFUL_SCORE, WALKED_SCORE, Centreline
from polarwall.core.geometry import Array, unit
from polarwall.core.resampling import sample_at
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.segmentation.lumens import FAINTEST, Lumens, find_lumens
from polarwall.segmentation.patches import VIEWS, step_mm
from polarwall.segmentation.planes import Planes

ABOVE_MM = 12.0  # The descent starts this far above the detector's bifurcation,
BELOW_MM = 26.0  # and ends at most this far below it,
MET_MM = 2.0  # or once the lumens have been one for this long.
HEADING_MM = 6.0  # Over this length each branch gives its direction.
HEADING_SHARE = 0.7  # Branches straighten as they meet.
VAGUEST_MM = 0.45
SEPTUM_MM = 0.3  # The wall that the polar network sees between the lumens at the apex.
SEPTUM_SPREAD_MM = 1.5
DETECTOR_SPREAD_MM = 3.0
BETWEEN = np.linspace(0.2, 0.8, 7)[:, None]  # Shares of the way from one centre to the other.
# The log-odds that each mm gives for one lumen, tuned on simulated studies of seed 103: a base, and the weights of
# the lumens' overlap, of a bright septum, and of lying below the detector's bifurcation.
BASE, OVERLAP, BRIGHTNESS, DETECTOR = 0.95, 2.2, -1.45, 0.9


@dataclass(frozen=True, eq=False)
class Descent:
    """From the top down."""

    heights_mm: Array
    centres_mm: Array  # [level, branch, 3]
    septum_mm: Array  # The wall between the lumens; negative where they overlap.
    brightness: Array  # Between the centres: 0 is blood's, and 1 a wall's.


def settled_fork(main: Centreline, external: Centreline, scan: Scan, networks: Networks) -> list[Centreline]:
    """The lines rise through the slices of the upright scan. The external may be left with no point, and so out."""
    up, step = scan.grid.axes[0], step_mm(scan)
    named = main.apex_mm if main.apex_mm is not None else main.points_mm[-1 if main.names[0] == Name.CCA else 0]
    detected = float(named @ up)
    descent = _descend(main, external, detected, scan, networks)
    if not (descent.septum_mm < 0).any():
        return _unmet(main, external, up)
    below_detected = np.tanh((detected - descent.heights_mm) / DETECTOR_SPREAD_MM)
    overlap = np.tanh((SEPTUM_MM - descent.septum_mm) / SEPTUM_SPREAD_MM)
    joined = step * (BASE + OVERLAP * overlap + BRIGHTNESS * descent.brightness + DETECTOR * below_detected)
    places = descent.heights_mm[0] + step * (0.5 - np.arange(len(joined) + 1))
    height = float(places @ softmax(np.append(np.cumsum(joined[::-1])[::-1], 0)))
    apex = named + (height - detected) * up
    lines = [_regrown(line, descent, branch, apex, up) for branch, line in enumerate((main, external))]
    return [line for line in lines if len(line.points_mm)]


def _unmet(main: Centreline, external: Centreline, up: Array) -> list[Centreline]:
    """Either the scan ends above the bifurcation, or a branch is another vessel, and nothing says which."""
    if main.names[0] != Name.CCA:
        return [main, external]
    common = np.equal(main.names, Name.CCA)
    beyond = np.flatnonzero(external.points_mm @ up > (main.points_mm[common] @ up).max() + 1e-3)
    main = replace(main, scores=np.where(common, main.scores, np.minimum(main.scores, DOUBTFUL_SCORE)))
    external = replace(external, scores=np.minimum(external.scores, DOUBTFUL_SCORE))
    return [main, external.at(beyond)] if len(beyond) else [main]


def _descend(main: Centreline, external: Centreline, detected_mm: float, scan: Scan, networks: Networks) -> Descent:
    up, step = scan.grid.axes[0], step_mm(scan)

    def crossings(height_mm: float) -> Array:
        points = [[np.interp(height_mm, p @ up, axis) for axis in p.T] for p in (main.points_mm, external.points_mm)]
        return points + np.outer(height_mm - np.dot(points, up), up)

    levels = external.points_mm @ up
    top = float(levels[np.abs(levels - min(detected_mm + ABOVE_MM, main.points_mm[-1] @ up)).argmin()])
    points = crossings(top)
    rises = (crossings(top + HEADING_MM) - points) / HEADING_MM
    heights, centres, septa, brightness = [], [], [], []
    for height in np.arange(top, detected_mm - BELOW_MM - step, -step):
        if not scan.grid.contains(points).all():
            break
        lumens = find_lumens(scan, Planes.through(points, up, unit(rises)), networks, VIEWS[0])
        first, second = lumens.contours_mm @ unit(lumens.centres_mm[1] - lumens.centres_mm[0] + 1e-9)
        clear = (lumens.sd_mm < VAGUEST_MM) & (lumens.darkness > FAINTEST)
        points = np.where(clear[:, None], lumens.centres_mm, points)
        heights.append(height)
        centres.append(points)
        septum = second.min() - first.max()
        septa.append(septum if clear.all() else min(septum, SEPTUM_MM))  # Only two lumens prove two arteries.
        brightness.append(_brightness(scan, points, lumens))
        if max(septa[-1 - int(np.ceil(MET_MM / step)) :]) < 0:
            break
        points = points - step * (up + HEADING_SHARE * (rises - up))
    return Descent(*map(np.array, (heights, centres, septa, brightness)))


def _brightness(scan: Scan, centres_mm: Array, lumens: Lumens) -> float:
    between = sample_at(scan, centres_mm[0] + BETWEEN * (centres_mm[1] - centres_mm[0]))
    blood, wall = lumens.blood.mean(), lumens.wall.mean()
    return float(np.clip((between.max() - blood) / (abs(wall - blood) + 1e-12), 0, 1.5))


def _regrown(line: Centreline, descent: Descent, branch: int, apex_mm: Array, up: Array) -> Centreline:
    """With the descent's centres from the apex up to where it started."""
    heights, apex = line.points_mm @ up, apex_mm @ up
    parted = np.flatnonzero(descent.heights_mm > apex)[::-1]
    below = (heights <= apex) & (branch == 0)
    above = heights > max(descent.heights_mm[0] + 1e-3, apex)
    scores = np.interp(descent.heights_mm[parted], heights, line.scores, left=min(WALKED_SCORE, line.scores.max()))
    return replace(
        line,
        points_mm=np.concatenate([line.points_mm[below], descent.centres_mm[parted, branch], line.points_mm[above]]),
        names=(Name.CCA,) * below.sum() + ((Name.ICA, Name.ECA)[branch],) * (len(parted) + above.sum()),
        scores=np.concatenate([line.scores[below], scores, line.scores[above]]),
        apex_mm=apex_mm,
    )
