"""The edits that move contours by hand. A section keeps its intervals, as the image is no clearer than it was."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.analysis import Analysis
from polarwall.core.artery import Section, Verdict
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, plane_axes
from polarwall.review.contours import with_contours
from polarwall.review.edits import Key, Outcome, exchange, look_up
from polarwall.review.outliner import Outliner
from polarwall.review.positions import sections_of
from polarwall.review.splicing import parts_of
from polarwall.review.spreading import spread

FURTHEST_MOVE_MM = 30.0


@dataclass(frozen=True, eq=False)
class Drag:
    """The moves are [point, 2], along the section's `plane_axes`."""

    section: Key
    lumen_moves_mm: Array
    outer_moves_mm: Array

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        return Stroke((self,)).apply(analysis, outliner)

    def redrawn(self, old: Section) -> Section:
        if old.verdict == Verdict.REJECTED:
            raise InputError("This section is rejected. Accept it before you correct it.")
        contours = []
        for contour_mm, moves_mm in ((old.lumen_mm, self.lumen_moves_mm), (old.outer_mm, self.outer_moves_mm)):
            if moves_mm.shape != (len(contour_mm), 2) or np.abs(moves_mm).max() > FURTHEST_MOVE_MM:
                raise InputError(f"A contour keeps its points, and each moves by at most {FURTHEST_MOVE_MM:g} mm.")
            contours.append(contour_mm + moves_mm @ plane_axes(old.normal))
        new = with_contours(old, *contours)
        if new is None:
            raise InputError("The lumen must stay open and inside the outer wall, and no contour may cross itself.")
        return replace(new, verdict=Verdict.EDITED)


@dataclass(frozen=True, eq=False)
class Stroke:
    """One gesture over one or more sections. With `spread`, their neighbours follow as far as they share the error."""

    drags: tuple[Drag, ...]
    spread: bool = False

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        arteries = analysis.arteries
        found = [look_up(arteries, drag.section) for drag in self.drags]
        changes = {old: drag.redrawn(old) for drag, (_, old) in zip(self.drags, found, strict=True)}
        if self.spread and changes:
            artery, _ = found[0]
            line = sections_of(parts_of(arteries, artery.side, artery.name))
            drawn = [index for index, section in enumerate(line) if section in changes]
            for old, *onward in (line[drawn[0] :: -1], line[drawn[-1] :]):
                changes |= spread(old, changes[old], onward, analysis.scan)
        return exchange(arteries, changes, "moved a contour")
