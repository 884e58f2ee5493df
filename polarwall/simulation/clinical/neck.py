"""One patient's neck. docs/simulator.md compares its sections with real ones."""

from dataclasses import replace

import numpy as np

from polarwall.core.artery import Side
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.clinical.anatomy import draw_marbling, draw_skin, glands_and_jaw, muscles_and_fat
from polarwall.simulation.clinical.carotid import Build, Variants, draw_carotid
from polarwall.simulation.clinical.neighbours import draw_branches, draw_neighbours
from polarwall.simulation.layout import Sculptor, airway, head_and_chest, spine
from polarwall.simulation.neck import Layer, Neck, SagittalBand, draw_coil, with_rarities
from polarwall.simulation.protocols import Protocol
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.rarities import stenosed
from polarwall.simulation.tissue import Contrast
from polarwall.simulation.wall_signal import Patches, WallSignal, draw_wall_signal

SIGNAL_SPREAD = 0.06  # One muscle is much like the next.


def draw_clinical_contrast(u: RandomSource, protocol: Protocol) -> Contrast:
    """T1 with the fat suppressed: muscle is almost as bright as the wall, and glands and nodes are brighter."""
    muscle, blood = u(*protocol.clinical_muscle), u(0.02, 0.12)
    return Contrast(
        muscle=muscle,
        fat=muscle * u(0.18, 0.7),
        blood=blood,
        vein=blood if u.coin(0.7) else u(0.2, 0.6) if u.coin(0.65) else u(0.7, 1.8),
        gland=max(muscle * u(1.1, 1.6), u(0.8, 1.2)),
        marrow=u(0.2, 0.8),
        fluid=u(0.1, 0.5),
    )


def draw_clinical_neck(
    u: RandomSource,
    contrast: Contrast,
    *,
    diseased: float = 0.7,
    occluded: float = 0.02,
    absent: float = 0.0,
    loop: float = 0.0,
    one_sided: float = 0.22,
    tight: float = 0.1,
) -> Neck:
    """Each option is a probability: `diseased` and `one_sided` of the neck, and the others of each side.

    `tight` is that of a stenosis of 50 to 95%, in a diseased neck.
    """
    make, build, ill = Sculptor(u, contrast, SIGNAL_SPREAD), Build.draw(u), u.coin(diseased)
    variants = [Variants.draw(u) for _ in Side]
    carotids = tuple(
        draw_carotid(u, side, build, own, ill, u.coin(occluded)) for side, own in zip(Side, variants, strict=True)
    )
    skin = draw_skin(make, build)
    tissue = (
        *muscles_and_fat(make, build, skin),
        *draw_marbling(u, contrast.fat),
        *glands_and_jaw(make, build),
        *spine(make),
        *airway(make),
        *head_and_chest(make, carotids),
    )
    neighbours: list[Layer] = []
    for carotid, own in zip(carotids, variants, strict=True):
        neighbours += draw_neighbours(make, carotid, own)

    coil = draw_coil(u, carotids)
    present = [(carotid, own) for carotid, own in zip(carotids, variants, strict=True) if not u.coin(absent)]
    if u.coin(one_sided):
        imaged = carotids[u.count(0, 1)]
        coil = replace(coil, sagittal_band=_draw_band(u, imaged))
        present = [(carotid, own) for carotid, own in present if carotid is imaged]
    arteries = tuple(with_rarities(u, _narrowed(u.aside(), each, ill * tight), ill, loop) for each, _ in present)
    branches = [branch for carotid in arteries for branch in draw_branches(u, contrast.blood, carotid)]
    branch_walls = [replace(branch, wall_mm=u(0.2, 0.7), wall_signal=u(0.6, 1.1)) for branch in branches]
    return Neck(
        contrast=contrast,
        body=skin,
        ground=contrast.muscle,
        layers=(*tissue, *neighbours, *branch_walls),
        carotids=arteries,
        walls=tuple(_draw_wall(u, contrast, own) for _, own in present),
        coil=coil,
        ripple=u.field(2.0, 2, 4),
        warps=(u.field(12), u.field(12)),
        warp_mm=u(0.2, 0.9),
        branches=tuple(branches),
        first_neighbour=len(tissue),
    )


def _narrowed(u: RandomSource, carotid: Carotid, probability: float) -> Carotid:
    if not u.coin(probability):
        return carotid
    return stenosed(carotid, u(50, 95), carotid.divider_mm + u(5, 12), u(2.5, 5), u(0, 2 * np.pi))


def _draw_band(u: RandomSource, carotid: Carotid) -> SagittalBand:
    outward, levels = 1 if carotid.side == Side.LEFT else -1, np.arange(-70.0, 60)
    innermost = min((outward * tube.centre_at(levels)[:, 0]).min() for tube in (carotid.main, carotid.external))
    return SagittalBand(outward * (innermost - u(5, 16)), outward, u(0.4, 1.8), u(0.93, 1))


def _draw_wall(u: RandomSource, contrast: Contrast, variants: Variants) -> WallSignal:
    """Plaque is often as dull as muscle, and crossed by calcium. Blood is mostly black."""
    wall = draw_wall_signal(u, contrast)
    dull = Patches(u.field(2.5), u(-2, 0), contrast.muscle * u(0.7, 1.1))
    return replace(
        wall,
        grain=u.field(u.log(1, 3)),
        grain_strength=u(0.07, 0.28),
        halo=Patches(u.field(2.0), u(-0.8, 0.8), contrast.fat) if u.coin(0.55) else None,
        halo_mm=u(0.2, 1.0),
        faint=wall.faint if u.coin(0.5) else None,
        core=dull if u.coin(0.35) else wall.core,
        stream=wall.stream and replace(wall.stream, signal=0.5 * wall.stream.signal),
        eddy=wall.eddy and replace(wall.eddy, signal=0.7 * wall.eddy.signal),
        thrombus=u(0.5, 1.3) if u.coin(0.8) else None,
        distal=u(0.4, 0.7) if variants.pressed else u(0.6, 1),
    )
