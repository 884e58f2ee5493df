"""A labelled scan as the same records that simulation gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from skimage.draw import polygon2mask
from skimage.measure import subdivide_polygon

from polarwall.core.artery import Name, Section, Side
from polarwall.core.geometry import Array, plane_axes, ray_directions
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Run
from polarwall.evaluation.metrics import radii_mm
from polarwall.localisation.stack import axial_stack
from polarwall.measurement.contours import area_mm2
from polarwall.measurement.dice import in_plane
from polarwall.networks.shapes import NAMES, PATCH_CONTEXT_MM, REACH_MM, STACK_PIXEL_MM, Kind
from polarwall.segmentation.patches import STEEPEST_COSINE, patches_along
from polarwall.segmentation.planes import Planes, tangents_along
from polarwall.simulation.lumens import OUTSIDE_MM
from polarwall.training.examples import (
    ABSENT,
    COMMON_OR_INTERNAL,
    DEPTH_STEP_MM,
    SECTION,
    SECTION_RAYS,
    SLAB,
    SLAB_RAYS,
    SLAB_SHAPE,
    SLAB_SLICES,
    UNKNOWN,
    UNNAMED_CAROTID,
)

STRETCH_MM = 8.0  # On either side of a label: as far as a patch reaches.
SIDES_APART_MM = 25.0
LABELLED_WALL_MM = 1.2
SLICES_BELOW = 2  # A slab starts this far below its first label, which so has all its neighbours.


def sections(runs: Sequence[Run], scan: Scan) -> Array:
    """`scan` is prepared. A label that rays cannot follow gives no record."""
    records = []
    for run in runs:
        for label, tangent in zip(run.sections, _tangents(run, scan), strict=True):
            radii = np.array([radii_mm(contour, SECTION_RAYS) for contour in in_plane(label, label)])
            if radii.min() > 0 and np.quantile(radii[1], 0.95) < REACH_MM:
                records.append((_gain_one(_patch(label, tangent, run, scan)), radii))
    return np.array(records, SECTION)


def _gain_one(image: Array) -> Array:
    """The networks take any gain, but float16 does not."""
    return image / max(float(image.mean()), np.finfo(np.float32).tiny)


def _tangents(run: Run, scan: Scan) -> Array:
    return tangents_along(np.array([label.centre_mm for label in run.sections]), scan)


def _patch(label: Section, tangent: Array, run: Run, scan: Scan) -> Array:
    """[context, row, column], as analysis would cut it from a centreline through the labels nearby."""
    step_mm = PATCH_CONTEXT_MM if scan.slice_axis is None else scan.grid.spacing_mm[scan.slice_axis]
    reach = int(np.ceil(STRETCH_MM / step_mm))
    heights = np.arange(-reach, reach + 1) * step_mm
    tangent = tangent if tangent @ label.normal > STEEPEST_COSINE else label.normal
    offsets = np.array([each.centre_mm for each in run.sections]) - label.centre_mm
    rises, apart = offsets @ label.normal, np.linalg.norm(offsets, axis=1)
    near = offsets[(apart < 2 * STRETCH_MM) & (np.abs(rises) >= STEEPEST_COSINE * apart)]
    near = near[np.argsort(near @ label.normal)]
    onward = 2 * STRETCH_MM * tangent / (tangent @ label.normal)
    path = np.vstack([near[0] - onward, near, near[-1] + onward])
    centres = label.centre_mm + np.stack([np.interp(heights, path @ label.normal, axis) for axis in path.T], axis=1)
    within = scan.grid.contains(centres)
    normals, tangents = (np.tile(vector, (within.sum(), 1)) for vector in (label.normal, tangent))
    return patches_along(scan, Planes(centres[within], normals, tangents, plane_axes(normals)))[within[:reach].sum()]


def slab(runs: Sequence[Run], scan: Scan) -> Array:
    """None where nothing shows the labels' side."""
    stack = axial_stack(scan)
    labels = _by_slice_and_slot(runs, scan, stack)
    count, records, waiting = len(stack.voxels), [], sorted({index for index, _ in labels})
    while waiting:
        first = max(min(waiting[0] - SLICES_BELOW, count - SLAB_SLICES), 0)
        own = {
            (index - first, slot): each for (index, slot), each in labels.items() if 0 <= index - first < SLAB_SLICES
        }
        records.append(_slab(stack.voxels[np.arange(first, first + SLAB_SLICES).clip(0, count - 1)], own))
        waiting = [index for index in waiting[1:] if index >= first + SLAB_SLICES - SLICES_BELOW]
    return np.concatenate([np.zeros(0, SLAB), *records], dtype=SLAB)


