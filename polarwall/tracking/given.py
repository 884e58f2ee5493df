"""Centrelines that the user gives, in place of tracked ones."""

from dataclasses import replace

import numpy as np

from polarwall.core.artery import Name, Side, sides_are_swapped
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError
from polarwall.core.geometry import HEAD, Array
from polarwall.core.scan import Scan

LOOP_STEP_MM = 3.0  # In a 3D scan, centres may follow a loop downwards in steps up to this.
TOUCHING_MM = 3.0  # Or one and a half slices: a common and an internal carotid this close meet at the bifurcation.


def fit_to(scan: Scan, lines: list[Centreline]) -> list[Centreline]:
    """Checked against the scan, turned to rise towards the head, and with an apex where a side's lines meet."""
    for line in lines:
        _check_inside(line, scan)
        _check_order(line, scan)
    _check_sides(lines)
    lines = _without_empty_slices(lines, scan)
    by_name = {(line.side, line.names[0]): _rising(line) for line in lines}
    apexes = {side: _apex_mm(by_name.get((side, Name.CCA)), by_name.get((side, Name.ICA)), scan) for side in Side}
    fitted = [
        replace(line, apex_mm=apexes[side] if name in (Name.CCA, Name.ICA, Name.ECA) else None)
        for (side, name), line in by_name.items()
    ]
    return sorted(fitted, key=lambda line: (line.side == Side.LEFT, list(Name).index(line.names[0])))


def _place(point_mm: Array) -> str:
    return f"({', '.join(f'{value:g}' for value in point_mm)})"


def _check_inside(line: Centreline, scan: Scan) -> None:
    outside = line.points_mm[~scan.grid.contains(line.points_mm)]
    if len(outside):
        raise InputError(
            f"The {line.side} centre at {_place(outside[0])} lies outside the scan. "
            "Centres are LPS millimetres: if yours are RAS, change the signs of x and y."
        )


def _check_order(line: Centreline, scan: Scan) -> None:
    """Rows that were sorted or pasted twice would give wrong tilts, lengths and volumes."""
    axis = scan.slice_axis or 0
    rises = np.diff(line.points_mm @ scan.grid.axes[axis])
    rises *= np.sign(rises.sum()) or 1
    slack_mm = LOOP_STEP_MM if scan.slice_axis is None else scan.grid.spacing_mm[axis] / 2
    if rises.min(initial=0) < -slack_mm:
        turn = line.points_mm[rises.argmin() + 1]
        raise InputError(
            f"The centres of the {line.side} {line.names[0]} jump back at {_place(turn)}. "
            "List each centre once, in order along the artery."
        )


def _check_sides(lines: list[Centreline]) -> None:
    if sides_are_swapped((line.side, point) for line in lines for point in line.points_mm):
        raise InputError(
            "The left centres lie on the patient's right of the right ones. "
            "Swap the sides or, if the points are RAS and not LPS, change the signs of x and y."
        )


def _without_empty_slices(lines: list[Centreline], scan: Scan) -> list[Centreline]:
    """A slice of one value is padding, and lies outside what was scanned."""
    axis = scan.slice_axis or 0
    slices = np.moveaxis(scan.voxels, axis, 0)
    kept = []
    for line in lines:
        indices = scan.grid.to_index(line.points_mm)[:, axis].round().astype(int).clip(0, len(slices) - 1)
        imaged = [np.fmax.reduce(slices[index], None) > np.fmin.reduce(slices[index], None) for index in indices]
        if any(imaged):
            kept.append(line.at(np.flatnonzero(imaged)))
    if not kept:
        raise InputError("Every centre lies in an empty slice. Check that the centres were made for this scan.")
    return kept


def _rising(line: Centreline) -> Centreline:
    step = -1 if (line.points_mm[-1] - line.points_mm[0]) @ HEAD < 0 else 1
    return line.at(np.arange(len(line.points_mm))[::step])


def _apex_mm(common: Centreline | None, internal: Centreline | None, scan: Scan) -> Array | None:
    if common is None or internal is None:
        return None
    if common.apex_mm is not None:
        return common.apex_mm
    below, above = common.points_mm[-1], internal.points_mm[0]
    meet = -1 < (above - below) @ scan.grid.axes[0] <= max(TOUCHING_MM, 1.5 * scan.grid.spacing_mm[0])
    return (below + above) / 2 if meet else None
