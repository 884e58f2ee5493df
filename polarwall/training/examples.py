"""Labelled examples from one simulated neck: a slab for the three finding networks, or sections for the polar one."""

from dataclasses import replace

import numpy as np

from polarwall.core.artery import Name, Side
from polarwall.core.geometry import BACK, HEAD, LEFT, Array, Grid, arc_length_mm, plane_axes, ray_directions
from polarwall.core.scan import Scan
from polarwall.localisation.stack import axial_stack
from polarwall.networks.shapes import NAMES, PATCH_CONTEXT, PATCH_PIXEL_MM, PATCH_PIXELS, REACH_MM, STACK_PIXEL_MM, Kind
from polarwall.segmentation.patches import patches_along
from polarwall.segmentation.planes import planes_along, smoothed
from polarwall.settings import Plane
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.growth import thickened
from polarwall.simulation.lumens import true_lumens
from polarwall.simulation.neck import Neck
from polarwall.simulation.other_bodies import draw_other_body
from polarwall.simulation.protocols import draw_axes
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.scanner import Scanner
from polarwall.simulation.truth import crossing_levels_mm, extent_mm, true_centres_mm, true_contours, true_radii_mm
from polarwall.simulation.tube import LEVELS_MM, Tube
from polarwall.training.subjects import as_phantom, draw_protocol, draw_subject, filtered, plain

SLAB_SLICES = 8
SLAB_SHAPE = (SLAB_SLICES, 160, 224)
DEPTH_STEP_MM = 1 / 16
NO_NECK_SHARE = 0.05
LOOP_SHARE = 0.08  # Of slabs: those aimed at a loop, where the artery runs level and downwards.
SLAB_RAYS = 24
SECTION_RAYS = 96
SECTIONS_A_NECK = 14
STRETCH_SLICES = 10
STRETCH_MM = 23
STEEP_SHARE = 0.2  # Of stacks: those whose slices lie askew, so that their thickness smears the wall.
STEEP_TILT = 0.9
PHANTOM_SHARE = 0.18
PLAIN_SHARE = 0.1
FILTERED_SHARE = 0.08
THICKENED_SHARE = 0.3  # Of necks: those with a wall that is thicker all round.
ABSENT = -1
# Two more of a slab's names and kinds, for a site's labels. A lumen that is labelled has a name above ABSENT.
UNKNOWN = ABSENT - 1
COMMON_OR_INTERNAL = len(NAMES)
UNNAMED_CAROTID = len(Kind)

# A slab's lumens are the right main and external arteries, then the left. Points are row, column.
SLAB = np.dtype(
    [
        ("image", np.float16, SLAB_SHAPE),
        ("depths", np.int8, SLAB_SHAPE),  # In steps of DEPTH_STEP_MM. With the next two, see `true_lumens`.
        ("kinds", np.int8, SLAB_SHAPE),
        ("vessels", np.uint8, SLAB_SHAPE),
        ("lumens", np.float32, (SLAB_SLICES, 4, SLAB_RAYS, 2)),
        ("half_widths_mm", np.float32, (SLAB_SLICES, 4)),
        ("names", np.int8, (SLAB_SLICES, 4)),
        ("bright", np.bool_),
    ],
    align=True,
)
SECTION = np.dtype(
    [("image", np.float16, (PATCH_CONTEXT, PATCH_PIXELS, PATCH_PIXELS)), ("radii_mm", np.float32, (2, SECTION_RAYS))]
)


