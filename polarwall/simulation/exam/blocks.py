"""Single plaques in every contrast, with no neck around them, from which the classifier of components learns."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.contrasts import Contrast
from polarwall.core.geometry import Array, Grid, plane_axes, ray_directions
from polarwall.core.scan import Scan
from polarwall.simulation.clinical.neck import draw_clinical_neck
from polarwall.simulation.exam.deposits import Lesions, draw_lesions
from polarwall.simulation.exam.signals import composed, draw_signals
from polarwall.simulation.exam.study import OTHER_SERIES, acquired
from polarwall.simulation.neck import Coil
from polarwall.simulation.protocols import PROTOCOLS, draw_axes
from polarwall.simulation.random_source import TRAINING_STREAM, RandomSource
from polarwall.simulation.truth import crossing_levels_mm, true_contours

BLOCK_MM = np.array([12, 26, 26])
RAYS = 48
EVEN_COIL = Coil(0, 0, 0, (), None, 1)


@dataclass(frozen=True, eq=False)
class Block:
    """Its series are ratios to muscle. They and its contours err as those of an analysis do."""

    scans: dict[Contrast, Scan]
    sections: list[Section]
    lesions: Lesions


def simulate_blocks(case: int) -> list[Block]:
    """Those of one neck that have any component."""
    u = RandomSource(TRAINING_STREAM, case, *b"plaque")
    first = draw_signals(u, Contrast.T1)
    neck = draw_clinical_neck(u, first.tissues, diseased=1.0, one_sided=0.0)
    blocks = []
    for carotid, wall in zip(neck.carotids, neck.walls, strict=True):
        lesions, axes, scans = draw_lesions(u, carotid), draw_axes(u), {}
        if not lesions.deposits:
            continue
        centre_mm = carotid.main.centre_at(lesions.deposits[-1].centre_mm[2] + u(-1, 1))
        skipped, eddies = Contrast.SNAP if u.coin(0.6) else Contrast.MPRAGE, u.count(0, 2**31)
        for contrast, protocol in ({Contrast.T1: PROTOCOLS["2d"]} | OTHER_SERIES).items():
            if contrast == skipped:
                continue
            signals = first if contrast == Contrast.T1 else draw_signals(u, contrast, first)
            tissues = signals.tissues
            own = replace(wall, blood=tissues.blood, halo=wall.halo and replace(wall.halo, signal=tissues.fat))
            own = replace(own, faint=own.faint and replace(own.faint, signal=tissues.muscle))
            walls = (composed(RandomSource(eddies), own, lesions, signals),)
            alone = replace(neck, ground=tissues.muscle, layers=(), branches=(), coil=EVEN_COIL)
            alone = replace(alone, carotids=(lesions.carotid,), walls=walls)
            middle_mm = centre_mm + axes[0] * u(-1, 1) * (contrast != Contrast.T1)
            scans[contrast] = _in_error(u, acquired(u, alone, protocol, {}, middle_mm, axes, BLOCK_MM), tissues.muscle)
        blocks.append(Block(scans, _sections(u, lesions, scans[Contrast.T1].grid), lesions))
    return blocks


def _in_error(u: RandomSource, scan: Scan, muscle: float) -> Scan:
    """Of its registration and of its muscle sample."""
    affine = scan.affine.copy()
    affine[:3, 3] += u.generator.normal(0, [0.06, 0.06, 0.12])
    return Scan(scan.voxels / (muscle * u.log(0.92, 1.08)), affine)


def _sections(u: RandomSource, lesions: Lesions, grid: Grid) -> list[Section]:
    tube, normal = lesions.carotid.main, grid.axes[0]
    levels = crossing_levels_mm(tube, normal, grid.to_mm(np.arange(1, grid.shape[0] - 1)[:, None] * [1, 0, 0]))
    levels = levels[levels < lesions.carotid.occluded_above_mm - 3]
    if not len(levels):
        return []
    centres, radii = true_contours(lesions.carotid, tube.centre_at(levels), np.tile(normal, (len(levels), 1)), RAYS)
    rays, sections = ray_directions(RAYS) @ plane_axes(normal), []
    for centre, (lumen, outer) in zip(centres, radii, strict=True):
        lumen = np.maximum(lumen + _contour_error_mm(u, 0.15), 0.4)
        outer = np.maximum(outer + _contour_error_mm(u, 0.25), lumen + 0.3)
        sections.append(
            Section(0, 2, centre, normal, normal, centre + lumen[:, None] * rays, centre + outer[:, None] * rays)
        )
    return sections


def _contour_error_mm(u: RandomSource, size_mm: float) -> Array:
    harmonics = u.generator.normal(0, size_mm * RAYS / 4, (4, 2)) @ [1, 1j]
    return np.fft.irfft(harmonics, RAYS)
