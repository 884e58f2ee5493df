"""Lays another series on the outlined one, around one side's arteries: rigidly, by mutual information in ITK."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from polarwall.core.artery import Section, Side
from polarwall.core.contrasts import Contrast, Registration
from polarwall.core.geometry import Array, Grid
from polarwall.core.resampling import along_axes, sample
from polarwall.core.scan import Scan
from polarwall.plaque.edges import Edges

REACH_MM = 15.0  # Tissue this near to a lumen's centre moves with the artery.
FURTHEST_MM = 8.0  # A registration that moves the wall further has gone astray.
VOXEL_MM = 0.5
SHADING_MM = (0.0, 3.5, 3.5)  # Slower changes are divided out, plane by plane: two series end at different levels.
MOST_STEPS = 40
BINS = 32
LENGTHWISE_SCALE = 0.3  # A neck changes slowly along its length, so the search takes longer steps that way.
LEAST_AGREEMENT = 0.35  # Right registrations of simulated exams reach 0.5, and wrong ones stay under 0.3.
LENGTHWISE_NOISE_MM = 0.5  # Edges change too slowly along the neck to place a series more finely that way.
ENDS_AGREE_MM = 1.0  # If either half of the artery fits best further off than this, the series is turned or bent.
NO_OVERLAP = "it does not cover this artery"
ASTRAY = "its registration failed"


@dataclass(frozen=True)
class Pass:
    reach_mm: float
    blur_mm: float
    points: int
    first_step_mm: float
    last_step_mm: float


# The last pass keeps to the artery. Muscles taper slowly along the neck, so they mislead it lengthwise.
PASSES = (Pass(REACH_MM, 1.0, 3000, 1.0, 0.15), Pass(10.0, 0.5, 12_000, 0.4, 0.03))


@dataclass(frozen=True, eq=False)
class Block:
    """A box of one series, indexed towards the head, back and left, with its shading divided out."""

    values: Array
    grid: Grid

    @staticmethod
    def around(scan: Scan, points_mm: Array, margin_mm: float) -> "Block | None":
        """None if the scan has next to nothing there."""
        scan = scan.upright()
        indices, margin = scan.grid.to_index(points_mm), margin_mm / scan.grid.spacing_mm
        low = np.maximum(indices.min(axis=0) - margin, 0).astype(int)
        high = np.minimum(indices.max(axis=0) + margin + 1, scan.voxels.shape).astype(int)
        if (high - low < 4).any():
            return None
        grid = scan.grid.part(low, high - low)
        values = np.nan_to_num(scan.voxels[tuple(map(slice, low, high))].astype(np.float32))
        step = np.maximum(VOXEL_MM / grid.spacing_mm, 1)
        coarse = grid.part([0, 0, 0], (np.array(grid.shape) - 1) // step + 1, step)
        values = _blurred(values, np.where(step > 1, 0.6 * step, 0), coarse.shape, step)
        shading = _blurred(np.abs(values), SHADING_MM / coarse.spacing_mm, coarse.shape)
        return Block(np.arcsinh(values / (shading + 0.05 * shading.mean() + 1e-9)), coarse)

    def blurred(self, by_mm: float) -> Array:
        return _blurred(self.values, by_mm / self.grid.spacing_mm, self.grid.shape)

    def image(self, values: Array) -> Any:
        import SimpleITK as itk

        image = itk.GetImageFromArray(values)
        image.SetOrigin(self.grid.affine[:3, 3].tolist())
        image.SetSpacing(self.grid.spacing_mm[::-1].tolist())
        image.SetDirection(self.grid.axes[::-1].T.ravel().tolist())
        return image


class Target:
    """The outlined series around one side's sections."""

    def __init__(self, scan: Scan, side: Side, sections: Sequence[Section]) -> None:
        self.side, self.centres_mm = side, np.array([section.centre_mm for section in sections])
        self.block = Block.around(scan, self.centres_mm, REACH_MM)
        if self.block:
            points_mm = self.block.grid.to_mm(np.moveaxis(np.indices(self.block.grid.shape), 0, -1))
            self.distances_mm = _distances_mm(points_mm, self.centres_mm)
            self.images = [self.block.image(self.block.blurred(each.blur_mm)) for each in PASSES]

    def register(self, contrast: Contrast, scan: Scan) -> Registration:
        covered_mm = self.centres_mm[scan.grid.contains(self.centres_mm)]
        moving = Block.around(scan, covered_mm, REACH_MM + FURTHEST_MM / 2) if len(covered_mm) else None
        if not (self.block and moving):
            return Registration(self.side, contrast, np.eye(4), failure=NO_OVERLAP)
        try:
            matrix = self._best_matrix(moving, covered_mm.mean(axis=0))
        except RuntimeError:  # ITK's word for a blank image, or a search that left the image.
            return Registration(self.side, contrast, np.eye(4), failure=ASTRAY)
        matrix, agreement, ends_mm = self._by_edges(self.block, moving, matrix)
        moved_mm = np.linalg.norm(moved(matrix, covered_mm) - covered_mm, axis=1).max()
        if not (agreement >= LEAST_AGREEMENT and ends_mm <= ENDS_AGREE_MM and moved_mm <= FURTHEST_MM):
            return Registration(self.side, contrast, np.eye(4), agreement, ASTRAY)
        return Registration(self.side, contrast, matrix, agreement)

    def _by_edges(self, fixed: Block, moving: Block, matrix: Array) -> tuple[Array, float, float]:
        """`matrix`, shifted to where the edges agree best; their agreement; and how far off either half is then."""
        grid = Grid(fixed.grid.shape, matrix @ fixed.grid.affine)
        laid = Block(sample(moving.values, moving.grid, grid), fixed.grid)
        edges = Edges(fixed.blurred(VOXEL_MM), laid.blurred(VOXEL_MM), moving.grid.covers(grid))
        near = (self.distances_mm < REACH_MM) & edges.usable
        shift, agreement = edges.best_shift(near)
        counts = near.sum(axis=(1, 2))
        is_lower = (counts.cumsum() <= counts.sum() / 2)[:, None, None]
        ends = [edges.best_shift(near & half)[0] - shift for half in (is_lower, ~is_lower)]
        if abs(shift[0]) * fixed.grid.spacing_mm[0] < LENGTHWISE_NOISE_MM:
            shift[0] = 0
        step = np.eye(4)
        step[:3, 3] = fixed.grid.affine[:3, :3] @ shift
        return matrix @ step, agreement, float(np.linalg.norm(ends * fixed.grid.spacing_mm, axis=1).max())

    def _best_matrix(self, moving: Block, pivot_mm: Array) -> Array:
        import SimpleITK as itk

        itk.ProcessObject.SetGlobalWarningDisplay(False)
        transform = itk.Euler3DTransform(pivot_mm.tolist())
        reach_mm = np.hypot(self.centres_mm.std(axis=0).max(), REACH_MM / 2)
        for fixed, each in zip(self.images, PASSES, strict=True):
            near = self.distances_mm < each.reach_mm
            mask = itk.GetImageFromArray(near.astype(np.uint8))
            mask.CopyInformation(fixed)
            method = itk.ImageRegistrationMethod()
            method.SetNumberOfWorkUnits(1)  # More would sum in another order on every machine.
            method.SetMetricAsMattesMutualInformation(BINS)
            method.SetMetricFixedMask(mask)
            method.SetMetricSamplingStrategy(method.RANDOM)
            method.SetMetricSamplingPercentage(min(1, each.points / near.sum()), seed=1)
            method.MetricUseFixedImageGradientFilterOff()
            method.MetricUseMovingImageGradientFilterOff()
            method.SetInterpolator(itk.sitkLinear)
            method.SetOptimizerAsRegularStepGradientDescent(
                each.first_step_mm, each.last_step_mm, MOST_STEPS, 0.6, 1e-9
            )
            method.SetOptimizerScales([reach_mm**2] * 3 + [1.0, 1.0, LENGTHWISE_SCALE])
            method.SetInitialTransform(transform, inPlace=True)
            method.Execute(fixed, moving.image(moving.blurred(each.blur_mm)))
        matrix = np.eye(4)
        matrix[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
        matrix[:3, 3] = transform.TransformPoint((0, 0, 0))
        return matrix


def moved(matrix: Array, points_mm: Array) -> Array:
    return points_mm @ matrix[:3, :3].T + matrix[:3, 3]


def _blurred(values: Array, widths: Array, shape: Sequence[int], steps: Sequence[float] | Array = (1, 1, 1)) -> Array:
    """By bells whose `widths` and `steps` are in voxels. As three matrices, that is quicker than a filter."""
    matrices = []
    for old, new, width, step in zip(values.shape, shape, widths, steps, strict=True):
        distances = (np.arange(new)[:, None] * step - np.arange(old)) / max(width, 0.01)
        weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
        matrices.append(weights / weights.sum(axis=1, keepdims=True))
    return along_axes(values, matrices)


def _distances_mm(points_mm: Array, centres_mm: Array) -> Array:
    """Of a grid's points [plane, row, column, 3]. Every fourth row and column is asked, which is quicker."""
    some = KDTree(centres_mm).query(points_mm[:, ::4, ::4], distance_upper_bound=REACH_MM)[0]
    return some.repeat(4, axis=1).repeat(4, axis=2)[:, : points_mm.shape[1], : points_mm.shape[2]]
