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
MAX_FIELD_MM = 600.0  # Along any axis. No scanner's field of view is longer.
MAX_FIELD_LITRES = 64.0  # A cube of 400 mm. The search needs memory by the litre, however coarse the voxels are.


def voxel_problem(grid: Grid, name: object) -> str | None:
    if math.prod(map(int, grid.shape)) > MAX_VOXELS:
        size = " × ".join(map(str, grid.shape))
        return f"{name} has {size} voxels, over the limit of {MAX_VOXELS:,}. Crop it to the neck."
    low, high = VOXEL_RANGE_MM
    if not all(low <= step <= high for step in grid.spacing_mm):
        size = " × ".join(f"{step:.3g}" for step in grid.spacing_mm)
        return f"{name} has voxels of {size} mm, outside {low:g} to {high:g} mm. Correct its size or unit."
    return None


def field_problem(grid: Grid) -> str | None:
    """Why a scan is too large to be searched for arteries."""
    sides_mm = grid.spacing_mm * grid.shape
    if sides_mm.max() <= MAX_FIELD_MM and sides_mm.prod() / 1e6 <= MAX_FIELD_LITRES:
        return None
    size = " × ".join(f"{side:.0f}" for side in sides_mm)
    return (
        f"The scan's field of view is {size} mm, over the limit of {MAX_FIELD_MM:g} mm a side and "
        f"{MAX_FIELD_LITRES:g} litres. Correct its voxel size or unit, or crop it to the neck."
    )
