"""Carotids with the sizes that patients have, and with the variants in which a tracker loses them."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.simulation.carotid import Carotid, draw_external, draw_kinks, through
from polarwall.simulation.random_source import RandomSource, bump
from polarwall.simulation.tube import LEVELS_MM, Tube
from polarwall.simulation.wall_shape import Plaque, draw_plaques, draw_radii

VARIANT_CHANCE = 0.14
COURSE_KNOTS_MM = [-110.0, -50.0, 0.0, 40.0, 85.0]


@dataclass(frozen=True)
class Variants:
    """The hard anatomies of one side. They are drawn independently."""

    dwarfed: bool  # A small internal carotid beside a black jugular of over twice its width.
    pressed: bool  # The distal internal carotid, with almost no wall, lies against a black vein.
    level_fork: bool  # The branches part almost level, so one lumen is a long keyhole, with a large plaque.
    retropharyngeal: bool  # The external carotid leaves sideways from an internal that runs behind the pharynx.
    crescent: bool  # The jugular wraps round the artery.

    @staticmethod
    def draw(u: RandomSource) -> "Variants":
        return Variants(*(u.coin(VARIANT_CHANCE) for _ in range(5)))


@dataclass(frozen=True, eq=False)
class Build:
    """What both sides of a neck share. The origin is the middle of the vertebral body."""

    lateral_mm: Array  # The course of the carotid sheath, at COURSE_KNOTS_MM.
    back_mm: Array
    common_radius_mm: float
    wall_mm: float
    tortuous: bool

    @staticmethod
    def draw(u: RandomSource) -> "Build":
        lateral, back = u(22, 36), u(-20, -5)
        return Build(
            lateral_mm=np.array([u(13, 24), lateral - u(0, 6), lateral, lateral + u(-4, 3), u(22, 30)]),
            back_mm=np.array([u(-30, -16), back - u(0, 6), back, back + u(0, 7), u(-12, 0)]),
            common_radius_mm=u(2.5, 4.0),
            wall_mm=u(0.68, 1.45),
            tortuous=u.coin(0.3),
        )


def draw_carotid(
    u: RandomSource, side: Side, build: Build, variants: Variants, diseased: bool, occluded: bool
) -> Carotid:
    divider = u(-8, 8)
    height = LEVELS_MM - divider
    outward = np.array([1 if side == Side.LEFT else -1, 1])
    common = build.common_radius_mm * u(0.92, 1.08)
    distal = u(1.7, 2.2) if variants.dwarfed else common * u(0.58, 0.8)
    bulb = common * (u(0.65, 0.85) if variants.dwarfed else u(0.8, 1.2))
    radius = through(height, [-12, 0, u(3, 9), u(12, 26)], [common, bulb, bulb, distal], 3)
    if occluded:  # An artery shrinks beyond an old occlusion.
        radius *= through(height, [8, 25], [1, u(0.55, 1.15)], 3)

    plaques = draw_plaques(u, divider, u.count(1, 2) if diseased and u.coin(0.85) else 0)
    if variants.level_fork and u.coin(0.7):
        plaques = [Plaque(divider + u(-3, 4), u(4, 8), u(3.5, 6), u(0, 0.7), u(0, 2 * np.pi)), *plaques[1:]]
    wall = build.wall_mm * through(height, [5, 25], [u(0.9, 1.15), u(0.55, 0.95)], 3)
    shift, lumen, outer = draw_radii(u, radius, wall, plaques)

    branch_mm, top = common * u(0.5, 0.78), divider + u(45, 80)
    bulb_mm = float(outer[(height >= 0) & (height < 8)].mean()) - build.wall_mm
    apart, start = _draw_parting(u, height, bulb_mm + branch_mm, variants)
    course = _draw_course(u, height, build, variants.retropharyngeal)
    trunk = (course - (0.5 if variants.level_fork else u(0.2, 0.55)) * apart) * outward + shift
    drift = through(height, [20, 70], [0, u(4, 16)], 6)[:, None] * [1, u(-0.3, 0.8)]
    external = draw_external(u, trunk + (apart + drift) * outward, branch_mm, divider, divider + start, top)
    main = Tube(trunk + (draw_kinks(u, height) if build.tortuous else 0), lumen, outer)
    span = (-u(85, 120), u(65, 95))
    return Carotid(side, main, external, divider, span, top, divider + u(-1, 11) if occluded else np.inf)


def _draw_course(u: RandomSource, height: Array, build: Build, retropharyngeal: bool) -> Array:
    """[level, 2], on the left side."""
    x, y = (
        through(height, COURSE_KNOTS_MM, values + u(-3, 3), 10) + u(0, 2.5) * u.wander(height, 14)
        for values in (build.lateral_mm, build.back_mm)
    )
    if retropharyngeal:
        pull = bump(height, u(0, 25), u(14, 24))
        x, y = x + pull * (u(12, 18) - x), y + pull * (u(-19, -14) - y)
    return np.stack([x, y], axis=1)


def _draw_parting(u: RandomSource, height: Array, radii_mm: float, variants: Variants) -> tuple[Array, float]:
    """[level, 2] from the internal to the external artery on the left side, and the height at which they part."""
    if variants.level_fork:
        start, at_divider = -u(5, 8), min(radii_mm * u(1.2, 1.6), 12)
        widest, rise = at_divider + u(2, 7), u(3, 7)
    else:
        start, at_divider = -u(8, 16), radii_mm * u(0.8, 1.1)
        widest = radii_mm + 1.4 + 9 * u(0, 1) ** 1.7
        rise = max(u(6, 22), 1.3 * (widest - at_divider))
    distance = through(height, [start, 0, rise, 70], [0, at_divider, widest, max(widest, u(8, 16))], 1.5)
    # From lateral, through anterior. The external carotid is usually anterior or anteromedial.
    sideways = variants.retropharyngeal or u.coin(0.06)
    angle = u(-0.2, 0.9) if sideways else (u(0.8, 2.8) + u(1.1, 2.5)) / 2
    turn = through(height, [0, 60], [angle, u(0.5, 1.6)], 5)
    return distance[:, None] * np.stack([np.cos(turn), -np.sin(turn)], axis=1), start
