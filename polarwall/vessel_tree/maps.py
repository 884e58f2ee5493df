"""What a tracing network gives for each pixel. Here and in the rest of the package, a pixel may be a voxel."""

from enum import IntEnum

from polarwall.core.geometry import Array

RIDGE_PIXELS, RIDGE_SHARE = 0.7, 0.25


class Map(IntEnum):
    """`VESSEL` and `BRANCH` together are the paper's three classes: background, vessel and branch."""

    VESSEL = 0  # The probability of lying in a vessel.
    RIDGE = 1  # 1 on a centreline, and falling off across the vessel.
    BRANCH = 2  # In a vessel, the probability of lying near a junction or a crossing.
    RADIUS = 3  # Of the vessel, in pixels.


def ridge_width(radii: Array) -> Array:
    """The standard deviation of the ridge across vessels of those radii."""
    return RIDGE_PIXELS + RIDGE_SHARE * radii
