"""The muscles, glands and bones of a neck, in the order in which they are painted.

The ground is muscle. Each muscle brings a thin rim of fat and covers those before it, so the rims become the planes
between them. Sizes are mm from the middle of the vertebral body, and `sign` is 1 on the left and −1 on the right.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polarwall.core.geometry import Array
from polarwall.simulation.clinical.carotid import COURSE_KNOTS_MM, Build
from polarwall.simulation.layout import SIGNS, Course, Sculptor, between
from polarwall.simulation.organ import LEVELS_MM, Organ
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.tissue import Grain, Sheets

# Centre x and y, half-widths, turn and span, on the left of a neck of average size.
DEEP_MUSCLES = {
    "splenius": (24, 38, 27, 19, -0.6, (-180, 90)),
    "levator scapulae": (43, 22, 8, 14, 0.3, (-160, 55)),
    "semispinalis capitis": (16, 35, 19, 12, -0.7, (-180, 90)),
    "longissimus": (30, 20, 4, 9, 0.3, (-160, 80)),
    "semispinalis cervicis": (9, 32, 10, 11, 0.0, (-180, 55)),
    "multifidus": (9, 26, 8, 5, -0.5, (-180, 60)),
    "middle scalene": (31, 6, 6, 8, 0.0, (-140, 35)),
    "anterior scalene": (27, -3, 6, 5, 0.0, (-130, -5)),
    "longus capitis": (17, -8, 7, 4.5, 0.2, (-45, 90)),
    "longus colli": (8, -10, 6, 3.5, 0.2, (-120, 70)),
}


def draw_skin(make: Sculptor, build: Build) -> Organ:
    """Its rim is the fat under the skin. In a thin neck the artery lies 12 mm deep."""
    u, fat_mm = make.u, make.u.log(1.5, 10)
    neck, shoulders = 1.1 * (build.lateral_mm[2] + u(13, 28) + fat_mm), -u(45, 85)
    width = between([shoulders - 45, shoulders, 5, 60], [u(140, 200), neck, neck, max(neck + 4, u(66, 80))])
    jaw = between([-5, u(25, 45)], [0, u(12, 22)])
    depth = u(54, 66) + fat_mm + jaw + between([-140, -50], [u(10, 30), 0])
    body = make.organ((0, u(6, 13) - jaw), (width, depth), 0, rough=0.3)
    return replace(body, rim_mm=fat_mm, rim_signal=make.contrast.fat)


def muscles_and_fat(make: Sculptor, build: Build, skin: Organ) -> Iterator[Organ]:
    u, fat = make.u, make.contrast.fat
    x, y = (np.interp(LEVELS_MM, COURSE_KNOTS_MM, course) for course in (build.lateral_mm, build.back_mm))
    size, stout = u(0.9, 1.15), u.log(0.5, 2)
    for sign in SIGNS:
        triangle = (sign * (x + u(10, 18)), y + u(18, 28)), (stout * u(2, 5), u(12, 22))
        yield make.organ(*triangle, fat, turn=-sign * u(-0.3, 0.3), rough=1.5)
        for centre_x, centre_y, a, b, turn, span in DEEP_MUSCLES.values():
            centre = sign * size * (centre_x + u(-2, 2)), size * (centre_y + u(-2, 2))
            yield _muscle(make, centre, (size * a * u(0.85, 1.15), size * b * u(0.85, 1.15)), span, sign * turn)
        sheath = (sign * (x + u(1, 6)), y + u(-3, 3)), (stout**0.5 * u(5, 10), stout**0.5 * u(9, 16))
        yield replace(make.organ(*sheath, fat, turn=-sign * u(0, 0.7), rough=1.5), opacity=u(0.2, 1), mottle=u(0, 0.2))
        parapharyngeal = (sign * u(20, 28), u(-28, -20)), (u(4, 7), u(7, 12))
        yield make.organ(*parapharyngeal, fat, (u(15, 30), 90), rough=1.5)
        yield _sternocleidomastoid(make, skin, sign)
        strap = (sign * u(10, 16), u(-44, -36)), (u(2.5, 5), u(10, 15))
        yield _muscle(make, *strap, (-120, u(0, 12)), -sign * u(0.6, 1))
        digastric = sign * between([10, 70], [u(24, 32), u(40, 48)]), between([10, 70], [u(-34, -26), u(-5, 8)])
        yield _muscle(make, digastric, (u(2.5, 4.5), u(5, 10)), (u(5, 20), 85), -sign * u(0, 0.6))
        for _ in range(u.count(1, 3)):  # The slips from the styloid process.
            slip = sign * between([15, 75], [u(16, 28), u(30, 38)]), between([15, 75], [u(-36, -24), u(-14, -6)])
            yield _muscle(make, slip, (u(1.2, 2.5), u(1.5, 4)), (u(10, 30), 80), u(0, 3))
        pterygoid = (sign * u(30, 38), u(-38, -30)), (u(6, 8), u(11, 16))
        yield _muscle(make, *pterygoid, (u(25, 38), 100), -sign * u(0.2, 0.6))
        masseter = (sign * u(50, 56), u(-52, -42)), (u(5, 8), u(16, 22))
        yield _muscle(make, *masseter, (u(20, 32), 100), -sign * u(0, 0.4))
    yield make.organ((0, 52), (u(0.5, 2), 22), fat, sway=0.5)  # The nuchal ligament.
    constrictor = (0, u(-27, -23)), (build.lateral_mm[2] * u(0.55, 0.72), u(10, 14))
    yield _muscle(make, *constrictor, (-60, 85), 0)


def glands_and_jaw(make: Sculptor, build: Build) -> Iterator[Organ]:
    u, contrast, jaw = make.u, make.contrast, make.u(15, 32)
    (_, low_x, x, _, _), (_, low_y, y, _, _) = build.lateral_mm, build.back_mm
    glands = {  # Centre x and y, half-widths and span.
        "thyroid": (low_x - u(7, 11), low_y - u(5, 10), u(6, 10), u(8, 14), (-u(75, 95), -u(25, 42))),
        "submandibular": (x + u(-3, 6), y - u(15, 25), u(8, 12), u(10, 15), (-u(2, 18), u(22, 38))),
        "parotid": (u(44, 54), u(-16, -4), u(10, 15), u(11, 17), (u(18, 35), u(75, 95))),
    }
    yield make.organ((0, -u(52, 64)), (u(17, 25), u(20, 28)), contrast.muscle, (jaw - 15, 75), rim=contrast.fat)
    for sign in SIGNS:
        for centre_x, centre_y, a, b, span in glands.values():
            centre = sign * (centre_x + u(-2, 2)), centre_y + u(-2, 2)
            gland = make.organ(centre, (a, b), contrast.gland, span, turn=u(-0.6, 0.6), rim=contrast.fat, rough=0.9)
            yield replace(gland, mottle=u(-0.2, 0.2))
        tonsil = (sign * u(11, 16), u(-34, -27)), (u(4, 7), u(5, 8))
        yield make.organ(*tonsil, contrast.gland * u(0.9, 1.2), (u(15, 25), u(45, 55)), rough=0.6)
        lamina = (sign * u(10, 15), u(-36, -30)), (u(1, 2.2), u(13, 17))
        yield make.organ(*lamina, u(0.1, 1.1), (-u(35, 45), -u(3, 12)), turn=-sign * u(0.45, 0.7), rim=0.15)
        hyoid, level = ((sign * u(14, 19), u(-34, -27)), (u(1, 2), u(5, 13))), u(-5, 8)
        yield make.organ(*hyoid, u(0.05, 0.4), (level, level + 8), turn=-sign * u(0.3, 0.6))
        mandible = (sign * u(40, 47), u(-50, -40)), (u(2.5, 5), u(15, 24))
        yield make.organ(*mandible, contrast.marrow, (jaw, jaw + 65), turn=-sign * u(0.1, 0.5), rim=0.05)


def _muscle(
    make: Sculptor, centre: tuple[Course, Course], size: tuple[Course, Course], span: tuple[float, float], turn: Course
) -> Organ:
    u = make.u
    muscle = make.muscle(centre, size, span, turn)
    return replace(muscle, rim_mm=u.log(0.3, 1.8), rough_mm=0.5 * muscle.rough_mm, edge_mm=u(0.12, 0.3))


def _sternocleidomastoid(make: Sculptor, skin: Organ, sign: int) -> Organ:
    """It lies just under the skin, and winds from the front of the neck to behind the ear."""
    u, thickness = make.u, make.u(4.5, 8)
    angle = between([-110, 0, 80], [-u(0.8, 1.1), -u(0.05, 0.4), u(0.1, 0.4)])
    _, middle_y, width, depth, _ = skin.outline
    width, depth = (_slim(each) - skin.rim_mm - thickness - u(0, 1.5) for each in (width, depth))
    centre = sign * width * np.cos(angle), middle_y.max() + depth * np.sin(angle)
    return _muscle(make, centre, (thickness, u(17, 25)), (-125, 90), sign * angle)


def _slim(half_widths_mm: Array) -> Array:
    """Without the shoulders and the jaw."""
    return np.minimum(half_widths_mm, 1.12 * half_widths_mm.min())


def draw_marbling(u: RandomSource, fat: float) -> Iterator[Sheets | Grain]:
    """Faint streaks of fat, and the fibres, that all muscle has."""
    for scale_mm in (6.0, 3.0):
        yield Sheets(u.field(scale_mm, 3, 6), scale_mm, u(-0.6, 0.3), fat, u(0.1, 0.9))
    yield Grain(u.field(u(0.5, 1.0), 4, 5), u(0.01, 0.09))
