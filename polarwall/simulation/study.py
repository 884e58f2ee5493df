"""A whole simulated study: the scan, and the true contours of its arteries."""

from dataclasses import dataclass, field, replace

import numpy as np

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.geometry import Array, Grid, arc_length_mm, plane_axes, ray_directions
from polarwall.core.quality import Quality
from polarwall.core.scan import Scan
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.neck import Neck, draw_neck
from polarwall.simulation.protocols import PROTOCOLS, Protocol, draw_axes, draw_clinical_scanner, draw_scanner
from polarwall.simulation.random_source import STUDY_STREAM, RandomSource
from polarwall.simulation.scanner import Scanner
from polarwall.simulation.truth import crossing_levels_mm, extent_mm, true_contours
from polarwall.simulation.tube import LEVELS_MM, Tube

WALL_COUNTS = 300  # The stored value of a wall's signal.
TRUE_RAYS = 96
PROTOCOL_TILT = 0.15
LOOP_CHANCE = 0.08


@dataclass(frozen=True, eq=False)
class Study:
    """`truth` holds the sections that lie wholly in view; `lumens_mm` also runs on where arteries fade or leave it."""

    name: str
    protocol: str
    coronal: bool  # Whether the scanner exports it as coronal images, not axial ones.
    scan: Scan
    truth: tuple[Artery, ...]
    lumens_mm: dict[tuple[Side, bool], Array]  # By side and whether external: [point, 4], the centreline and radius.
    thrombi_mm: dict[Side, Array] = field(default_factory=dict)  # The same, above an occlusion.
    quality: Quality = Quality.CLINICAL
    shift_mm: Array = field(default_factory=lambda: np.zeros(3))  # From the neck's own coordinates to the scan's.
    visit: int = 0  # Years since the first scan of this neck.

    @property
    def patient(self) -> str:
        return self.name.removesuffix(f"-{self.visit}") if self.visit else self.name


def name_of(protocol: str, seed: int, case: int, visit: int = 0) -> str:
    return f"{protocol}-{seed}-{case:03}" + (f"-{visit}" if visit else "")


def simulate(protocol: str, seed: int, case: int = 0, visit: int = 0, quality: str = Quality.CLINICAL) -> Study:
    """The same arguments give the same study, which is never one that training has seen.

    Every visit scans the same neck on the same scanner, in another pose and with other noise.
    """
    stream = (STUDY_STREAM, seed, case, *protocol.encode())
    u = RandomSource(*stream)
    neck, scanner, spacing = draw_subject(u, PROTOCOLS[protocol], Quality(quality))
    study = scan_neck(neck, protocol, scanner, spacing, RandomSource(*stream, visit) if visit else u)
    name = name_of(protocol, seed, case, visit)
    coronal = protocol == "merge" and case % 2 == 0
    return replace(study, name=name, coronal=coronal, quality=Quality(quality), visit=visit)


def draw_subject(u: RandomSource, protocol: Protocol, quality: Quality) -> tuple[Neck, Scanner, Array]:
    """A neck, a scanner, and the spacing of its voxels."""
    if quality == Quality.WIDE:
        return draw_neck(u, loop=LOOP_CHANCE), *draw_scanner(u, protocol)
    neck = draw_clinical_neck(u, draw_clinical_contrast(u, protocol), loop=LOOP_CHANCE)
    return neck, *draw_clinical_scanner(u, protocol)


def scan_neck(neck: Neck, protocol: str, scanner: Scanner, spacing_mm: Array, u: RandomSource) -> Study:
    """`u` draws the pose and the noise."""
    axes = draw_axes(u, PROTOCOL_TILT)
    middle = np.array([u(-8, 8), u(-10, 15), u(-8, 8) if scanner.excites_slices else u(-20, 10)])
    if protocol == "merge":
        middle[1], axes = _along_carotids(neck, middle[2])
    grid = Grid.around(middle, axes, spacing_mm, PROTOCOLS[protocol].shape)
    image = scanner.acquire(neck, grid, u)
    image *= WALL_COUNTS
    voxels = image.clip(0, 2**16 - 1, out=image).round(out=image).astype(np.uint16)

    # Nobody lies exactly in the middle of the scanner.
    shift = np.array([u(-35, 35), u(-40, 40), u(-60, 60)])
    affine = grid.affine.copy()
    affine[:3, 3] += shift
    truth = [
        artery
        for carotid in neck.carotids
        for external in (False, True)
        for artery in true_arteries(carotid, external, grid, scanner.excites_slices, shift)
    ]
    lumens = {
        (carotid.side, external): _lumen(carotid, external) + np.append(shift, 0)
        for carotid in neck.carotids
        for external in (False, True)
    }
    thrombi = {
        carotid.side: _thrombus(carotid) + np.append(shift, 0)
        for carotid in neck.carotids
        if np.isfinite(carotid.occluded_above_mm)
    }
    return Study(protocol, protocol, False, Scan(voxels, affine), tuple(truth), lumens, thrombi, shift_mm=shift)


