"""Painted voxels to contours, in the most nearly axial slices of their own grid."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from polarwall.core.artery import Name, Section, Side
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Run
from polarwall.evaluation.labels.drawing import UnusableError, drawn_run, drawn_section
from polarwall.evaluation.labels.stated import Meaning, Meanings
from polarwall.measurement.contours import area_mm2, centroid_mm

MARGIN = 4  # Pixels, for the blur.
BLUR = 0.7  # Pixels. It takes the stairs out of a contour.
WALLED = 0.75  # The least share of a lumen's rim that must be wall. With less, the slice was only partly painted.
MOST_LUMENS = 12  # In one slice.
SWERVE_MM, SWERVE_SLOPE = 4.0, 0.5  # How far sideways the next label of an artery may lie: at once, and for each mm.

Artery = tuple[Side | None, bool | None]  # And whether it is the external.


@dataclass(frozen=True, eq=False)
class _Lumen:
    meaning: Meaning
    mask: Array


def runs_in(painted: Scan, meanings: Meanings) -> tuple[list[Run], Counter[str]]:
    """A wall may be painted as a ring or as a disc under its lumen. A ring with no lumen value holds its lumen."""
    painted, notes = painted.upright(), Counter[str]()
    used = {value: meaning for value, meaning in meanings.items() if meaning and value}
    chains: dict[Artery, list[list[tuple[Name, Section]]]] = {}
    for index in np.flatnonzero(painted.voxels.any(axis=(1, 2))):
        rows, columns = ndimage.find_objects((painted.voxels[index] != 0).view(np.uint8))[0]
        values = np.pad(painted.voxels[index, rows, columns], MARGIN)
        grid = painted.grid.part([index, rows.start - MARGIN, columns.start - MARGIN], (1, *values.shape))
        for lumen, outer in _vessels(values, used, grid):
            try:
                named = lumen.meaning.name or Name.CAROTID, _section(lumen.mask, outer, grid)
            except UnusableError as reason:
                notes[f"left out: {reason}"] += 1
            else:
                _extend(chains.setdefault((lumen.meaning.side, lumen.meaning.external), []), named)
    return [drawn_run(*artery, chain) for artery, own in chains.items() for chain in own], notes


def _vessels(values: Array, meanings: dict[int, Meaning], grid: Grid) -> Iterator[tuple[_Lumen, Array]]:
    """Each lumen, and all within its outer boundary. Wall that two lumens could own goes to the nearer."""
    masks = [(meaning, mask) for value, meaning in meanings.items() if (mask := values == value).any()]
    walls = [(meaning, mask) for meaning, mask in masks if meaning.wall]
    if all(meaning.wall for meaning in meanings.values()):
        masks = [(Meaning(False, each.side, each.name), ndimage.binary_fill_holes(m) & ~m) for each, m in walls]
    lumens = list(_lumens([(meaning, mask) for meaning, mask in masks if not meaning.wall]))
    away = [ndimage.distance_transform_edt(~lumen.mask, grid.spacing_mm[1:]) for lumen in lumens]
    outers = [lumen.mask.copy() for lumen in lumens]
    for meaning, mask in walls:
        if owners := [index for index, lumen in enumerate(lumens) if _may_own(lumen.meaning, meaning)]:
            nearest = np.argmin([away[owner] for owner in owners], axis=0)
            for place, owner in enumerate(owners):
                outers[owner] |= mask & (nearest == place)
    for lumen, outer in zip(lumens, outers, strict=True):
        parts = ndimage.label(outer, np.ones((3, 3)))[0]
        yield lumen, parts == parts[lumen.mask][0]


def _lumens(masks: list[tuple[Meaning, Array]]) -> Iterator[_Lumen]:
    """Where the common carotid turns into the internal, one lumen may hold both values."""
    for artery in dict.fromkeys((meaning.side, meaning.external) for meaning, _ in masks):
        own = [(meaning, mask) for meaning, mask in masks if (meaning.side, meaning.external) == artery]
        parts, count = ndimage.label(np.any([mask for _, mask in own], axis=0))
        if count > MOST_LUMENS:
            raise InputError(f"A slice has {count} separate lumens. Check the values' meanings, and clear any specks.")
        for part in (parts == number for number in range(1, count + 1)):
            yield _Lumen(own[np.argmax([mask[part].sum() for _, mask in own])][0], part)


def _may_own(lumen: Meaning, wall: Meaning) -> bool:
    return all(
        None in pair or pair[0] == pair[1] for pair in ((lumen.side, wall.side), (lumen.external, wall.external))
    )


def _section(lumen: Array, outer: Array, grid: Grid) -> Section:
    if outer[ndimage.binary_dilation(lumen) & ~lumen].mean() < WALLED:
        raise UnusableError("a lumen with no wall around it")
    contours = (grid.to_mm(np.insert(_boundary(mask), 0, 0, axis=1)) for mask in (lumen, outer))
    return drawn_section(next(contours), next(contours), grid.axes[0], float(grid.spacing_mm[0]))


def _boundary(mask: Array) -> Array:
    """[point, 2]: a smooth contour that encloses just the area that was painted."""
    mask = ndimage.binary_fill_holes(mask)
    blurred = ndimage.gaussian_filter(mask.astype(float), BLUR)
    contour = max(find_contours(blurred, min(0.5, 0.75 * blurred.max())), key=len)[:-1]
    middle = centroid_mm(contour)
    return middle + (contour - middle) * np.sqrt(mask.sum() / area_mm2(contour))


def _extend(chains: list[list[tuple[Name, Section]]], named: tuple[Name, Section]) -> None:
    """Adds a section to the chain whose last one lies most nearly below it, or starts a chain."""
    section = named[1]
    offsets = section.centre_mm - np.reshape([chain[-1][1].centre_mm for chain in chains], (-1, 3))
    rises = offsets @ section.normal
    aside = np.linalg.norm(offsets - np.outer(rises, section.normal), axis=1)
    swerves = np.where(rises > section.length_mm / 2, aside / (SWERVE_MM + SWERVE_SLOPE * np.abs(rises)), np.inf)
    if swerves.min(initial=np.inf) < 1:
        chains[swerves.argmin()].append(named)
    else:
        chains.append([named])
