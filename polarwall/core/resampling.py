"""Reading a volume at other places than its voxels."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import affine_transform, map_coordinates
from scipy.sparse import csr_array, issparse

from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads

VOXELS_AT_ONCE = 4_000_000
PLANES_AT_ONCE = 8


def along_axes(volume: Array, matrices: Sequence[Array | csr_array]) -> Array:
    """Apply one [new, old] matrix along each axis of a 3D array of any type, giving float32.

    Matrices that are zero but near their diagonals are quicker if sparse.
    """
    planes, rows, columns = (matrix.astype(np.float32) for matrix in matrices)
    result = np.empty([matrix.shape[0] for matrix in matrices], np.float32)
    step = 1 if issparse(planes) else max(1, VOXELS_AT_ONCE // max(volume[0].size, result[0].size))

    def fill(first: int) -> None:
        weights = planes[first : first + step]
        _, used = weights.nonzero()
        used_planes = slice(used.min(), used.max() + 1)
        old = np.ascontiguousarray(volume[used_planes], np.float32)
        for index, plane in enumerate(weights[:, used_planes] @ old.reshape(len(old), -1), first):
            result[index] = rows @ plane.reshape(old.shape[1:]) @ columns.T

    in_threads(fill, range(0, len(result), step))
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
        """`along_axes`, for matrices that are zero but near their diagonals."""
        return along_axes(scan.voxels, [csr_array(matrix) for matrix in matrices])


ON_CPU = Sampler()
