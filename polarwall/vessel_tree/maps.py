"""What a tracing network gives for each pixel. Here and in the rest of the package, a pixel may be a voxel."""

from enum import IntEnum


class Map(IntEnum):
    """`VESSEL` and `BRANCH` together are the paper's three classes: background, vessel and branch."""

    VESSEL = 0  # The probability of lying in a vessel.
    RIDGE = 1  # 1 on a centreline, and falling off across the vessel.
    BRANCH = 2  # In a vessel, the probability of lying near a junction or a crossing.
    RADIUS = 3  # Of the vessel, in pixels.
