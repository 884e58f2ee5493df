"""Whether labels lie on their scan, and on the sides that they name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polarwall.core.artery import Section, Side, sides_are_swapped
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.resampling import sample_at
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Labelled, Run

ONE_SIDE_MM = 30.0  # The arteries of one side lie no further apart than this, from left to right.
DARK_LUMENS = 0.6  # The least share of labels whose lumen is darker than its wall. Misplaced ones give about half.
FEWEST_TO_REVERSE, REVERSED_ERRORS = 8, 3.0  # Labels; and standard errors by which the reverse must fit better.


def checked_runs(labelled: Labelled, prepared: Scan) -> tuple[list[Run], tuple[str, ...]]:
    """The labels that lie within the scan, and remarks on any that were left out."""
    runs = [within for run in labelled.runs for within in _within(run, prepared)]
    sections = [section for run in runs for section in run.sections]
    notes = labelled.notes.copy()
    notes["left out: outside the scan"] += sum(len(run.sections) for run in labelled.runs) - len(sections)
    remarks = tuple(f"{count} {'section' if count == 1 else 'sections'} {note}" for note, count in (+notes).items())
    if not runs:
        causes = "; ".join(["It has no section with a lumen and an outer wall", *remarks])
        raise InputError(f"{causes}. Check that lumen and wall are both drawn, and not swapped.")
    _check_sides(runs)
    _check_place(sections, prepared)
    return runs, remarks


def _within(run: Run, scan: Scan) -> Iterator[Run]:
    kept = np.flatnonzero(scan.grid.contains([section.centre_mm for section in run.sections]))
    if len(kept):
        yield replace(run, names=tuple(run.names[i] for i in kept), sections=tuple(run.sections[i] for i in kept))


def _check_sides(runs: list[Run]) -> None:
    if sides_are_swapped((run.side, each.centre_mm) for run in runs if run.side for each in run.sections):
        raise InputError("Its left labels lie on the patient's right. Sides are the patient's, not the screen's.")
    for side in Side:
        centres = np.reshape([each.centre_mm for run in runs if run.side == side for each in run.sections], (-1, 3))
        across, along = (abs(axis[:, None] - axis) for axis in centres.T[::2])
        if np.any((across > ONE_SIDE_MM) & (along < across / 3)):
            raise InputError(
                f"Its {side} labels lie on both sides of the neck. Leave the side out, or label each apart."
            )


def _check_place(sections: list[Section], scan: Scan) -> None:
    """Labels that are flipped, shifted or of another scan would otherwise be learned without a word."""
    contrasts, reversed_contrasts = np.transpose([_contrasts(section, scan) for section in sections])
    gains = reversed_contrasts - contrasts
    may_be_reversed = len(gains) >= FEWEST_TO_REVERSE and np.mean(reversed_contrasts > 0) >= DARK_LUMENS
    if may_be_reversed and gains.mean() > REVERSED_ERRORS * gains.std() / np.sqrt(len(gains)):
        raise InputError("Its labels fit the scan better with their slices reversed. Save them in the scan's order.")
    if np.mean(contrasts > 0) < DARK_LUMENS:
        raise InputError(
            "Its labels do not lie on dark lumens within brighter walls. "
            "Check that they were drawn on this black-blood series, and that neither was flipped or moved since."
        )


def _contrasts(section: Section, scan: Scan) -> Array:
    """How much brighter the wall is than the lumen: where the label lies, and with the slices in reverse order."""
    spokes = section.lumen_mm - section.centre_mm
    nearest = np.linalg.norm(section.lumen_mm[:, None] - section.outer_mm, axis=-1).argmin(axis=1)
    lumen = section.centre_mm + np.concatenate([0.3 * spokes, 0.6 * spokes])
    wall = (section.lumen_mm + section.outer_mm[nearest]) / 2
    scans = (scan, replace(scan, voxels=scan.voxels[::-1]))
    return np.array([sample_at(each, wall).mean() - sample_at(each, lumen).mean() for each in scans])
