"""Centrelines that the user gives, in place of tracked ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polarwall.core.artery import Name, Side, sides_are_swapped
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError
from polarwall.core.geometry import HEAD, Array, plane_axes, ray_directions
from polarwall.core.resampling import sample_at
from polarwall.core.scan import Scan
from polarwall.localisation.detections import Detections, detect
from polarwall.localisation.stack import axial_stack
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import STACK_PIXEL_MM, Detection
from polarwall.tracking.trees import SHEATH_MM

LOOP_STEP_MM = 3.0  # In a 3D scan, centres may follow a loop downwards in steps up to this.
TOUCHING_MM = 3.0  # Or one and a half slices: a common and an internal carotid this close meet at the bifurcation.
AROUND_MM = 6.0  # From a centre to the tissue that its blood is compared with.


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


def check_against_image(lines: Sequence[Centreline], scan: Scan, networks: Networks) -> None:
    """`scan` is prepared. Centres must lie in dark blood, and a lone side must be the one that the anatomy shows."""
    points = np.concatenate([line.points_mm for line in lines])
    rings = points[:, None] + AROUND_MM * ray_directions(16) @ plane_axes(scan.grid.axes[scan.slice_axis or 0])
    around = np.median(sample_at(scan, rings.reshape(-1, 3)).reshape(len(points), -1), axis=1)
    bright = np.mean(sample_at(scan, points) > around) > 0.5
    lone = len({line.side for line in lines}) == 1 and scan.slice_axis in (0, None)
    if not (bright or lone):
        return
    stack = axial_stack(scan, networks.sampler)
    detections, indices = detect(stack, networks.detector), stack.grid.to_index(points)
    if bright and detections.vote(Detection.BRIGHT, indices) > 0.5:
        raise InputError("The blood at these centres is bright. Give a black-blood series, in which it is dark.")
    if lone and _has_twin_beyond(detections, indices, lines[0].side):
        raise InputError(f"These centres are called {lines[0].side}, but lie on the other side. Correct their side.")


def _has_twin_beyond(detections: Detections, indices: Array, side: Side) -> bool:
    """Whether, in most of the points' slices, the detector sees that side's carotid further out on that side."""
    boxes, outward = detections.boxes, 1 if side == Side.LEFT else -1
    found = detections.at(boxes)
    twins = boxes[(found[:, Detection.CENTRE] > 0) & (outward * found[:, Detection.LEFT] > 0)]
    beyond = outward * (twins[:, 2] - indices[:, 2, None]) * STACK_PIXEL_MM > SHEATH_MM
    return bool((beyond & (twins[:, 0] == indices[:, :1].round())).any(axis=1).mean() > 0.5)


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
    return line.reversed() if (line.points_mm[-1] - line.points_mm[0]) @ HEAD < 0 else line


def _apex_mm(common: Centreline | None, internal: Centreline | None, scan: Scan) -> Array | None:
    if common is None or internal is None:
        return None
    if common.apex_mm is not None:
        return common.apex_mm
    below, above = common.points_mm[-1], internal.points_mm[0]
    meet = -1 < (above - below) @ scan.grid.axes[0] <= max(TOUCHING_MM, 1.5 * scan.grid.spacing_mm[0])
    return (below + above) / 2 if meet else None
