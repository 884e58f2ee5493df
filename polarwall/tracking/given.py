"""Centrelines that the user gives, in place of tracked ones."""

import numpy as np

from polarwall.artery import Name
from polarwall.centreline import Centreline
from polarwall.errors import InputError
from polarwall.geometry import HEAD
from polarwall.scan import Scan

TOUCHING_MM = 3.0  # Or one and a half slices: a common and an internal carotid this close meet at the bifurcation.


def fit_to(scan: Scan, lines: list[Centreline]) -> list[Centreline]:
    """Checked against the scan, turned to rise towards the head, and joined where they meet at a bifurcation."""
    for line in lines:
        outside = line.points_mm[~scan.grid.contains(line.points_mm)]
        if len(outside):
            place = ", ".join(f"{value:g}" for value in outside[0])
            raise InputError(
                f"The {line.side} centre at ({place}) lies outside the scan. "
                "Centres are LPS millimetres: if yours are RAS, change the signs of x and y."
            )
    by_name = {(line.side, line.names[0]): _rising(line) for line in lines}
    for side, name in list(by_name):
        common, internal = by_name.get((side, Name.CCA)), by_name.get((side, Name.ICA))
        if name == Name.CCA and common and internal and _meet(common, internal, scan):
            by_name[side, Name.CCA] = _joined(common, by_name.pop((side, Name.ICA)))
    return list(by_name.values())


def _rising(line: Centreline) -> Centreline:
    step = -1 if (line.points_mm[-1] - line.points_mm[0]) @ HEAD < 0 else 1
    return Centreline(line.side, line.points_mm[::step], line.names[::step], line.scores[::step])


def _meet(common: Centreline, internal: Centreline, scan: Scan) -> bool:
    rise = (internal.points_mm[0] - common.points_mm[-1]) @ scan.grid.axes[0]
    return bool(-1 < rise <= max(TOUCHING_MM, 1.5 * scan.grid.spacing_mm[0]))


def _joined(first: Centreline, second: Centreline) -> Centreline:
    points = np.concatenate([first.points_mm, second.points_mm])
    return Centreline(first.side, points, first.names + second.names, np.append(first.scores, second.scores))
