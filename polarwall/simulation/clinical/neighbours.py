"""What crowds a patient's carotid: the jugular vein and its tributaries, nodes, and the external carotid's branches."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from polarwall.core.artery import Side
from polarwall.core.geometry import Array
from polarwall.networks.shapes import Kind
from polarwall.simulation import tube
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.clinical.carotid import Variants
from polarwall.simulation.layout import Sculptor, between
from polarwall.simulation.neighbours import small_vessel
from polarwall.simulation.organ import LEVELS_MM, Organ
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.vessel import Vessel

# On the left: the range of heights above the flow divider, the range of radii, and the steps of the course in mm.
BRANCHES = {
    "superior thyroid": ((-3, 6), (0.7, 1.3), [(-3, -5, 1), (-2, -3, -6), (-2, -1, -12), (0, 1, -14)]),
    "ascending pharyngeal": ((5, 16), (0.5, 0.9), [(-4, 2, 4), (-2, 1, 12), (0, 0, 25)]),
    "lingual": ((7, 18), (0.9, 1.6), [(-2, -5, 4), (-3, -6, 0), (-3, -7, -2), (-3, -12, 3)]),
    "facial": ((13, 28), (1.1, 1.9), [(-1, -5, 5), (-1, -4, 9), (4, -6, 3), (6, -6, -6), (5, -8, -3)]),
    "occipital": ((10, 28), (0.8, 1.5), [(5, 1, 4), (4, 5, 7), (2, 9, 9), (3, 12, 10)]),
}


def draw_neighbours(make: Sculptor, carotid: Carotid, variants: Variants) -> Iterator[Organ | Vessel]:
    u, contrast, sign = make.u, make.contrast, _outward(carotid)
    x, y, _ = carotid.main.centre_at(LEVELS_MM).T
    if u.coin(0.6):  # The fat between the adventitia and its neighbours.
        reach = _reach_mm(carotid) + u(0, 1.5)
        fat = make.organ((x, y), (reach, reach * u(1, 1.3)), contrast.fat, carotid.span_mm, turn=u(0, 3), rough=1.5)
        yield replace(fat, opacity=u(0.3, 1))
    for _ in range(u.count(2, 9)):
        yield _node(make, x + sign * u(-2, 20), y + u(-16, 24), u(-60, 55))
    for _ in range(u.count(0, 3)):
        yield _touching_node(make, carotid)
    for _ in range(u.count(4, 12)):
        vessel = small_vessel(make, x + sign * u(-10, 22), y + u(-22, 20))
        yield replace(vessel, rim_mm=0.6 * vessel.rim_mm)
    if u.coin(0.8):
        course = x + sign * u(24, 34), y + between([-100, 60], [u(15, 35), u(-10, 10)])
        outside = make.vessel((sign * np.abs(course[0]), course[1]), u(1.2, 3), contrast.vein, (-120, u(20, 60)))
        yield replace(outside, kind=Kind.VEIN)  # The external jugular.
    jugular = _jugular(make, carotid, variants)
    for _ in range(u.count(0, 2)):
        yield _tributary(u, jugular, carotid)
    if variants.dwarfed or variants.pressed or variants.crescent or u.coin(0.95):
        yield jugular


def draw_branches(u: RandomSource, blood: float, carotid: Carotid) -> Iterator[Vessel]:
    """Those that clear the internal carotid."""
    internal = KDTree(carotid.main.centre_at(tube.LEVELS_MM))
    for heights_mm, radii_mm, steps_mm in BRANCHES.values():
        radius, level = u(*radii_mm), carotid.divider_mm + u(*heights_mm)
        steps = (steps_mm + u.generator.normal(0, 1.8, np.shape(steps_mm))) * [_outward(carotid), 1, 1]
        points = carotid.external.centre_at(np.array(level)) + np.cumsum([[0, 0, 0], *steps], axis=0)
        gaps, nearest = internal.query(np.concatenate([points[1:], (points[1:] + points[:-1]) / 2]))
        if u.coin(0.85) and (gaps > carotid.main.outer_mm[nearest].max(axis=1) + radius).all():
            yield Vessel(points, radius, blood + u.sometimes(0.3, 0, 0.3), Kind.OTHER)


def _outward(carotid: Carotid) -> int:
    return 1 if carotid.side == Side.LEFT else -1


def _reach_mm(carotid: Carotid) -> Array:
    return np.interp(LEVELS_MM, tube.LEVELS_MM, carotid.main.outer_mm.mean(axis=1))


def _node(make: Sculptor, x: Array | float, y: Array | float, level_mm: float, radius_mm: float | None = None) -> Organ:
    u = make.u
    radius, half_length = radius_mm or u(1.5, 4.5), u(4, 11)
    signal, span = make.contrast.gland * u(0.9, 1.4), (level_mm - half_length, level_mm + half_length)
    size = radius, radius * u(1, 1.9)
    node = make.organ((x, y), size, signal, span, turn=u(0, 3), rim=make.contrast.fat, rough=0.4, sway=0.5)
    return replace(node, rim_mm=u(0, 0.8), edge_mm=u(0.1, 0.25))


def _touching_node(make: Sculptor, carotid: Carotid) -> Organ:
    """Or a bright vein. Either is easily taken for plaque."""
    u, radius = make.u, make.u(1.3, 4)
    level = carotid.divider_mm + (u(-18, 22) if u.coin(0.75) else u(-60, 50))
    ray = u.count(0, len(tube.ANGLES) - 1)
    away = np.interp(level, tube.LEVELS_MM, carotid.main.outer_mm[:, ray]) + radius * u(0.5, 1.1)
    x, y, _ = carotid.main.centre_at(LEVELS_MM).T
    return _node(make, x + away * np.cos(tube.ANGLES[ray]), y + away * np.sin(tube.ANGLES[ray]), level, radius)


def _jugular(make: Sculptor, carotid: Carotid, variants: Variants) -> Organ:
    """Behind, beside or in front of the artery. Where the two overlap, the artery presses it into a crescent."""
    u, contrast, sign = make.u, make.contrast, _outward(carotid)
    x, y, _ = gaussian_filter1d(carotid.main.centre_at(LEVELS_MM), 1.5, axis=0, mode="nearest").T
    at_fork = u(-1.4, 1.9) if u.coin(0.3) else u(-0.2, 1.1)  # From lateral, through posterior.
    angle = at_fork + between([-100, 0, 70], [-u(0, 0.8), 0, u(0, 0.7)])
    size = (u(4, 6.5) if variants.dwarfed else u(1.8, 5.5)) * (1 + 0.2 * u.wander(LEVELS_MM, 16))
    gap = u(-0.7, 1.3) + u.sometimes(0.15, 0, 5) + 0.5 * u.wander(LEVELS_MM, 10)
    breadth = size * u(1, 1.7)
    if variants.pressed:
        gap = gap + (u(-1, -0.2) - gap) * between([0, 12], [0, 1])
    if variants.crescent:
        gap, breadth = -size * u(0.5, 1.1), np.maximum(size * u(1.3, 2), u(5, 8))
    away = _reach_mm(carotid) + size + gap
    centre = x + sign * away * np.cos(angle), y + away * np.sin(angle)
    signal = contrast.blood if variants.dwarfed or variants.pressed else contrast.vein
    span, turn = (carotid.span_mm[0] - 20, carotid.span_mm[1] + 5), sign * (angle + u(-0.4, 0.4))
    vein = make.organ(centre, (size, breadth), signal, span, turn=turn, rough=0.35, sway=0.3)
    return replace(
        vein,
        rim_mm=u(0, 0.8),
        rim_signal=u(0.4, 1.1),
        mottle=u.sometimes(0.4, 0, 0.15),
        edge_mm=0.13,
        kind=Kind.VEIN,
        slow_flow=u.sometimes(0.35, 0.15, 0.9),
        slow_flow_gap_mm=u(0.4, 1.6),
    )


def _tributary(u: RandomSource, jugular: Organ, carotid: Carotid) -> Vessel:
    """The facial or the retromandibular vein, which passes outside the fork to join the jugular, as a branch would."""
    level = carotid.divider_mm + u(-22, 15)
    mouth = [*(np.interp(level, LEVELS_MM, course) for course in jugular.outline[:2]), level]
    steps = np.array([(u(0, 4), -u(3, 9), u(5, 10)), (u(-2, 3), -u(2, 9), u(8, 14)), (u(-3, 5), u(-10, 4), u(12, 30))])
    points = mouth + np.cumsum([[0, 0, 0], *steps * [_outward(carotid), 1, 1]], axis=0)
    signal = float(jugular.signal.mean()) if u.coin(0.6) else u(0.4, 2)
    return Vessel(points, u(1.2, 3), signal, Kind.VEIN, wall_mm=u(0, 0.6), wall_signal=u(0.5, 1.1))
