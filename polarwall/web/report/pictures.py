"""The images in a page: a square around each section, and slices of the neck that show where it lies."""

import math
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from polarwall.core.artery import Artery, Section
from polarwall.core.geometry import Array, Grid, plane_axes
from polarwall.core.resampling import sample
from polarwall.core.scan import Scan
from polarwall.outputs.plain import plain
from polarwall.outputs.views import view_of

FIELD_MM = 32.0  # Holds a bulb and the artery beside it.
MOST_PIXELS, FEWEST_PIXELS = 108, 64  # Across a section's picture: 0.3 to 0.5 mm each.
SECTION_BYTES = 2_600_000  # Of all sections together, which keeps the report of a whole neck small enough to mail.
NECK_MARGIN_MM = 24.0
NECK_PIXEL_MM = 0.7
NECK_SLICES = 36


def pixels_for(sections: int) -> int:
    return max(FEWEST_PIXELS, min(MOST_PIXELS, math.isqrt(SECTION_BYTES // max(sections, 1))))


def picture_name(section: Section) -> str:
    """Sections that are cut at the same place share a picture."""
    return " ".join(f"{value:.3f}" for value in (*section.centre_mm, *section.normal))


def section_picture(scan: Scan, section: Section, pixels: int) -> dict[str, Any]:
    """Its columns and rows follow `plane_axes`. It is black beyond the scan."""
    axes = np.stack([section.normal, *plane_axes(section.normal)[::-1]])
    grid = Grid.around(section.centre_mm, axes, FIELD_MM / pixels, (1, pixels, pixels))
    values = np.nan_to_num(sample(scan.voxels, scan.grid, grid)[0])
    return _packed(np.where(scan.grid.covers(grid)[0], values, min(values.min(), 0)))


def neck_pictures(
    scan: Scan, around: Sequence[Artery], pixel_mm: float = NECK_PIXEL_MM, most_3d: int = NECK_SLICES
) -> dict[str, Any]:
    """The matrices take [picture, row, column, 1] to LPS mm, and back."""
    view = view_of(scan, around, NECK_MARGIN_MM, pixel_mm, most_3d)
    return {
        "to_mm": plain(view.grid.affine[:3], 6),
        "to_index": plain(np.linalg.inv(view.grid.affine)[:3], 6),
        "pictures": [_packed(view.picture(index)) for index in range(len(view.voxels))],
    }


def _packed(values: Array) -> dict[str, Any]:
    """A byte a pixel. Levels rise as a square root, so a dark wall keeps its detail beside bright fat."""
    low, high = float(values.min()), float(values.max())
    levels = np.rint(255 * np.sqrt((values - low) / ((high - low) or 1))).astype(np.uint8)
    return {"low": low, "high": high, "columns": values.shape[1], "levels": b64encode(levels.tobytes()).decode()}
