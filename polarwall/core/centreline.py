"""The path of an artery, before its wall is outlined."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import End, Name, Side, State
from polarwall.core.geometry import Array

SURE_SCORE = 0.5  # Below this, a lumen is as likely another vessel's.
DOUBTFUL_SCORE = 0.45  # The most that a point scores on a stretch that is in doubt as a whole.


@dataclass(frozen=True, eq=False)
class Centreline:
    """Lumen centres in order along an artery: a common carotid that runs on as the internal, or any single one."""

    side: Side
    points_mm: Array  # [point, 3], LPS
    names: tuple[Name, ...]  # One for each point.
    scores: Array  # [point]: how sure it is that each is this artery's, from 0 to 1.
    apex_mm: Array | None = None  # A point level with the tip of this side's flow divider, if that is in view.
    states: tuple[State, ...] = ()  # One for each point. Without them, every point was given.
    start: End = End.GIVEN
    end: End = End.GIVEN

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", self.states or (State.GIVEN,) * len(self.names))

    def at(self, places: Array) -> "Centreline":
        """The line at fractional indices of its points."""
        nearest, indices = places.round().astype(int), np.arange(len(self.points_mm))
        points = np.stack([np.interp(places, indices, axis) for axis in self.points_mm.T], axis=1)
        names = tuple(self.names[index] for index in nearest)
        states = tuple(self.states[index] for index in nearest)
        return replace(self, points_mm=points, names=names, scores=self.scores[nearest], states=states)

    def reversed(self) -> "Centreline":
        return replace(self.at(np.arange(len(self.points_mm))[::-1]), start=self.end, end=self.start)