def _slab(slices: Array, labels: dict[tuple[int, int], tuple[Array, float, int]]) -> Array:
    middle = np.mean([lumen for lumen, _, _ in labels.values()], axis=(0, 1))
    rows, columns = shape = np.array(SLAB_SHAPE[1:])
    corner = np.minimum(middle.astype(int) - shape // 2, slices.shape[1:] - shape).clip(0)
    image = _gain_one(slices[:, corner[0] :, corner[1] :][:, :rows, :columns])
    record = np.zeros(1, SLAB)
    record["image"][0, :, : image.shape[1], : image.shape[2]] = image
    record["names"], record["kinds"], record["depths"] = UNKNOWN, UNKNOWN, OUTSIDE_MM / DEPTH_STEP_MM
    for (index, slot), (lumen, half_width_mm, name) in labels.items():
        record["lumens"][0, index, slot], record["half_widths_mm"][0, index, slot] = lumen - corner, half_width_mm
        record["names"][0, index, slot] = name
        _rasterise(record[0], index, lumen - corner, slot, name)
    main, external = record["names"][..., ::2], record["names"][..., 1::2]
    external[(main == NAMES.index(Name.CCA)) & (external == UNKNOWN)] = ABSENT
    return record


def _rasterise(record: np.void, index: int, lumen: Array, slot: int, name: int) -> None:
    """A label tells what lies in its lumen and in the wall just around it. Of other vessels it says nothing."""
    pixels = np.moveaxis(np.indices(SLAB_SHAPE[1:]), 0, -1)
    distance_mm = KDTree(subdivide_polygon(np.vstack([lumen, lumen[:1]]), 1)).query(pixels)[0] * STACK_PIXEL_MM
    depth_mm = np.where(polygon2mask(SLAB_SHAPE[1:], lumen), distance_mm, -distance_mm)
    depths = (depth_mm / DEPTH_STEP_MM).round().clip(-127, 127)
    own = (depth_mm > -LABELLED_WALL_MM) & (depths > record["depths"][index])
    record["depths"][index][own], record["vessels"][index][own] = depths[own], slot + 1
    record["kinds"][index][own] = UNNAMED_CAROTID if name == COMMON_OR_INTERNAL else Kind[NAMES[name]]


def _by_slice_and_slot(runs: Sequence[Run], scan: Scan, stack: Scan) -> dict[tuple[int, int], tuple[Array, float, int]]:
    """The lumen [ray, 2] in the stack's rows and columns, the half-width and the name, from the nearest label."""
    grid, labels = stack.grid, {}
    normal = grid.axes[0]
    for run, slot in _slots(runs):
        places = grid.to_index([label.centre_mm for label in run.sections])[:, 0]
        tangents = _tangents(run, scan)
        for at in np.argsort(-np.abs(places - places.round())):
            index, label, name = round(places[at]), run.sections[at], run.names[at]
            if 0 <= index < grid.shape[0] and tangents[at] @ normal > STEEPEST_COSINE:
                rise_mm = (index - places[at]) * grid.spacing_mm[0]
                centre = label.centre_mm + rise_mm * tangents[at] / (tangents[at] @ normal)
                plane = replace(label, centre_mm=centre, normal=normal)
                contours = in_plane(replace(label, direction=tangents[at]), plane)
                lumen, outer = (radii_mm(contour, SLAB_RAYS) for contour in contours)
                points = centre + lumen[:, None] * ray_directions(SLAB_RAYS) @ plane_axes(normal)
                code = NAMES.index(Name.ECA if slot % 2 else name) if slot % 2 or name in NAMES else COMMON_OR_INTERNAL
                labels[index, slot] = grid.to_index(points)[:, 1:], float(outer.max()), code
    return labels


def _slots(runs: Sequence[Run]) -> Iterator[tuple[Run, int]]:
    """Where the labels do not say, sides come from lying far apart, and a side's largest artery is its main one."""
    x_mm = {run: np.median([label.centre_mm[0] for label in run.sections]) for run in runs}
    low, high = min(x_mm.values()), max(x_mm.values())
    taken = set()
    for run in sorted(runs, key=lambda run: -sum(area_mm2(in_plane(each, each)[0]) for each in run.sections)):
        if run.side or high - low > SIDES_APART_MM:
            left = run.side == Side.LEFT if run.side else bool(x_mm[run] > (low + high) / 2)
            yield run, 2 * left + (left in taken if run.external is None else run.external)
            taken.add(left)
