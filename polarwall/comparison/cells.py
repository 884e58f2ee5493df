"""Cuts both visits of an artery into the same short cells, counted from the bifurcation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array
from polarwall.measurement.runs import lengths_of, values_of

CELL_MM = 2.0  # A thick slice.
REACH_MM = 400.0  # From the bifurcation: longer than any neck.
MIDDLES_MM = np.arange(CELL_MM / 2 - REACH_MM, REACH_MM, CELL_MM)  # No cell lies across the bifurcation.
COVERED_SHARE = 0.5  # A visit covers a cell if its sections stand for more than this much of it.

SHIFT_STEP_MM = 0.5
LARGEST_SHIFT_MM = 8.0  # A shift of this much or more means that a bifurcation is wrong, or an artery.
SEARCHED_MM = 24.0  # Further, so that such a shift is seen for what it is.
USUAL_SHIFT_MM = 12.0  # A shift this large must halve the mismatch to be worth making.
MATCHED_WITHIN_MM = 25.0  # Of the bifurcation.
FEWEST_MATCHED = 4  # Cells.


@dataclass(frozen=True, eq=False)
class Cells:
    """One visit of one artery."""

    sections: Sequence[Section]
    shares: Array  # [cell, section]: each row adds up to 1, or to 0 where the visit does not cover the cell.

    @staticmethod
    def of(sections: Sequence[Section], shift_mm: float = 0.0) -> "Cells":
        offsets = np.array([section.position_mm for section in sections]) + shift_mm - MIDDLES_MM[:, None]
        halves = lengths_of(sections) / 2
        inside = (np.minimum(offsets + halves, CELL_MM / 2) - np.maximum(offsets - halves, -CELL_MM / 2)).clip(0)
        total = inside.sum(axis=1, keepdims=True)
        return Cells(sections, inside / np.where(total > COVERED_SHARE * CELL_MM, total, np.inf))

    @property
    def covered(self) -> Array:
        return self.shares.sum(axis=1) > 0

    def profile(self, name: str) -> Array:
        """[cell]: a measure, or NaN where the visit does not cover the cell."""
        return np.where(self.covered, self.shares @ values_of(self.sections, name), np.nan)

    def diameters_mm(self) -> Array:
        """Of circles as large as the lumen."""
        return 2 * np.sqrt(self.profile("lumen_area_mm2") / np.pi)

    def section_in(self, cell: int) -> Section:
        """The one that stands for most of it."""
        return self.sections[int(self.shares[cell].argmax())]

    def run(self, cells: Array) -> tuple[list[Section], Array]:
        """The sections in some cells, and the length that each stands for there."""
        lengths_mm = CELL_MM * self.shares[cells].sum(axis=0)
        used = np.flatnonzero(lengths_mm).tolist()
        return [self.sections[index] for index in used], lengths_mm[used]


def best_shift_mm(before: Sequence[Section], after: Sequence[Section]) -> float:
    """What to add to the later positions. The bifurcation is found to a slice or two; the artery's shape refines it.

    Every shift is judged on the same cells, or the best would be one that slides a real change out of the overlap.
    """
    first, second = Cells.of(before), Cells.of(after)
    places_mm = MIDDLES_MM[first.covered & second.covered & (np.abs(MIDDLES_MM) < MATCHED_WITHIN_MM)]
    if len(places_mm) < FEWEST_MATCHED:
        return 0.0
    shifts_mm = np.array(sorted(np.arange(-SEARCHED_MM, SEARCHED_MM + SHIFT_STEP_MM, SHIFT_STEP_MM), key=abs))
    forward = _shape_mm(first, places_mm + shifts_mm[:, None]) - _shape_mm(second, places_mm[None])
    backward = _shape_mm(second, places_mm - shifts_mm[:, None]) - _shape_mm(first, places_mm[None])
    mismatches = (np.abs(forward) + np.abs(backward)).mean(axis=(0, 2))
    return float(shifts_mm[(mismatches * (1 + (shifts_mm / USUAL_SHIFT_MM) ** 2)).argmin()])


def _shape_mm(cells: Cells, places_mm: Array) -> Array:
    """[2, *places]: the lumen's diameter, and the thickest wall. Both stay level beyond the visit's ends."""
    profiles = cells.diameters_mm(), cells.profile("max_thickness_mm")
    return np.stack([np.interp(places_mm, MIDDLES_MM[cells.covered], each[cells.covered]) for each in profiles])