def slab(u: RandomSource) -> Array:
    at_loop = u.coin(LOOP_SHARE)
    neck, scanner, spacing = draw_subject(
        u,
        draw_protocol(u, routine=0.17),
        bright_blood=0.05,
        occluded=0.2,
        absent=0.06,
        loop=float(at_loop),
        one_sided=0.25,
    )
    level = u(-12, 25) if u.coin(0.6) else u(-90, 85) if u.coin(0.85) else u(-150, 150)
    level = u(32, 55) if at_loop else level
    middle, axes = [u(-12, 12) + u.sometimes(0.06, -50, 50), u(-30, 5), level], draw_axes(u)
    if u.coin(NO_NECK_SHARE):
        neck, axes = draw_other_body(u), np.roll(axes, u.count(1, 2) * u.coin(0.3), axis=0)
    stack = scanned_stack(u, neck, scanner, spacing, Grid.around(middle, axes, 1, SLAB_SHAPE))
    depths, kinds, vessels = true_lumens(neck, stack.grid)

    record = np.zeros(1, SLAB)
    record["image"], record["names"], record["bright"] = stack.voxels, ABSENT, neck.contrast.blood_is_bright
    record["depths"] = (depths / DEPTH_STEP_MM).round().clip(max=np.iinfo(np.int8).max)
    record["kinds"], record["vessels"] = kinds, vessels
    for carotid in neck.carotids:
        for external in (False, True):
            _label_slab(record[0], stack.grid, carotid, external)
    return record


def scanned_stack(u: RandomSource, neck: Neck, scanner: Scanner, spacing_mm: Array, place: Grid) -> Scan:
    """An axial stack with the middle, the axes and the shape of `place`, for far less than a whole scan costs."""
    scanner, spacing_mm = _only_what_the_stack_keeps(scanner, spacing_mm)
    size_mm = np.multiply(place.shape, [spacing_mm[0] if scanner.excites_slices else 2, STACK_PIXEL_MM, STACK_PIXEL_MM])
    grid = Grid.around(place.middle_mm, place.axes, spacing_mm, np.ceil(size_mm / spacing_mm - 1e-6))
    image = scanner.acquire(neck, grid, u)
    upright = Grid.around(np.zeros(3), np.stack([HEAD, BACK, LEFT]), spacing_mm, grid.shape)
    stack = axial_stack(Scan(image, upright.affine))
    slices, rows, columns = place.shape
    return Scan(stack.voxels[:slices, :rows, :columns], grid.affine @ np.linalg.solve(upright.affine, stack.affine))


def _only_what_the_stack_keeps(scanner: Scanner, spacing_mm: Array) -> tuple[Scanner, Array]:
    """Finer detail costs three times as much to paint, and is averaged away."""
    thickness, back, left = scanner.resolution_mm
    resolution = (max(thickness, 1.1), max(back, 0.62), max(left, 0.62))
    noise = scanner.noise * (np.prod(scanner.resolution_mm) / np.prod(resolution)) ** 0.25
    coarse = replace(scanner, resolution_mm=resolution, noise=float(noise), oversampling=1.15)
    return coarse, np.maximum(spacing_mm, [1, 0.5, 0.5])


def _label_slab(record: np.void, grid: Grid, carotid: Carotid, external: bool) -> None:
    normal, slot = grid.axes[0], 2 * (carotid.side == Side.LEFT) + external
    planes = grid.to_mm(np.arange(SLAB_SLICES)[:, None] * [1, 0, 0])
    tube = carotid.external if external else carotid.main
    starts = tube.centre_at(crossing_levels_mm(tube, normal, planes))
    low, high = extent_mm(carotid, external)
    slices = np.flatnonzero(
        grid.contains(starts) & (starts[:, 2] > low - 2 * (not external)) & (starts[:, 2] < high + 2)
    )
    if not len(slices):
        return
    centres, radii = true_contours(carotid, starts[slices], np.tile(normal, (len(slices), 1)), SLAB_RAYS)
    lumens = centres[:, None] + radii[:, 0, :, None] * (ray_directions(SLAB_RAYS) @ plane_axes(normal))
    branch = NAMES.index(Name.ECA if external else Name.ICA)
    record["lumens"][slices, slot] = grid.to_index(lumens)[..., 1:]
    record["half_widths_mm"][slices, slot] = radii[:, 1].max(axis=1)
    record["names"][slices, slot] = np.where(starts[slices, 2] > carotid.apex_mm, branch, NAMES.index(Name.CCA))


