"""Where the organs lie, from the chest to the brain. Every range is wider than real necks are.

Sizes are mm from the middle of the vertebral body. `sign` is 1 on the left and −1 on the right.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.geometry import Array
from polarwall.networks.shapes import Kind
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.organ import LEVELS_MM, Organ
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.tissue import Contrast

Course = Array | float  # A value for each level, or one for all.
WHOLE_LENGTH = (-400.0, 400.0)
SIGNS = (-1, 1)


def between(levels_mm: list[float], values: list[float]) -> Array:
    return np.interp(LEVELS_MM, levels_mm, values)


@dataclass(frozen=True)
class Sculptor:
    """Makes organs that wander a little about the outline they are given."""

    u: RandomSource
    contrast: Contrast
    spread: float = 0.15  # How far an organ's signal may be from its tissue's.

    def organ(
        self,
        centre: tuple[Course, Course],
        size: tuple[Course, Course],
        signal: Course,
        span: tuple[float, float] = WHOLE_LENGTH,
        *,
        turn: Course = 0.0,
        rim: float | None = None,
        rough: float = 0.0,
        sway: float = 1.5,
    ) -> Organ:
        u = self.u
        first, second = u.wander(LEVELS_MM, 10), u.wander(LEVELS_MM, 10)
        x, y = centre[0] + sway * first, centre[1] + sway * second
        a, b = size[0] * (1 + 0.15 * second), size[1] * (1 - 0.15 * first)
        return Organ(
            outline=np.stack([x, y, a, b, turn + u(-0.15, 0.15) + 0.1 * first]),
            span_mm=span,
            signal=signal * u(1 - self.spread, 1 + self.spread) * (1 + self.spread / 1.5 * second),
            rim_mm=0 if rim is None else u(-0.3, 1.5),
            rim_signal=rim or 0,
            rough_mm=rough * u(-1, 1),
            edge_mm=u(0.12, 0.45),
        )

    def muscle(
        self, centre: tuple[Course, Course], size: tuple[Course, Course], span: tuple[float, float], turn: Course = 0.0
    ) -> Organ:
        return self.organ(centre, size, self.contrast.muscle, span, turn=turn, rim=self.contrast.fat, rough=1.0)

    def vessel(self, centre: tuple[Course, Course], radius: float, signal: float, span: tuple[float, float]) -> Organ:
        u = self.u
        organ = self.organ(centre, (radius, radius * u(1, 1.6)), signal, span, turn=u(0, 3))
        return replace(organ, rim_mm=u(0, 0.9), rim_signal=u(0.4, 1.2), edge_mm=0.12, kind=Kind.OTHER)


def draw_body(u: RandomSource, contrast: Contrast, carotids: tuple[Carotid, ...]) -> Organ:
    """Its rim is the fat under the skin, and lies inside its outline."""
    widest = max(float(np.abs(carotid.main.centres_mm[:, 0]).max()) for carotid in carotids)
    neck, shoulders = max(u(48, 80), widest + 18) + u.sometimes(0.15, 0, 40), -u(35, 90)
    width = between([shoulders - 45, shoulders, 10, 70], [u(140, 200), neck, neck, max(neck, u(68, 85))])
    depth = u(58, 85) + between([-140, -50, 0, u(25, 60)], [u(10, 35), 0, 0, u(5, 30)])
    middle = u(0, 14) + between([-140, 0, 50], [u(-15, 15), 0, -u(0, 15)])
    body = Sculptor(u, contrast).organ((0, middle), (width, depth), 0, rough=0.4)
    return replace(body, rim_mm=u(1, 10), rim_signal=contrast.fat if u.coin(0.8) else u(1, 4))


def draw_landmarks(u: RandomSource, contrast: Contrast, carotids: tuple[Carotid, ...]) -> list[Organ]:
    """The organs that tell where the carotids should be. Some necks have faint ones: layout is a hint, not a rule."""
    make = Sculptor(u, contrast)
    organs = [*_muscles(make), *_glands_and_jaw(make), *spine(make), *airway(make), *head_and_chest(make, carotids)]
    opacity = u.sometimes(0.2, 0, 0.5, otherwise=1)
    return [replace(organ, opacity=opacity) for organ in organs if u.coin(0.95)]


def _muscles(make: Sculptor) -> Iterator[Organ]:
    u, (x, y) = make.u, (make.u(40, 54), make.u(-20, 5))
    strap = between([-110, 0, 80], [x - u(10, 25), x, x + u(2, 10)]), y + between([-110, 80], [-u(15, 30), u(10, 30)])
    behind = [(u(5, 45), u(15, 60), u(4, 16), u(4, 12), u(-1, 1)) for _ in range(u.count(3, 9))]
    for sign in SIGNS:
        if u.coin(0.6):  # The fat of the posterior triangle.
            size, turn = (u(3, 9), u(10, 24)), -sign * u(0, 0.7)
            yield make.organ((sign * (x - u(0, 8)), y + u(10, 28)), size, make.contrast.fat, turn=turn, rough=2)
        for back_x, back_y, a, b, turn in behind:
            yield make.muscle((sign * back_x, back_y), (a, b), (-180, 90), sign * turn)
        yield make.muscle((sign * u(10, 18), u(-9, -6)), (u(5, 11), u(3, 5)), (-100, 85))
        yield make.muscle(
            (sign * between([-110, -10], [u(36, 50), u(22, 30)]), u(-8, 5)), (u(5, 10), u(4, 8)), (-130, 0)
        )
        yield make.muscle((sign * strap[0], strap[1]), (u(5, 9), u(14, 24)), (-125, 90), -sign * u(0.1, 0.8))
        for _ in range(u.count(0, 3)):  # The digastric and the slips from the styloid process.
            slip = (
                sign * (u(22, 42) + between([0, 70], [-u(0, 10), u(0, 12)])),
                between([0, 70], [-u(22, 42), u(-15, 8)]),
            )
            yield make.muscle(slip, (u(1.5, 4), u(2, 8)), (u(-5, 25), u(50, 85)), u(0, 3))
        yield make.muscle((sign * u(28, 42), u(-38, -22)), (u(5, 9), u(9, 16)), (u(15, 35), 100), sign * u(0, 0.6))
        yield make.muscle((sign * u(48, 58), u(-55, -35)), (u(4, 8), u(14, 22)), (u(10, 30), 100), -sign * u(0, 0.4))


def _glands_and_jaw(make: Sculptor) -> Iterator[Organ]:
    u, contrast, jaw = make.u, make.contrast, make.u(5, 35)
    glands = [
        (u(11, 22), u(-34, -18), -u(70, 100), -u(25, 50)),  # Thyroid.
        (u(20, 40), u(-44, -24), -u(5, 25), u(15, 35)),  # Submandibular.
        (u(44, 58), u(-16, 2), u(15, 40), u(65, 90)),  # Parotid.
    ]
    yield make.organ((0, -u(48, 65)), (u(16, 28), u(16, 28)), u(0.4, 1.6), (jaw - 15, 75), rough=1.5)  # Tongue.
    for sign in SIGNS:
        for x, y, low, high in glands:
            centre, size = (sign * x, y + u(-2, 2)), (u(7, 12), u(7, 15))
            gland = make.organ(centre, size, contrast.gland, (low, high), turn=u(0, 3), rim=contrast.fat, rough=1.2)
            yield replace(gland, mottle=u(0, 0.3))
        cartilage = (sign * u(9, 18), u(-42, -26)), (u(1, 3), u(8, 17))
        yield make.organ(*cartilage, contrast.marrow * u(0, 1), (-u(30, 50), u(-10, 10)), turn=sign * u(0.2, 0.7))
        mandible = (sign * u(34, 48), u(-52, -28)), (u(1.5, 5), u(10, 22))
        yield make.organ(*mandible, contrast.marrow, (jaw, jaw + 65), turn=sign * u(0, 0.6), rim=0.05)


def spine(make: Sculptor) -> Iterator[Organ]:
    u, contrast, canal = make.u, make.contrast, make.u(14, 19)
    segment = np.sin(LEVELS_MM * (2 * np.pi / u(16, 21)) + u(0, 7))
    body = contrast.marrow + (segment > 0.6) * (u(0.1, 1.5) - contrast.marrow)
    yield replace(make.organ((0, 0), (u(8, 14), u(7, 10)), body, (-400, 85), rim=u(0, 0.6), rough=0.6), mottle=0.15)
    yield make.organ((0, canal + u(13, 22)), (u(1.5, 4), u(5, 12)), contrast.marrow, (-400, 65), rim=0.15, rough=1)
    for sign in SIGNS:
        joint = (sign * u(15, 21), u(12, 18)), (u(4, 7) * (1 + 0.3 * segment), u(3, 6))
        yield make.organ(*joint, contrast.marrow, (-400, 85), rim=0.15, rough=0.8)
    yield make.organ((0, canal), (u(9, 13), u(5.5, 8)), contrast.fluid, rim=u(0, 0.8), rough=0.3, sway=0.5)
    yield make.organ((0, canal), (u(5, 7), u(3.5, 4.5)), u(0.8, 1.8), sway=0.5)
    for sign in SIGNS:  # Vertebral arteries, which leave the spine at both ends.
        x = u(12, 18) + between([-110, -65, 40, 60, 85], [u(3, 12), 0, 0, u(4, 14), -8])
        y = u(-1, 6) + between([-110, -60, 40, 70], [-u(5, 14), 0, 0, u(4, 14)])
        yield make.vessel((sign * x, y), u(1, 2.5), contrast.blood if u.coin(0.8) else u(0.5, 3), (-130, 100))


def airway(make: Sculptor) -> Iterator[Organ]:
    u, levels = make.u, [-70.0, -45.0, -25.0, 0.0, 30.0, 70.0]
    x, y = u(-3, 3), u(-32, -18) + between(levels, [-u(0, 6), -u(2, 8), -u(2, 10), 0, u(0, 4), 0])
    trachea = u(5.5, 10)
    a = between(levels, [trachea, trachea, u(2, 7), u(3, 18), u(3, 16), u(5, 14)])
    b = between(levels, [trachea, trachea, u(5, 11), u(2.5, 11), u(2.5, 9), u(3, 10)])
    wall = u(2, 9)
    if u.coin(0.7):
        yield make.organ((x, y), (a + wall, b + wall), u(0.6, 1.8), (-400, 95), rough=1)
    yield make.organ((u(-3, 8), u(-16, -11)), (u(4, 9), u(2.5, 5)), u(0.4, 1.4), (-400, -30), rough=0.6)  # Gullet.
    yield make.organ((x, y), (a, b), 0, (-400, 90), rim=u(0.5, 2), rough=u(0, 2))
    for sign in SIGNS:  # Piriform sinuses: small, dark and rimmed, like arteries.
        if u.coin(0.4):
            sinus = (sign * u(9, 16), u(-26, -14)), (u(1.5, 4.5), u(1.5, 4))
            yield make.organ(*sinus, 0, (-u(12, 28), u(-5, 8)), rim=u(0.5, 2), rough=0.8)


def head_and_chest(make: Sculptor, carotids: tuple[Carotid, ...]) -> Iterator[Organ]:
    u, contrast = make.u, make.contrast
    base = max(carotid.span_mm[1] for carotid in carotids)
    brain = make.organ((0, u(10, 25)), (u(50, 66), u(55, 80)), u(0.7, 1.6), (base - 4, 400), rim=0.05, rough=2)
    yield replace(brain, rim_mm=u(2, 6), mottle=u(-0.3, 0.3))
    for sign, carotid in zip(SIGNS, carotids, strict=True):
        low, high = carotid.span_mm
        (low_x, low_y, _), (high_x, high_y, _) = carotid.main.centre_at(np.array([low, high]))
        petrous = (high_x + sign * 8, high_y + 4), (u(14, 26), u(6, 11))
        yield make.organ(*petrous, u(0, 0.3), (high - 10, high + 22), turn=sign * u(0.3, 0.9), rough=2)
        yield make.organ(
            (sign * u(18, 32), -u(50, 70)), (u(8, 14), u(9, 16)), 0, (base - 30, base + 12), rim=1, rough=1
        )
        yield make.organ((sign * u(50, 70), u(0, 15)), (u(25, 42), u(30, 50)), 0.02, (-400, low + u(-10, 20)), rough=2)
        trunk = (low_x + sign * u(-4, 8), low_y), (u(6, 16), u(6, 12))
        yield make.organ(*trunk, contrast.blood, (-400, low + 10), turn=u(0, 3), rim=1)
