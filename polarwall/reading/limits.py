"""How much input is accepted. Each limit is checked from sizes and headers, before memory is taken."""

import math

from polarwall.core.geometry import Grid

MAX_FILES = 50_000  # Ten times a large exam.
MAX_STACKS = 2_000  # Series, counting each echo, time point and orientation.
MAX_VOXELS = 600_000_000  # Seven times a 432³ head and neck.
MAX_FRAMES = 20_000  # In one multi-frame file.
MAX_UNPACKED_BYTES = 20 * 10**9  # All that a zip holds.
MAX_FILE_BYTES = 2 * 10**9  # One DICOM file, unpacked.
VOXEL_RANGE_MM = (0.01, 100.0)  # Outside this, the header's unit is wrong.


def voxel_problem(grid: Grid, name: object) -> str | None:
    if math.prod(map(int, grid.shape)) > MAX_VOXELS:
        size = " × ".join(map(str, grid.shape))
        return f"{name} has {size} voxels, over the limit of {MAX_VOXELS:,}. Crop it to the neck."
    low, high = VOXEL_RANGE_MM
    if not all(low <= step <= high for step in grid.spacing_mm):
        size = " × ".join(f"{step:.3g}" for step in grid.spacing_mm)
        return f"{name} has voxels of {size} mm, outside {low:g} to {high:g} mm. Correct its size or unit."
    return None
