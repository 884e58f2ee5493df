"""Measures the thinnest vessels of a volume by their brightness. All is in pixels.

Blurred, a vessel under a pixel in radius looks no narrower than one of a pixel, so the network gives both that radius.
But it is fainter: blurring keeps the sum over its section, which is its area times the contrast of blood.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from polarwall.core.geometry import Array
from polarwall.vessel_tree.branches import directions_at, points_at
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.forest import Branch, Forest
from polarwall.vessel_tree.widths import profiles_along, spokes_across

THIN_PIXELS = (1.0, 1.5)  # Up to the first radius only the brightness counts, and from the second only the network.
FULL_PIXELS, FULL_NODES = 2.5, 8  # The axis of a wider vessel shows pure blood. It is read at this many nodes nearby.
LEAST_SHARE = 0.7  # Of the network's radius. Slow flow is faint too.
END_PIXELS, FEWEST_SECTIONS = 2.0, 5
DISTANCES = np.linspace(0, 4, 13)
NEAREST_TISSUE = 5  # An index into those.


def with_thin_radii(forest: Forest, field: Field) -> Forest:
    full = forest.points[forest.radii > FULL_PIXELS]
    if len(full) < FULL_NODES:
        return forest
    radii, nearby = forest.radii.copy(), KDTree(full)
    for branch in forest.branches:
        if (radius := forest.radius(branch)) < THIN_PIXELS[1]:
            nearest = nearby.query(forest.points[branch.nodes].mean(axis=0), FULL_NODES)[1]
            found = _radius_by_brightness(forest, branch, field, float(np.median(field.brightness(full[nearest]))))
            share = np.clip((found or radius) / radius, LEAST_SHARE, 1)
            radii[branch.nodes[1:]] *= np.interp(radius, THIN_PIXELS, (share, 1))
    return replace(forest, radii=radii)


def _radius_by_brightness(forest: Forest, branch: Branch, field: Field, blood: float) -> float | None:
    line = forest.points[branch.nodes]
    positions = np.arange(forest.radii[branch.nodes[0]] + END_PIXELS, forest.length(branch) - END_PIXELS)
    if len(positions) < FEWEST_SECTIONS:
        return None
    profile = _profile(field, points_at(line, positions), directions_at(line, positions))
    edge = NEAREST_TISSUE + int(profile[NEAREST_TISSUE:].argmin())  # The darkest ring, which may be its wall.
    total = np.trapezoid(profile[: edge + 1] - profile[edge], DISTANCES[: edge + 1] ** 2)
    return float(np.sqrt(total / (blood - profile[edge]))) if total > 0 and blood > profile[edge] else None


def _profile(field: Field, points: Array, directions: Array) -> Array:
    """The usual brightness at each distance from the axis."""
    rays = profiles_along(field.image[0], points, spokes_across(directions), DISTANCES)
    return field.sign * np.median(rays.mean(axis=1), axis=0)
