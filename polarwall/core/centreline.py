"""The path of an artery, before its wall is outlined."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import Name, Side
from polarwall.core.geometry import Array

SURE_SCORE = 0.5  # Below this, a lumen is as likely another vessel's.
DOUBTFUL_SCORE = 0.45  # The most that a point scores on a stretch that is in doubt as a whole.
WALKED_SCORE = 0.6  # For a point that was reached along the lumen, and not seen by the detector.


@dataclass(frozen=True, eq=False)
class Centreline:
    """Lumen centres in order along an artery: a common carotid that runs on as the internal, or any single one."""

    side: Side
    points_mm: Array  # [point, 3], LPS
    names: tuple[Name, ...]  # One for each point.
    scores: Array  # [point]: how sure it is that each is this artery's. 0 where a gap was bridged, 1 if given.
    apex_mm: Array | None = None  # A point level with the tip of this side's flow divider, if that is in view.

    def at(self, places: Array) -> "Centreline":
        """The line at fractional indices of its points."""
        nearest, indices = places.round().astype(int), np.arange(len(self.points_mm))
        points = np.stack([np.interp(places, indices, axis) for axis in self.points_mm.T], axis=1)
        return replace(self, points_mm=points, names=tuple(self.names[i] for i in nearest), scores=self.scores[nearest])

    def parts(self) -> list["Centreline"]:
        """One line for each name. A lumen's centre jumps at the bifurcation, so nothing is smoothed across that."""
        return [self.at(np.flatnonzero([each == name for each in self.names])) for name in dict.fromkeys(self.names)]
