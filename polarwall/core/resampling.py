"""Reading a volume at other places than its voxels."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import affine_transform, map_coordinates
from scipy.sparse import csr_array

from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads

VOXELS_AT_ONCE = 4_000_000
PLANES_AT_ONCE = 8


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


def sample_at(scan: Scan, points_mm: Array) -> Array:
    """Linear interpolation at [point, 3]."""
    return map_coordinates(scan.voxels, scan.grid.to_index(points_mm).T, float, order=1, mode="nearest")


class Sampler:
    """The two large resamplings of an analysis, in float32. `networks.in_torch` has them for a GPU."""

    def planes(self, scan: Scan, grids: Sequence[Grid]) -> Array:
        """[plane, row, column], from grids of one plane each."""
        source, starts = scan.grid, range(0, len(grids), PLANES_AT_ONCE)

        def some(first: int) -> list[Array]:
            return [sample(scan.voxels, source, grid) for grid in grids[first : first + PLANES_AT_ONCE]]

        return np.concatenate([plane for planes in in_threads(some, starts) for plane in planes])

    def resized(self, scan: Scan, matrices: Sequence[Array]) -> Array:
        """Like `along_axes`, for matrices that are zero but near their diagonals."""
        planes, rows, columns = (csr_array(matrix.astype(np.float32)) for matrix in matrices)
        result = np.empty([len(matrix) for matrix in matrices], np.float32)

        def fill(index: int) -> None:
            own = slice(*planes.indptr[index : index + 2])
            pairs = zip(planes.indices[own], planes.data[own], strict=True)
            plane = sum(np.multiply(scan.voxels[old], weight, dtype=np.float32) for old, weight in pairs)
            result[index] = (columns @ (rows @ plane).T).T

        in_threads(fill, range(len(result)))
        return result


ON_CPU = Sampler()
