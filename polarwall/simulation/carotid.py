"""The shape of one side's carotid: a common artery that runs on as the internal, and the external that leaves it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.simulation.random_source import RandomSource, bump
from polarwall.simulation.tube import ANGLES, LEVELS_MM, STEP_MM, Tube
from polarwall.simulation.wall_shape import Plaque, draw_plaques, draw_radii

FADE_MM = 8.0  # Over this length an artery passes into the chest or the skull.
FILLET_MM = 0.8  # Rounds the crease where two tubes meet.


@dataclass(frozen=True, eq=False)
class Carotid:
    side: Side
    main: Tube
    external: Tube
    divider_mm: float  # The z above which a wall parts the two tubes even where they overlap.
    span_mm: tuple[float, float]  # The z at which the main artery has faded out, below and above.
    external_top_mm: float
    occluded_above_mm: float = np.inf

    def depths_mm(self, points_mm: Array) -> tuple[Array, Array, Array]:
        """At `points_mm` [3, ...]: depth in the lumen and the outer boundary, and how much nearer the main lumen is."""
        z = points_mm[2]
        lumen, outer = self.main.depths_mm(points_mm)
        lead = np.full_like(lumen, 10)
        if z.max() > self.divider_mm - 30:
            other_lumen, other_outer = self.external.depths_mm(points_mm)
            lead = (lumen - other_lumen) / 2
            half_septum = np.minimum(0.6 * (z - self.divider_mm), 0.5)
            if np.isfinite(self.occluded_above_mm):
                lumen = np.minimum(lumen, self.occluded_above_mm - z)
            lumen = np.minimum(_union(lumen, other_lumen), np.abs(lead) - half_septum)
            outer = _union(outer, other_outer)
        return lumen, outer, lead

    def thrombus_depth_mm(self, points_mm: Array) -> Array:
        """The depth in what was the internal carotid's lumen before it closed."""
        return np.minimum(self.main.depths_mm(points_mm)[0], points_mm[2] - self.occluded_above_mm)

    @cached_property
    def apex_mm(self) -> float:
        """The z of the tip of the flow divider: the highest level at which blood joins the two centrelines."""
        z = self.divider_mm + np.arange(-20, 1, 0.1)
        main, external = self.main.centre_at(z), self.external.centre_at(z)
        between = main + np.linspace(0, 1, 48)[:, None, None] * (external - main)
        joined = self.depths_mm(np.moveaxis(between, -1, 0).astype(np.float32))[0].min(axis=0) > 0
        return min(float(z[joined].max(initial=z[0])), self.divider_mm)


def _union(a: Array, b: Array) -> Array:
    overlap = np.maximum(FILLET_MM - np.abs(a - b), 0)
    return np.maximum(a, b) + overlap * overlap / (4 * FILLET_MM)


def draw_carotids(u: RandomSource, diseased: bool) -> tuple[Carotid, Carotid]:
    """Right and left. The origin is the middle of the vertebral body at about the level of the bifurcations."""
    lateral = np.array([u(13, 30), u(18, 35), u(17, 40), u(19, 34), u(20, 32)])
    level = u(-26, 5)
    back = np.array([u(-32, -12), level + u(-8, 4), level, level + u(-3, 9), u(-18, 3)])
    calibre, tortuous = u(0, 1), u.coin(0.35)
    right, left = (_draw_side(u, side, lateral, back, calibre, diseased, tortuous) for side in Side)
    return right, left


def _draw_side(
    u: RandomSource, side: Side, lateral: Array, back: Array, calibre: float, diseased: bool, tortuous: bool
) -> Carotid:
    divider = u(-8, 8)
    height = LEVELS_MM - divider
    outward = np.array([1 if side == Side.LEFT else -1, 1])
    course = _draw_course(u, height, lateral, back) * outward
    common = 2.3 + 1.6 * calibre + u(0, 0.7)
    radius = through(height, [-12, 0, u(3, 9), u(14, 28)], [common, *[common * u(0.8, 1.1)] * 2, u(1.6, 3)], 3)
    plaques = draw_plaques(u, divider, u.count(1, 3) if diseased and u.coin(0.9) else 0)
    wall_mm = u(0.7, 1.6)
    shift, lumen, outer = draw_radii(u, radius, wall_mm * through(height, [5, 30], [1, u(0.8, 1)], 3), plaques)

    branch_mm, top = u(1.4, 3), divider + u(40, 80)
    bulb_mm = float(outer[(height >= 0) & (height < 8)].mean()) - wall_mm
    apart, start = _draw_parting(u, height, bulb_mm + branch_mm)
    trunk = course + shift - u(0.2, 0.55) * apart * outward
    kinks = draw_kinks(u, height) if tortuous else 0
    drift = through(height, [20, 70], [0, u(0, 16)], 6)[:, None] * [1, u(-0.3, 0.8)]
    external = draw_external(u, trunk + (apart + drift) * outward, branch_mm, divider, divider + start, top)
    span = (-u(80, 120), u(60, 95))
    occluded = divider + u(3, 12) if diseased and u.coin(0.025) else np.inf
    return Carotid(side, Tube(trunk + kinks, lumen, outer), external, divider, span, top, occluded)


