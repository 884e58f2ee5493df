"""Walks where axial slices lose an artery: through kinks and loops, and beyond the end of its track."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from polarwall.core.centreline import DOUBTFUL_SCORE, WALKED_SCORE
from polarwall.core.geometry import Array, unit
from polarwall.tracking.walking import STEP_MM, Walker

RUN_UP = 3  # Points before a doubtful one, from which a walk starts.
REJOINED_MM = 1.3
SAME_WAY_COSINE = 0.7
LONGEST_WALK_MM = 90.0
JUMP_COSINE = 0.5  # A track that is flatter than this, where no walk gets through, may have changed vessels.


@dataclass(frozen=True, eq=False)
class Guide:
    """Points of a track, in the order of travel."""

    points_mm: Array
    scores: Array
    radii_mm: Array
    tangents: Array
    steepness: Array  # The cosine between each tangent and the neck's axis.
    sure: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, part: slice) -> "Guide":
        return Guide(*(values[part] for values in vars(self).values()))

    def backwards(self) -> "Guide":
        return replace(self, tangents=-self.tangents)[::-1]


def with_detours(guide: Guide, extension_mm: float, walker: Walker) -> tuple[Array, Array]:
    """Points and scores. A walk replaces the doubtful stretch that it gets round, or all the rest if worth more."""
    points: list[Array] = []
    scores: list[float] = []
    while len(guide):
        doubtful = int(np.append(guide.sure, False).argmin())
        passed = doubtful + int(np.append(guide.sure[doubtful:], True).argmax())
        start = max(doubtful - RUN_UP, 0) + 1
        points += list(guide.points_mm[:start])
        scores += list(guide.scores[:start])
        radius_mm = float(np.median(guide.radii_mm[max(start - RUN_UP, 0) : start]))
        limit_mm = LONGEST_WALK_MM if passed < len(guide) else extension_mm + (passed - start) * STEP_MM
        steps, rest = _detour(points, radius_mm, guide[passed:], limit_mm, walker)
        if rest is not None or WALKED_SCORE * len(steps) > guide.scores[start:].sum():
            points += steps
            scores += [WALKED_SCORE] * len(steps)
            guide = guide[:0] if rest is None else rest
            continue
        if guide.steepness[start:passed].min(initial=1) < JUMP_COSINE:
            guide, extension_mm = replace(guide, scores=np.minimum(guide.scores, DOUBTFUL_SCORE)), 0
        points += list(guide.points_mm[start:passed])
        scores += list(guide.scores[start:passed])
        guide = guide[passed:]
    return np.reshape(points, (-1, 3)), np.array(scores)


def _detour(
    behind: list[Array], radius_mm: float, ahead: Guide, limit_mm: float, walker: Walker
) -> tuple[list[Array], Guide | None]:
    """The steps of a walk, and the rest of the guide if the walk came back to it."""
    steps: list[Array] = []
    if len(behind) <= RUN_UP:
        return steps, None
    onward = walker.walk(behind[-1], unit(behind[-1] - behind[-RUN_UP]), radius_mm)
    for point, heading in islice(onward, max(int(limit_mm / STEP_MM), 0)):
        near = np.linalg.norm(ahead.points_mm - point, axis=1) < REJOINED_MM
        if len(meeting := np.flatnonzero(near & (ahead.tangents @ heading > SAME_WAY_COSINE))):
            return steps, ahead[meeting[-1] :]
        if np.linalg.norm(np.array(behind + steps)[:-RUN_UP] - point, axis=1).min() < STEP_MM:
            break  # It has come round in a circle.
        steps.append(point)
    return steps, None
