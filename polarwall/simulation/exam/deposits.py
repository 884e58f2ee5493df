"""Where haemorrhage, core, calcium and ulcers lie in a simulated carotid."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.components import Component
from polarwall.core.geometry import Array
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.random_source import RandomSource, bump
from polarwall.simulation.tube import ANGLES, LEVELS_MM, Tube
from polarwall.simulation.wall_shape import THINNEST_WALL_MM

SEARCHED_MM = 12.0  # About the flow divider, in every direction.
THINNEST_PLAQUE_MM = 2.4  # A thinner wall is fibrous throughout.


@dataclass(frozen=True, eq=False)
class Deposit:
    """An upright ellipsoid, as far as it lies between the cap and the adventitia."""

    component: Component
    centre_mm: Array
    radius_mm: float
    half_length_mm: float
    cap_mm: float  # Negative for calcium at the lumen's edge.
    adventitia_mm: float

    def depth_mm(self, points_mm: Array, lumen: Array, outer: Array) -> Array:
        """At `points_mm` [3, ...], whose depths in the lumen and in the outer boundary are given."""
        x, y, z = (axis - np.float32(centre) for axis, centre in zip(points_mm, self.centre_mm, strict=True))
        own = self.radius_mm - np.sqrt(x * x + y * y + (z * (self.radius_mm / self.half_length_mm)) ** 2)
        return own.clip(max=outer - self.adventitia_mm).clip(max=-lumen - max(self.cap_mm, 0))


@dataclass(frozen=True, eq=False)
class Lesions:
    """Of one side. Each deposit covers those before it."""

    carotid: Carotid
    deposits: tuple[Deposit, ...]
    before_ulcer: Tube  # The main artery.

    def masks(self, points_mm: Array) -> dict[Component, Array]:
        """Whether each of `points_mm` [..., 3] lies in each component."""
        points = np.moveaxis(points_mm, -1, 0).astype(np.float32)
        lumen, outer, _ = self.carotid.depths_mm(points)
        masks = {component: np.zeros(lumen.shape, bool) for component in Component}
        for deposit in self.deposits:
            covered = deposit.depth_mm(points, lumen, outer) > 0
            for component, mask in masks.items():
                mask[covered] = component == deposit.component
        masks[Component.ULCER] = (lumen > 0) & (replace(self.carotid, main=self.before_ulcer).depths_mm(points)[0] < 0)
        return masks


def draw_lesions(u: RandomSource, carotid: Carotid) -> Lesions:
    before_ulcer = carotid.main
    if u.coin(0.2):
        carotid = replace(carotid, main=_ulcerated(u, carotid))
    points, room_mm = _wall_points(u, carotid)
    if 2 * room_mm.max() < THINNEST_PLAQUE_MM:
        return Lesions(carotid, (), before_ulcer)
    deepest, cap_mm, adventitia_mm = points[room_mm.argmax()], u(0.2, 1.0), u(0.4, 0.8)
    deposits = []
    if u.coin(0.8):
        deposits.append(Deposit(Component.CORE, deepest, u(3, 7), u(4, 10), cap_mm, adventitia_mm))
    if u.coin(0.55):
        centre = deepest + u.generator.normal(0, [0.7, 0.7, 2])
        deposits.append(Deposit(Component.HAEMORRHAGE, centre, u(2.5, 6), u(3, 9), cap_mm, adventitia_mm))
    roomy = points[room_mm > 0.6 * room_mm.max()]
    for _ in range(u.count(0, 2)):
        centre, cover_mm = roomy[u.count(0, len(roomy) - 1)], -1 if u.coin(0.3) else u(0.3, 1.2)
        deposits.append(Deposit(Component.CALCIUM, centre, u(1, 2.8), u(2, 6), cover_mm, adventitia_mm))
    return Lesions(carotid, tuple(deposits), before_ulcer)


def _wall_points(u: RandomSource, carotid: Carotid) -> tuple[Array, Array]:
    """Random points [point, 3] near the fork, and how far each lies from the nearer face of the wall."""
    levels = carotid.divider_mm + u.generator.uniform(-SEARCHED_MM, SEARCHED_MM, 20_000)
    levels = np.minimum(levels, carotid.occluded_above_mm - 4)
    points = carotid.main.centre_at(levels) + u.generator.uniform(-SEARCHED_MM, SEARCHED_MM, (len(levels), 3)) * [
        1,
        1,
        0,
    ]
    lumen, outer, _ = carotid.depths_mm(points.T.astype(np.float32))
    return points, np.minimum(carotid.main.depths_mm(points.T.astype(np.float32))[1], np.minimum(outer, -lumen))


def _ulcerated(u: RandomSource, carotid: Carotid) -> Tube:
    """With a crater in its thickest plaque, if that has room for one."""
    main = carotid.main
    thickness = (main.outer_mm - main.lumen_mm) * (np.abs(LEVELS_MM - carotid.divider_mm) < SEARCHED_MM)[:, None]
    level, angle = np.unravel_index(thickness.argmax(), thickness.shape)
    depth_mm = u(1.5, 2.5)
    if thickness.max() < depth_mm + 2 * THINNEST_WALL_MM:
        return main
    across_mm = np.abs(np.angle(np.exp(1j * (ANGLES - ANGLES[angle])))) * (main.lumen_mm[level, angle] + depth_mm / 2)
    crater = depth_mm * np.outer(
        bump(LEVELS_MM, float(LEVELS_MM[level]), u(1.5, 2.5)), np.exp(-((across_mm / u(1, 1.6)) ** 4))
    )
    return replace(main, lumen_mm=np.minimum(main.lumen_mm + crater, main.outer_mm - THINNEST_WALL_MM))
