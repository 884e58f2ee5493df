"""One random neck, which can paint any block of itself."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from polarwall.core.geometry import Array, Grid
from polarwall.simulation.canvas import Canvas, inside, voxel_centres_mm
from polarwall.simulation.carotid import Carotid, draw_carotids
from polarwall.simulation.layout import draw_body, draw_landmarks
from polarwall.simulation.neighbours import draw_neighbours
from polarwall.simulation.organ import Organ
from polarwall.simulation.random_source import Field, RandomSource
from polarwall.simulation.rarities import coiled, nearly_occluded
from polarwall.simulation.tissue import Contrast, draw_clutter, draw_contrast, draw_filling
from polarwall.simulation.vessel import Vessel
from polarwall.simulation.wall_signal import WallSignal, draw_wall_signal

POINTS_AT_ONCE = 300_000  # Few enough to stay in the processor's cache.


class Layer(Protocol):
    def paint(self, canvas: Canvas) -> None: ...


@dataclass(frozen=True)
class SagittalBand:
    """A protocol for one side blacks out all that is medial of `x_mm`."""

    x_mm: float
    outward: int  # 1 if the left side is imaged, and −1 if the right.
    edge_mm: float
    suppression: float


@dataclass(frozen=True, eq=False)
class Coil:
    """The receiver's uneven sensitivity, about 1 at the bifurcations, and a saturation band across the throat."""

    lateral: float  # Surface coils are bright at the sides and dark in the middle.
    backward_per_mm: float
    lengthwise: float
    blotches: tuple[tuple[Field, float], ...]
    band_y_mm: float | None
    band_edge_mm: float
    log_level: float = 0.0
    sagittal_band: SagittalBand | None = None

    def gain(self, grid: Grid, points_mm: Array) -> Array:
        x, y, z = points_mm
        log_gain = self.lateral * np.minimum(x * x, 72.0**2) / 60**2 + self.backward_per_mm * y
        log_gain -= self.log_level + self.lengthwise * z * z / 100**2
        for field, strength in self.blotches:
            log_gain += strength * field.on(grid)
        gain = np.exp(log_gain)
        if self.band_y_mm is not None:
            gain *= 1 - 0.95 * inside(self.band_y_mm - y, self.band_edge_mm)
        if band := self.sagittal_band:
            gain *= 1 - band.suppression * inside(band.outward * (band.x_mm - x), band.edge_mm)
        return gain


@dataclass(frozen=True, eq=False)
class Neck:
    contrast: Contrast
    body: Organ
    ground: float  # The signal beneath all layers: muscle, or in a stout neck fat.
    layers: tuple[Layer, ...]
    carotids: tuple[Carotid, ...]
    walls: tuple[WallSignal, ...]
    coil: Coil
    ripple: Field
    warps: tuple[Field, Field]
    warp_mm: float
    branches: tuple[Vessel, ...] = ()  # Of the external carotids. They open through its wall, so they come last.
    first_neighbour: int = 0  # The layers from this one on are what crowds the carotids.

    def canvas(self, grid: Grid, image: Array) -> Canvas:
        points = voxel_centres_mm(grid)
        warped = points[:2] + self.warp_mm * np.stack([warp.on(grid) for warp in self.warps])
        return Canvas(grid, image, points, warped, self.ripple.on(grid))

    def signal(self, grid: Grid) -> Array:
        """What a scanner with no blur and no noise would see. The grid's first axis runs roughly along the neck."""
        image = np.zeros(grid.shape, np.float32)
        step = max(1, POINTS_AT_ONCE // image[0].size)
        for first in range(0, len(image), step):
            planes = image[first : first + step]
            self._paint(grid.part([first, 0, 0], planes.shape), planes)
        return image

    def _paint(self, grid: Grid, image: Array) -> None:
        found = self.body.locate(self.canvas(grid, image))
        if found is None:
            return
        canvas, levels = found
        canvas.image[:] = self.ground
        for layer in self.layers:
            layer.paint(canvas)
        depth = self.body.depth_mm(canvas, levels)
        if depth.min() < self.body.rim_mm + 2:
            canvas.paint(self.body.rim_mm - depth, self.body.rim_signal, edge_mm=0.25)
            canvas.paint(-depth, 0.0, edge_mm=0.25)
        for carotid, wall in zip(self.carotids, self.walls, strict=True):
            wall.paint(canvas, carotid)
        for branch in self.branches:
            branch.paint(canvas)
        canvas.image[:] *= self.coil.gain(canvas.grid, canvas.points_mm)


def draw_neck(
    u: RandomSource,
    *,
    diseased: float = 0.7,
    bright_fat: float = 0.3,
    bright_blood: float = 0.0,
    absent: float = 0.0,
    loop: float = 0.0,
) -> Neck:
    """Each option is a probability. `absent` is that of a side with all its other organs but no carotid."""
    contrast = draw_contrast(u, u.coin(bright_blood), u.coin(bright_fat))
    ill = u.coin(diseased)
    carotids = draw_carotids(u, ill)
    neighbours = [organ for carotid in carotids for organ in draw_neighbours(u, contrast, carotid)]
    layers = (*draw_filling(u, contrast), *draw_landmarks(u, contrast, carotids), *draw_clutter(u), *neighbours)
    present = tuple(with_rarities(u.aside(), carotid, ill, loop) for carotid in carotids if not u.coin(absent))
    return Neck(
        contrast=contrast,
        body=draw_body(u, contrast, carotids),
        ground=contrast.fat if u.coin(0.15) else contrast.muscle,
        layers=layers,
        carotids=present,
        walls=tuple(draw_wall_signal(u, contrast) for _ in present),
        coil=draw_coil(u, carotids),
        ripple=u.field(2.0, 2, 4),
        warps=(u.field(12), u.field(12)),
        warp_mm=u(0, 1.5),
    )


def with_rarities(u: RandomSource, carotid: Carotid, diseased: bool, loop: float) -> Carotid:
    if u.coin(0.04) and diseased:
        carotid = nearly_occluded(u, carotid)
    return coiled(u, carotid) if u.coin(loop) else carotid


def draw_coil(u: RandomSource, carotids: tuple[Carotid, ...]) -> Coil:
    bifurcations = np.stack([carotid.main.centre_at(np.array(0.0)) for carotid in carotids])
    foremost = min(float(carotid.main.centre_at(np.arange(-80.0, 60))[:, 1].min()) for carotid in carotids)
    coil = Coil(
        lateral=u.sometimes(0.45, 0, 1.8),
        backward_per_mm=u(-0.012, 0.014),
        lengthwise=u.sometimes(0.6, 0, 0.8),
        blotches=((u.field(25), u(0, 0.25)), (u.field(8), 0.25 * u(0, 1) ** 2)),
        band_y_mm=foremost - u(3, 25) if u.coin(0.2) else None,
        band_edge_mm=u(0.5, 5),
    )
    spots = [Grid.around(point, np.eye(3), 1, (1, 1, 1)) for point in bifurcations]
    return replace(coil, log_level=float(np.log([coil.gain(spot, voxel_centres_mm(spot)) for spot in spots]).mean()))
