"""What crowds a carotid and can be taken for it: the jugular vein, branches, small veins and nodes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.networks.shapes import Kind
from polarwall.simulation import tube
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.layout import Sculptor, between
from polarwall.simulation.organ import LEVELS_MM, Organ
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.tissue import Contrast


def draw_neighbours(u: RandomSource, contrast: Contrast, carotid: Carotid) -> Iterator[Organ]:
    make, sign = Sculptor(u, contrast), 1 if carotid.side == Side.LEFT else -1
    x, y, _ = carotid.main.centre_at(LEVELS_MM).T
    if u.coin(0.7):
        sheath = (x + sign * u(0, 8), y + u(-3, 5)), (u(5, 12), u(6, 16))
        fat = make.organ(*sheath, contrast.fat, carotid.span_mm, turn=u(0, 3), rough=2)
        yield replace(fat, opacity=u(0.4, 1))
    for _ in range(u.count(0, 8)):
        level, radius = u(-70, 60), u(1.5, 5)
        node = (x + sign * u(-6, 22), y + u(-18, 22)), (radius, radius * u(1, 1.8))
        yield make.organ(*node, u(0.5, 2.2), (level, level + u(8, 22)), turn=u(0, 3), rim=contrast.fat, rough=0.4)
    for _ in range(u.count(4, 20)):
        yield small_vessel(make, x + sign * u(-12, 28), y + u(-28, 22))
    for _ in range(u.count(0, 4)):
        yield _branch(make, carotid)
    if u.coin(0.7):  # The external jugular vein.
        course = sign * u(45, 62), y + between([-100, 60], [u(10, 35), u(-10, 10)])
        yield make.vessel(course, u(1.2, 3.5), contrast.vein, (-120, u(20, 60)))
    if u.coin(0.92):
        yield _jugular(make, carotid, sign)


def small_vessel(make: Sculptor, x: Array, y: Array) -> Organ:
    u, level, half_length = make.u, make.u(-90, 70), make.u(8, 45)
    run = (LEVELS_MM - level).clip(-half_length, half_length) * u(0, 1) ** 2
    signal = make.contrast.blood if u.coin(0.65) else u(0.5, 2.5)
    radius = u(0.5, 1.9) + u.sometimes(0.12, 0, 1.5)
    course = x + u(-0.8, 0.8) * run, y + u(-0.8, 0.8) * run
    return make.vessel(course, radius, signal, (level - half_length, level + half_length))


def _branch(make: Sculptor, carotid: Carotid) -> Organ:
    """Only the external artery has branches in the neck."""
    u, heading = make.u, make.u(-3.5, 0.4)
    level, length = carotid.divider_mm + u(3, 35), u(10, 30)
    x, y, _ = carotid.external.centre_at(np.array(level))
    run = (LEVELS_MM - level).clip(0, length) * u(0.5, 1.2) + 1.5
    course = x + run * np.cos(heading), y + run * np.sin(heading)
    return make.vessel(course, u(0.8, 1.7), make.contrast.blood, (level - 3, level + length))


def _jugular(make: Sculptor, carotid: Carotid, sign: int) -> Organ:
    """In front of the artery low in the neck and behind it high up; often pressed flat against it."""
    u = make.u
    x, y, _ = carotid.main.centre_at(LEVELS_MM).T
    angle = u(-0.5, 0.9) + between([-100, 0, 70], [-u(0, 0.8), 0, u(0, 1)]) + u.sometimes(0.1, -1.5, 1.5)
    reach = np.interp(LEVELS_MM, tube.LEVELS_MM, carotid.main.outer_mm.mean(axis=1))
    size = u(1.8, 7) * (1 + 0.25 * u.wander(LEVELS_MM, 18))
    away = reach + size + u(-0.8, 2.5) + u.sometimes(0.2, 0, 6)
    centre = x + sign * away * np.cos(angle), y + away * np.sin(angle)
    signal = make.contrast.vein * (1 + u(0, 0.5) * u.wander(LEVELS_MM, 12))
    span, turn = (carotid.span_mm[0] - 20, carotid.span_mm[1] + 5), sign * (angle + u(-0.5, 0.5))
    vein = make.organ(centre, (size, size * u(1, 2.3)), signal, span, turn=turn, rough=0.5, sway=0.5)
    vein = replace(vein, rim_mm=u(0, 0.8), rim_signal=u(0.3, 1), mottle=u.sometimes(0.6, 0, 0.25))
    return replace(vein, edge_mm=0.13, kind=Kind.VEIN)