def through(height: Array, knots: list[float], values: list[float] | Array, smooth_mm: float) -> Array:
    return gaussian_filter1d(np.interp(height, knots, values), smooth_mm / STEP_MM, mode="nearest")


def _draw_course(u: RandomSource, height: Array, lateral: Array, back: Array) -> Array:
    """[level, 2]: the path on the left side, before the artery branches or kinks."""
    knots = [-110.0, -50.0, 0.0, 40.0, 85.0]
    x, y = (
        through(height, knots, values + u(-4, 4), 10) + u(0, 3) * u.wander(height, 16) for values in (lateral, back)
    )
    if u.coin(0.05):  # Behind the pharynx.
        pull = bump(height, u(5, 35), u(14, 22))
        x, y = x + pull * (u(9, 14) - x), y + pull * (u(-19, -14) - y)
    return np.stack([x, y], axis=1)


def _draw_parting(u: RandomSource, height: Array, radii_mm: float) -> tuple[Array, float]:
    """[level, 2] from the internal to the external artery on the left side, and the height at which they part."""
    start, at_divider = -u(9, 18), radii_mm * u(0.75, 1.05)
    widest = radii_mm + 1.2 + 11 * u(0, 1) ** 1.7
    rise = max(u(8, 25), 1.6 * (widest - at_divider))
    distance = through(height, [start, 0, rise, 70], [0, at_divider, widest, max(widest, u(8, 16))], 2)
    angle = u(-0.2, 0.9) if u.coin(0.06) else (u(0.7, 2.7) + u(0.9, 2.4)) / 2  # From lateral, through anterior.
    turn = through(height, [0, 60], [angle, u(0.6, 1.7)], 5)
    return distance[:, None] * np.stack([np.cos(turn), -np.sin(turn)], axis=1), start


def draw_kinks(u: RandomSource, height: Array) -> Array:
    """[level, 2]: an S-bend of the internal artery as steep as 55°, and a gentler one of the common."""
    offsets = np.zeros((len(height), 2))
    for middle, steepest in ((u(28, 55), u(0.4, 1.4)), (-u(30, 70), u(0, 0.7))):
        bend_mm, heading = u(5.5, 11), u(0, 2 * np.pi)
        wave = np.exp(1j * ((height - middle) / bend_mm + u(0, 2 * np.pi))) * bump(height, middle, 1.5 * bend_mm)
        swing = steepest * min(bend_mm, 7) * (wave.real + 1j * u(-0.7, 0.7) * wave.imag) * np.exp(1j * heading)
        offsets += np.stack([swing.real, swing.imag], axis=1)
    return offsets * (1 - bump(height, 0, 9))[:, None]


def draw_external(u: RandomSource, centres: Array, radius_mm: float, divider: float, start: float, top: float) -> Tube:
    radius = through(LEVELS_MM, [divider + 5, top], [radius_mm, u(1.1, min(radius_mm, 2))], 4)
    plaques = [Plaque(divider + u(2, 12), u(3, 7), u(0, 2), 0.3, u(0, 2 * np.pi))] if u.coin(0.2) else []
    _, lumen, outer = draw_radii(u, radius, np.full_like(radius, u(0.6, 1.3)), plaques)
    missing = np.interp(LEVELS_MM, [start - 6, start, start / 2 + divider / 2, top, top + FADE_MM], [9, 2, 0, 0, 9])
    sway = u(0, 3) * np.stack([u.wander(LEVELS_MM, 7), u.wander(LEVELS_MM, 7)], axis=1)
    sway *= through(LEVELS_MM, [divider + 10, divider + 30], [0, 1], 3)[:, None]
    taper = np.broadcast_to(missing[:, None], (len(LEVELS_MM), len(ANGLES)))
    return Tube(centres + sway, lumen - taper, outer - taper)
