"""Overlap between contours, filled on a grid much finer than any scan's."""

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes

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


def in_plane(section: Section, plane: Section) -> tuple[Array, Array]:
    """The lumen and outer contours [point, 2] about `plane`'s centre, carried to that plane along their artery."""
    axes, slope = plane_axes(plane.normal).T, section.direction / (section.direction @ plane.normal)
    lumen, outer = (contour - plane.centre_mm for contour in (section.lumen_mm, section.outer_mm))
    return (lumen - np.outer(lumen @ plane.normal, slope)) @ axes, (
        outer - np.outer(outer @ plane.normal, slope)
    ) @ axes


def lumen_outer_and_wall_dice(found: Section, truth: Section) -> tuple[float, float, float]:
    """In the truth's plane."""
    flat = [*in_plane(truth, truth), *in_plane(found, truth)]
    low, high = np.concatenate(flat).min(axis=0), np.concatenate(flat).max(axis=0)
    shape = tuple(((high - low) / GRID_MM).astype(int) + 2)
    true_lumen, true_outer, lumen, outer = (fill(contour, low, shape) for contour in flat)
    return dice(lumen, true_lumen), dice(outer, true_outer), dice(outer & ~lumen, true_outer & ~true_lumen)


def lumen_and_wall_dice(found: Section, truth: Section) -> tuple[float, float]:
    return lumen_outer_and_wall_dice(found, truth)[::2]