def _along_carotids(neck: Neck, level_mm: float) -> tuple[float, Array]:
    """The y and the axes of a coronal slab, as a radiographer would lay it through both arteries."""
    points = np.concatenate([carotid.main.centre_at(np.arange(-60.0, 60)) for carotid in neck.carotids])
    if len(neck.carotids) == 1:
        points = np.concatenate([points, points * [-1, 1, 1]])
    design = np.stack([np.ones(len(points)), points[:, 0], points[:, 2] - level_mm], axis=1)
    y, per_x, per_z = np.linalg.lstsq(design, points[:, 1])[0]
    back = np.array([-per_x, 1, -per_z]) / np.linalg.norm([per_x, 1, per_z])
    left = plane_axes(back)[0]
    return float(y), np.stack([np.cross(left, back), back, left])


def _lumen(carotid: Carotid, external: bool) -> Array:
    tube, (low, high) = carotid.external if external else carotid.main, carotid.span_mm
    lumen = np.column_stack([tube.centre_at(LEVELS_MM), tube.lumen_mm.mean(axis=1)])
    top = high if external else min(high, carotid.occluded_above_mm)
    return lumen[(lumen[:, 2] >= low) & (lumen[:, 2] <= top) & (lumen[:, 3] > 0)]


def _thrombus(carotid: Carotid) -> Array:
    whole = _lumen(replace(carotid, occluded_above_mm=np.inf), external=False)
    return whole[whole[:, 2] > carotid.occluded_above_mm]


def _levels(tube: Tube, grid: Grid, in_slices: bool) -> Array:
    if in_slices:
        return crossing_levels_mm(tube, grid.axes[0], grid.to_mm(np.arange(grid.shape[0])[:, None] * [1, 0, 0]))
    along = arc_length_mm(tube.centre_at(LEVELS_MM))
    return np.interp(np.arange(0, along[-1]), along, LEVELS_MM)


def true_arteries(carotid: Carotid, external: bool, grid: Grid, in_slices: bool, shift: Array) -> list[Artery]:
    tube, (low, high) = carotid.external if external else carotid.main, extent_mm(carotid, external)
    levels = _levels(tube, grid, in_slices)
    z = tube.centre_at(levels)[:, 2]
    levels = levels[(z >= low) & (z <= high) & (levels < LEVELS_MM[-4])]
    if not len(levels):
        return []
    starts, tangents = tube.centre_at(levels), tube.tangent_at(levels)
    normals = np.tile(grid.axes[0], (len(starts), 1)) if in_slices else tangents
    centres, radii = true_contours(carotid, starts, normals, TRUE_RAYS)
    contours = centres[:, None, None] + radii[..., None] * (ray_directions(TRUE_RAYS) @ plane_axes(normals))[:, None]
    along = arc_length_mm(tube.centre_at(LEVELS_MM))
    positions = np.interp(levels, LEVELS_MM, along) - np.interp(carotid.apex_mm, LEVELS_MM, along)
    lengths = grid.spacing_mm[0] / (tangents @ grid.axes[0]) if in_slices else np.ones(len(starts))
    found: dict[Name, list[Section]] = {}
    for at in np.flatnonzero(grid.contains(contours[:, 1]).all(axis=1)):
        name = Name.ECA if external else Name.ICA if positions[at] > 0 else Name.CCA
        lumen, outer = contours[at] + shift
        section = Section(positions[at], lengths[at], centres[at] + shift, normals[at], tangents[at], lumen, outer)
        found.setdefault(name, []).append(section)
    return [Artery(carotid.side, name, tuple(sections), from_bifurcation=True) for name, sections in found.items()]
