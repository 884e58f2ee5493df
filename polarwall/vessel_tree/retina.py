"""What retinal studies report, over the field of view and round the disc. docs/tracing.md defines each term."""

from dataclasses import dataclass
from math import inf

import numpy as np
from scipy import ndimage

from polarwall.core.geometry import Array, arc_length_mm
from polarwall.vessel_tree.branches import branching_angles, points_at
from polarwall.vessel_tree.disc import Disc
from polarwall.vessel_tree.forest import Forest

ZONES = {"zone_b": (1.0, 1.5), "zone_c": (1.0, 2.5)}  # From the middle of the disc, in its diameters.
BOXES_ACROSS = np.geomspace(8, 128, 9)


@dataclass(frozen=True)
class Region:
    """What cannot be measured there is None. The calibre is in pixels."""

    share_in_view: float | None = None
    density: float | None = None
    calibre: float | None = None
    tortuosity: float | None = None
    branching_angle_degrees: float | None = None
    fractal_dimension: float | None = None


def retinal_measures(forest: Forest, mask: Array, view: Array, disc: Disc | None) -> dict[str, Region]:
    """`forest` is in the columns and rows of the two masks."""
    angles = branching_angles(forest)
    regions = {"whole": _region(forest, angles, mask, view, np.zeros(2), (-1, inf))}
    for name, (inner, outer) in ZONES.items():
        if disc is None:
            regions[name] = Region()
        else:
            ring = inner * disc.diameter, outer * disc.diameter
            regions[name] = _region(forest, angles, mask, view, np.array([disc.column, disc.row]), ring)
    return regions


def _region(
    forest: Forest, angles: dict[int, float], mask: Array, view: Array, centre: Array, ring: tuple[float, float]
) -> Region:
    def holds(columns: Array, rows: Array) -> Array:
        squares = (columns - centre[0]) ** 2 + (rows - centre[1]) ** 2
        return (squares >= max(ring[0], 0) ** 2) & (squares < ring[1] ** 2)

    pixels = holds(np.arange(mask.shape[1]), np.arange(mask.shape[0])[:, None]) & view
    share_in_view = 1.0 if ring[1] == inf else min(pixels.sum() / (np.pi * (ring[1] ** 2 - ring[0] ** 2)), 1.0)
    density = float(mask[pixels].mean()) if pixels.any() else None
    stretches = []  # Each is [point, 3], a pixel apart: the column, the row and the radius.
    for branch in forest.branches:
        line = _resampled(forest.points[branch.nodes], forest.radii[branch.nodes])
        parts = ndimage.find_objects(ndimage.label(holds(line[:, 0], line[:, 1]))[0])
        stretches += [line[part] for part in parts if len(line[part]) > 1]
    if not stretches:
        return Region(float(share_in_view), density)
    samples = np.concatenate(stretches)
    length = sum(arc_length_mm(each[:, :2])[-1] for each in stretches)
    chords = sum(np.linalg.norm(each[-1, :2] - each[0, :2]) for each in stretches)
    own_angles = [angle for node, angle in angles.items() if holds(*forest.points[node])]
    return Region(
        share_in_view=float(share_in_view),
        density=density,
        calibre=2 * float(samples[:, 2].mean()),
        tortuosity=float(length / chords) if chords else None,
        branching_angle_degrees=float(np.mean(own_angles)) if own_angles else None,
        fractal_dimension=fractal_dimension(samples[:, :2]),
    )


def _resampled(points: Array, radii: Array) -> Array:
    along = arc_length_mm(points)
    distances = np.linspace(0, along[-1], round(along[-1]) + 2)
    return np.column_stack([points_at(points, distances), np.interp(distances, along, radii)])


def fractal_dimension(points: Array) -> float | None:
    """By counting boxes, for points a pixel apart along lines. None if the smallest box would be under a pixel."""
    extent = np.ptp(points, axis=0).max()
    if extent < BOXES_ACROSS[-1]:
        return None
    shares = (points - points.min(axis=0)) / extent * (1 - 1e-9)
    counts = [len(np.unique(np.floor(shares * across) @ [1, 1j])) for across in BOXES_ACROSS.round()]
    return float(np.polyfit(np.log(BOXES_ACROSS.round()), np.log(counts), 1)[0])