def sections(u: RandomSource) -> Array:
    """A few sections of one stretch of artery, as analysis would cut them."""
    is_phantom, is_plain, side = u.coin(PHANTOM_SHARE), u.coin(PLAIN_SHARE), u.count(0, 1)
    neck, scanner, spacing = draw_subject(u, draw_protocol(u, routine=0.03), diseased=0.25 if is_phantom else 0.8)
    neck = plain(u, neck) if is_plain else neck
    scanner = filtered(u, scanner, u(0.4, 0.7)) if u.coin(FILTERED_SHARE) else scanner
    if is_phantom:
        neck, scanner = as_phantom(u, neck, scanner)
    if u.coin(0.65 if is_plain or is_phantom else THICKENED_SHARE):
        neck = thickened(neck, neck.carotids[side].side, u(-15, 15), u.log(8, 240), 2 * u(0, 1) ** 1.5)
    carotid, external = neck.carotids[side], u.coin(0.2)
    axes = draw_axes(u, STEEP_TILT) if scanner.excites_slices and u.coin(STEEP_SHARE) else draw_axes(u)
    tube, (low, high) = carotid.external if external else carotid.main, extent_mm(carotid, external)
    level = float(np.clip(_draw_level(u, tube, carotid.divider_mm, low, high), low, high))
    count, step_mm = (STRETCH_SLICES, spacing[0]) if scanner.excites_slices else (STRETCH_MM, 1)
    steps = (np.arange(count) - (count - 1) / 2) * step_mm
    levels = crossing_levels_mm(tube, axes[0], tube.centre_at(np.array(level)) + steps[:, None] * axes[0])
    grid = _grid_around(tube.centre_at(levels), axes, spacing, count if scanner.excites_slices else None)
    plane = Plane.ACQUIRED if scanner.excites_slices or u.coin(0.1) else Plane.NORMAL
    if plane == Plane.NORMAL:
        along = arc_length_mm(tube.centre_at(LEVELS_MM))
        levels = np.interp(np.interp(level, LEVELS_MM, along) + steps, along, LEVELS_MM)
    levels = levels[(levels >= low) & (levels <= high)]
    if not len(levels):
        return np.zeros(0, SECTION)
    scan = Scan(scanner.acquire(neck, grid, u), grid.affine)

    # Analysis knows the artery's path only roughly.
    normals = tube.tangent_at(levels) if plane == Plane.NORMAL else np.tile(axes[0], (len(levels), 1))
    path = true_centres_mm(carotid, tube.centre_at(levels), plane_axes(normals))
    path += np.einsum("pi,pix->px", u.generator.normal(0, u(0, 0.25), (len(path), 2)), plane_axes(normals))
    planes = planes_along(path if scanner.excites_slices else smoothed(path), scan, plane)
    middling = np.hanning(len(path) + 2)[1:-1] + 0.1  # Most sections have neighbours on both sides.
    chosen = u.generator.choice(len(path), min(SECTIONS_A_NECK, len(path)), replace=False, p=middling / middling.sum())
    records = np.zeros(len(chosen), SECTION)
    records["image"] = patches_along(scan, planes)[chosen]
    radii = records["radii_mm"] = true_radii_mm(carotid, planes.centres_mm[chosen], planes.axes[chosen], SECTION_RAYS)
    return records[(radii.min(axis=(1, 2)) > 0.1) & (np.quantile(radii[:, 1], 0.95, axis=1) < REACH_MM)]


def _grid_around(points_mm: Array, axes: Array, spacing_mm: Array, slices: int | None) -> Grid:
    """Just large enough for the patches around the points."""
    along_axes = points_mm @ axes.T
    shape = np.ceil((np.ptp(along_axes, axis=0) + PATCH_PIXELS * PATCH_PIXEL_MM * np.array([0.3, 1, 1])) / spacing_mm)
    shape[0] = slices or shape[0]
    return Grid.around((along_axes.min(axis=0) + along_axes.max(axis=0)) / 2 @ axes, axes, spacing_mm, shape)


def _draw_level(u: RandomSource, tube: Tube, divider_mm: float, low: float, high: float) -> float:
    """Plaques and bifurcations are a small part of an artery's length, but most of what there is to learn."""
    if u.coin(0.5):
        return float(LEVELS_MM[(tube.outer_mm - tube.lumen_mm).max(axis=1).argmax()]) + u(-3, 3)
    return divider_mm + u(-14, 18) if u.coin(0.4) else u(low, high)
