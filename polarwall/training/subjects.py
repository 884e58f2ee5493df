"""The mix of simulated necks and scanners that training draws: mostly `clinical`, and `wide` as a guard."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.reading import read
from polarwall.simulation.canvas import SHARPEST_EDGE_MM
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.neck import Neck, draw_neck
from polarwall.simulation.protocols import (
    OTHER_2D,
    OTHER_3D,
    PROTOCOLS,
    ROUTINE,
    Protocol,
    draw_clinical_scanner,
    draw_scanner,
)
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.real_tissue import as_background, in_real_tissue
from polarwall.simulation.scanner import Scanner
from polarwall.simulation.tissue import draw_contrast

BACKGROUNDS = "POLARWALL_BACKGROUNDS"  # A folder of real bright-blood necks, as NIfTI, to paint some vessels into.
WIDE_SHARE = 0.27
ANY_CONTRAST_SHARE = 0.15  # Of the clinical anatomies: those with the contrast and the scanner of a `wide` neck.
REAL_TISSUE_SHARE = 0.12
TIGHT = 0.18  # Of diseased sides: those with a stenosis of 50 to 95%.


def draw_protocol(u: RandomSource, routine: float) -> Protocol:
    protocols = [PROTOCOLS["2d"]] * 4 + [PROTOCOLS["merge"], PROTOCOLS["space"]] * 2 + [OTHER_2D, OTHER_3D]
    return ROUTINE if u.coin(routine) else protocols[u.count(0, len(protocols) - 1)]


def draw_subject(
    u: RandomSource,
    protocol: Protocol,
    *,
    diseased: float = 0.7,
    bright_blood: float = 0.0,
    occluded: float = 0.02,
    absent: float = 0.0,
    loop: float = 0.0,
    one_sided: float = 0.0,
) -> tuple[Neck, Scanner, Array]:
    """A neck, a scanner and the spacing of its voxels. The options are probabilities."""
    bright_fat = 0.7 if protocol is ROUTINE else 0.3
    if u.coin(WIDE_SHARE):
        neck = draw_neck(
            u, diseased=diseased, bright_fat=bright_fat, bright_blood=bright_blood, absent=absent, loop=loop
        )
        return neck, *draw_scanner(u, protocol)
    contrast, (scanner, spacing) = draw_clinical_contrast(u, protocol), draw_clinical_scanner(u, protocol)
    if u.coin(0.7 if protocol is ROUTINE else ANY_CONTRAST_SHARE):
        contrast, (scanner, spacing) = draw_contrast(u, False, u.coin(bright_fat)), draw_scanner(u, protocol)
    if u.coin(bright_blood):
        contrast = replace(contrast, blood=u(1.3, 4), vein=u(0.3, 3))
    neck = draw_clinical_neck(
        u, contrast, diseased=diseased, occluded=occluded, absent=absent, loop=loop, one_sided=one_sided, tight=TIGHT
    )
    backgrounds = _backgrounds(os.environ.get(BACKGROUNDS))
    if u.coin(REAL_TISSUE_SHARE) and backgrounds:
        neck = in_real_tissue(u, neck, backgrounds[u.count(0, len(backgrounds) - 1)])
    return neck, scanner, spacing


def filtered(u: RandomSource, scanner: Scanner, resolution_mm: float) -> Scanner:
    """With a window over k-space so strong that edges blur without ringing, and little noise is left."""
    thickness = scanner.resolution_mm[0] if scanner.excites_slices else max(resolution_mm, 0.5)
    resolution = (thickness, resolution_mm, resolution_mm)
    return replace(scanner, resolution_mm=resolution, apodisation=u(1.5, 3.5), noise=u.log(0.015, 0.12))


def plain(u: RandomSource, neck: Neck) -> Neck:
    """Even walls in one even tissue. Without these, a network reads clear walls by its priors."""
    walls = (replace(wall, halo=None, faint=None, fading=None, dark_band=None) for wall in neck.walls)
    even = (replace(wall, grain_strength=u(0, 0.1), distal=1.0, stream=None, eddy=None) for wall in walls)
    return replace(neck, layers=(), branches=(), ground=u(0.15, 0.7), walls=tuple(even))


def as_phantom(u: RandomSource, neck: Neck, scanner: Scanner) -> tuple[Neck, Scanner]:
    """Of one material, with sharp edges, lying still in a sharp scan."""
    edge = SHARPEST_EDGE_MM
    walls = (replace(wall, core=None, calcium=None, outer_edge_mm=edge, lumen_edge_mm=edge) for wall in neck.walls)
    still = replace(scanner, motion_mm=0, ghost=0)
    return plain(u, replace(neck, walls=tuple(walls))), filtered(u, still, u.log(0.27, 0.5))


@lru_cache
def _backgrounds(folder: str | None) -> list[Scan]:
    return [as_background(read(path)) for path in sorted(Path(folder).glob("*.nii*"))] if folder else []
