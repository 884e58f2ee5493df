"""Scans that hold no neck, in which nothing is a carotid: a trunk with its spine and great vessels, or a limb."""

from collections.abc import Iterator
from dataclasses import replace

from polarwall.simulation.layout import SIGNS, WHOLE_LENGTH, Sculptor, between, spine
from polarwall.simulation.neck import Neck, draw_neck
from polarwall.simulation.neighbours import small_vessel
from polarwall.simulation.organ import LEVELS_MM, Organ
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.tissue import draw_clutter, draw_filling


def draw_other_body(u: RandomSource) -> Neck:
    neck = draw_neck(u, bright_fat=0.65, absent=1)
    make, trunk = Sculptor(u, neck.contrast), u.coin(0.7)
    size = (u(110, 190), u(80, 130)) if trunk else (u(40, 85), u(40, 85))
    body = replace(make.organ((0, -u(0, 30)), size, 0), rim_mm=u(3, 25), rim_signal=neck.contrast.fat)
    small = [small_vessel(make, 0 * LEVELS_MM + u(-50, 50), 0 * LEVELS_MM + u(-50, 40)) for _ in range(u.count(5, 25))]
    layers = (*draw_filling(u, neck.contrast), *(_trunk if trunk else _limb)(make), *draw_clutter(u), *small)
    ground = neck.contrast.fat if u.coin(0.6) else neck.contrast.muscle
    return replace(neck, body=body, ground=ground, layers=layers)


def _trunk(make: Sculptor) -> Iterator[Organ]:
    u, contrast, scale = make.u, make.contrast, make.u(1.4, 2.1)
    for sign in SIGNS:
        yield make.muscle((sign * u(30, 48), u(-10, 8)), (u(10, 22), u(12, 24)), WHOLE_LENGTH)  # Psoas.
        yield make.muscle((sign * u(35, 50), u(40, 55)), (u(18, 28), u(18, 28)), WHOLE_LENGTH)
        yield make.muscle((sign * u(12, 20), u(45, 60)), (u(9, 15), u(14, 24)), WHOLE_LENGTH)
    for _ in range(u.count(3, 14)):  # Loops of bowel, and ureters.
        level, radius = u(-100, 60), u.log(2, 16)
        place, contents = (u(-80, 80), -u(20, 90)), u(0, 0.3) if u.coin(0.5) else u(0.3, 3)
        yield make.organ(place, (radius, radius * u(1, 1.8)), contents, (level, level + u(30, 120)), rim=u(0.5, 1.3))
    for organ in spine(make):
        yield replace(organ, outline=organ.outline * [[scale], [scale], [scale], [scale], [1]])
    fork, front = u(-80, 80), -scale * 9 - u(6, 14)
    for x, radius, signal in ((u(0, 12), u(6, 11), contrast.blood), (-u(8, 22), u(7, 12), contrast.vein)):
        for sign in SIGNS:  # The aorta and the vena cava fork towards the feet.
            course = x + sign * between([fork - 70, fork], [u(18, 35), 0]), front
            vessel = make.vessel(course, radius, signal, WHOLE_LENGTH)
            narrowing = between([fork - 20, fork], [u(0.45, 0.7), 1])
            vessel.outline[2:4] = radius * narrowing
            yield replace(vessel, rim_mm=u(0.3, 1.8))


def _limb(make: Sculptor) -> Iterator[Organ]:
    u = make.u
    for _ in range(u.count(6, 14)):
        yield make.muscle((u(-55, 55), u(-60, 45)), (u(8, 25), u(8, 25)), WHOLE_LENGTH, u(0, 3))
    for _ in range(u.count(1, 2)):
        radius = u(5, 22)
        bone = make.organ((u(-25, 25), u(-35, 15)), (radius, radius * u(1, 1.3)), make.contrast.marrow, rim=0.05)
        yield replace(bone, rim_mm=u(1.5, 6))
