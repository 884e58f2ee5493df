"""The side of an artery that need not be a carotid, when nobody has stated it."""

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan


def guess_side(point_mm: Array, scan: Scan) -> Side:
    """Of the middle of the body. A limb that lies wholly to one side of the scanner's own middle is on that side."""
    step = np.maximum(np.array(scan.voxels.shape) // 64, 1)
    coarse = scan.voxels[:: step[0], :: step[1], :: step[2]]
    right, left = np.quantile(scan.grid.to_mm(np.argwhere(coarse >= coarse.mean()) * step)[:, 0], [0.02, 0.98])
    middle = (right + left) / 2 if right < 0 < left else 0
    return Side.LEFT if point_mm[0] > middle else Side.RIGHT
