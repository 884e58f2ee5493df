"""Reading a volume at other places than its voxels."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import affine_transform

from polarwall.geometry import Array, Grid

VOXELS_AT_ONCE = 4_000_000


def along_axes(volume: Array, matrices: Sequence[Array]) -> Array:
    """Apply one [new, old] matrix along each axis of a 3D array of any type, giving float32."""
    planes, rows, columns = (matrix.astype(np.float32) for matrix in matrices)
    result = np.empty((len(planes), len(rows), len(columns)), np.float32)
    step = max(1, VOXELS_AT_ONCE // max(volume[0].size, result[0].size))
    for first in range(0, len(planes), step):
        weights = planes[first : first + step]
        used = np.flatnonzero(weights.any(axis=0))
        used_planes = slice(used[0], used[-1] + 1)
        block = np.tensordot(weights[:, used_planes], volume[used_planes].astype(np.float32, copy=False), 1)
        result[first : first + step] = rows @ block @ columns.T
    return result


def sample(voxels: Array, source: Grid, target: Grid, *, beyond: str = "nearest") -> Array:
    """Linear interpolation on `target`, float32. `beyond` is SciPy's mode for points outside `source`."""
    matrix = np.linalg.solve(source.affine, target.affine)
    return affine_transform(voxels, matrix, output_shape=target.shape, output=np.float32, order=1, mode=beyond)
