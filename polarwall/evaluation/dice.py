"""Overlap between contours, filled on a grid much finer than any scan's."""

import numpy as np

from polarwall.artery import Section
from polarwall.geometry import Array, plane_axes

GRID_MM = 0.1


def fill(contour_mm: Array, corner_mm: Array, shape: tuple[int, ...]) -> Array:
    """Which points of the grid lie inside a closed contour [point, 2], by counting the edges to one side of them."""
    start = (contour_mm - corner_mm) / GRID_MM
    end = np.roll(start, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    start, end = start[edge], end[edge]
    column = start[:, 1] + (row - start[:, 0]) / (end[:, 0] - start[:, 0]) * (end[:, 1] - start[:, 1])
    crossings = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(crossings, (row, np.ceil(column).astype(int).clip(0, shape[1])), 1)
    return crossings.cumsum(axis=1)[:, :-1] % 2 == 1


def dice(first: Array, second: Array) -> float:
    return float(2 * (first & second).sum() / max(first.sum() + second.sum(), 1))


def lumen_and_wall_dice(found: Section, truth: Section) -> tuple[float, float]:
    """In the truth's plane, to which the found contours are carried along their artery."""
    contours = [truth.lumen_mm, truth.outer_mm]
    for contour in (found.lumen_mm, found.outer_mm):
        heights = (contour - truth.centre_mm) @ truth.normal
        contours.append(contour - np.outer(heights / (found.direction @ truth.normal), found.direction))
    flat = [(contour - truth.centre_mm) @ plane_axes(truth.normal).T for contour in contours]
    low, high = np.concatenate(flat).min(axis=0), np.concatenate(flat).max(axis=0)
    shape = tuple(((high - low) / GRID_MM).astype(int) + 2)
    true_lumen, true_outer, lumen, outer = (fill(contour, low, shape) for contour in flat)
    return dice(lumen, true_lumen), dice(outer & ~lumen, true_outer & ~true_lumen)
