"""How a carotid looks: the fat around it, what its plaque is made of, and blood that is not quite black."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.geometry import Array, Grid
from polarwall.simulation.canvas import SHARPEST_EDGE_MM, Canvas, inside
from polarwall.simulation.carotid import FADE_MM, Carotid
from polarwall.simulation.random_source import Field, RandomSource, bump
from polarwall.simulation.tissue import Contrast
from polarwall.simulation.tube import LEVELS_MM

HALO_REACH_MM = 3.5
HEALTHY_WALL_MM = 2.0
DISTAL_MM = 17.0  # Above the flow divider.


@dataclass(frozen=True)
class Patches:
    """Where a field exceeds a threshold, tissue takes another signal."""

    field: Field
    threshold: float
    signal: float

    def depth(self, grid: Grid) -> Array:
        return self.field.on(grid) - self.threshold


@dataclass(frozen=True)
class WallSignal:
    """Each optional effect is None where this artery lacks it."""

    blood: float
    grain: Field
    grain_strength: float
    outer_edge_mm: float
    lumen_edge_mm: float
    cap_mm: float  # Between the lumen and the plaque's core.
    adventitia_mm: float  # Between the core and the outer boundary.
    halo_mm: float
    stream_gap_mm: float  # Between the wall and slow blood in mid-stream.
    eddy_mm: float  # How far slow blood that mimics plaque reaches in from the wall of the bulb.
    halo: Patches | None
    faint: Patches | None  # Long stretches where a healthy wall is no brighter than muscle.
    fading: Patches | None
    core: Patches | None  # Lipid or haemorrhage.
    calcium: Patches | None
    dark_band: Patches | None
    stream: Patches | None
    eddy: Patches | None
    thrombus: float | None = None  # The signal of an occluded lumen. Otherwise it is like plaque.
    distal: float = 1.0  # The signal to which the internal carotid's wall fades, well above the bulb.

    def paint(self, canvas: Canvas, carotid: Carotid) -> None:
        part = surroundings(canvas, carotid)
        if part is None:
            return
        z = part.points_mm[2]
        lumen, outer, lead = carotid.depths_mm(part.points_mm)
        low, high = carotid.span_mm
        present = (np.minimum(z - low, high - z) / FADE_MM).clip(0, 1)
        if self.halo:
            patchy = inside(self.halo.depth(part.grid), 0.5)
            part.paint(outer + self.halo_mm * (1 + 0.2 * part.ripple), self.halo.signal, present * patchy)
        wall = self._wall(part, lumen, outer)
        if self.distal != 1:
            wall *= 1 + (self.distal - 1) * inside(z - carotid.divider_mm - DISTAL_MM, 3.0)
        part.paint(outer, wall, present, self.outer_edge_mm)
        if self.thrombus is not None and z.max() > carotid.occluded_above_mm:
            clot = self.thrombus * np.exp(0.5 * self.grain_strength * part.ripple)
            part.paint(carotid.thrombus_depth_mm(part.points_mm), clot, present, self.lumen_edge_mm)
        bulb = bump(z, carotid.divider_mm + 2, 6) * inside(lead, 0.7)
        part.paint(lumen, self._blood(part.grid, lumen, bulb), present, self.lumen_edge_mm)

    def _wall(self, part: Canvas, lumen: Array, outer: Array) -> Array:
        grid = part.grid
        wall = replace(part, image=np.exp(self.grain_strength * self.grain.on(grid)))
        if self.faint:
            healthy = inside(HEALTHY_WALL_MM - (outer - lumen), 0.3)
            wall.paint(self.faint.depth(grid), self.faint.signal, 0.9 * healthy, edge_mm=0.5)
        if self.fading:
            wall.paint(self.fading.depth(grid), self.fading.signal * wall.image, edge_mm=0.5)
        core = np.minimum(outer - self.adventitia_mm, -lumen - self.cap_mm)
        if self.core:
            wall.paint(np.minimum(core, self.core.depth(grid)), self.core.signal)
        if self.calcium:
            wall.paint(np.minimum(core, 0.6 * self.calcium.depth(grid)), self.calcium.signal, edge_mm=0.1)
        if self.dark_band:
            band = np.minimum(0.3 - np.abs(core - 0.35), self.dark_band.depth(grid))
            wall.paint(band, self.dark_band.signal, edge_mm=0.1)
        return wall.image

    def _blood(self, grid: Grid, lumen: Array, bulb: Array) -> Array:
        blood = np.full_like(lumen, self.blood)
        if self.stream:
            slow = inside(self.stream.depth(grid), 0.33) * inside(lumen - self.stream_gap_mm, 0.15)
            blood += self.stream.signal * slow
        if self.eddy:
            slow = inside(self.eddy.depth(grid), 0.3) * inside(self.eddy_mm - lumen, 0.5)
            blood += self.eddy.signal * slow * bulb
        return blood


def surroundings(canvas: Canvas, carotid: Carotid) -> Canvas | None:
    """The part of the canvas that either tube may touch."""
    z = canvas.levels_mm(*carotid.main.centre_at(np.array(canvas.points_mm[2].mean()))[:2])
    if z[-1] < carotid.span_mm[0] - 5 or z[0] > carotid.span_mm[1] + 5:
        return None
    tubes = (carotid.main, carotid.external)
    centres = np.concatenate([tube.centre_at(LEVELS_MM) for tube in tubes])
    radii = np.concatenate([tube.outer_mm for tube in tubes])
    near = (z[0] - 6 <= centres[:, 2]) & (z[-1] + 6 >= centres[:, 2]) & (radii[:, 0] > -2)
    return canvas.near(centres[near], float(radii[near].max()) + HALO_REACH_MM) if near.any() else None


def draw_wall_signal(u: RandomSource, contrast: Contrast) -> WallSignal:
    def patches(probability: float, field: Field, threshold: float, signal: float) -> Patches | None:
        return Patches(field, threshold, signal) if u.coin(probability) else None

    heavy_calcium = u.coin(0.25)
    return WallSignal(
        blood=contrast.blood,
        grain=u.field(u.log(0.8, 2)),
        grain_strength=u(0, 0.15) + u.sometimes(0.15, 0, 0.15),
        outer_edge_mm=u(SHARPEST_EDGE_MM, 0.25),
        lumen_edge_mm=u(SHARPEST_EDGE_MM, 0.2),
        cap_mm=u(0.1, 0.9),
        adventitia_mm=u(0.3, 0.9),
        halo_mm=u(0.3, 2.5),
        stream_gap_mm=u(0, 0.8),
        eddy_mm=u.log(0.8, 8),
        halo=patches(0.65, u.field(2.0), u(-1, 0.5), contrast.fat if u.coin(0.4) else u(0.1, 0.8)),
        faint=patches(0.2, u.field(10), u(-1.5, 0.7), contrast.muscle),
        fading=patches(0.4, u.field(2.5), 0, u(0.5, 1)),
        core=patches(0.55, u.field(1.8), u(-1, 0.3), u(0.5, 1.8) + u.sometimes(0.15, 0, 1.2)),
        calcium=patches(0.5, u.field(1.6 if heavy_calcium else 0.7, 3), u(0.3, 1.5) - 0.5 * heavy_calcium, u(0, 0.4)),
        dark_band=patches(0.3, u.field(2.0), 0, u(0.1, 0.6)),
        stream=patches(0.35, u.field(1.5), u(0, 1.2), u(0.1, 0.7)),
        eddy=patches(0.2, u.field(4.0), u(-1, 0.8), u(0.15, 0.8)),
    )
