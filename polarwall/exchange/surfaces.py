"""Closed surfaces of each side's lumen and outer wall, as STL.

The contours are lofted as a distance field, so that the branches merge at the bifurcation with no seam to stitch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.geometry import Array, Grid, plane_axes
from polarwall.exchange.tubes import Tube, are_joined, tubes_of
from polarwall.outputs.stl import stl_bytes

PARTS = ("lumen", "outer")
PATTERNS = tuple(f"{side}-{part}.stl" for side in Side for part in PARTS)
STEP_MM = 0.25
FAR_MM = 1.0  # The field is cut off at this distance from a surface.
NEAREST_MM = 0.005  # A surface through a grid point would give triangles with no area.
NOT_BRIDGED = "A stretch that was not seen is left out until a reader has accepted or corrected it."


@dataclass(frozen=True, eq=False)
class _Ring:
    """One contour of a section."""

    centre_mm: Array
    forward: Array  # The normal of its plane, turned the way that the artery runs.
    points_mm: Array
    is_common: bool  # Whether it lies below the bifurcation.

    def height_mm(self, points_mm: Array) -> Array:
        return (points_mm - self.centre_mm) @ self.forward

    def outside_mm(self, offsets_mm: Array) -> Array:
        """How far beyond the contour each offset from its centre reaches, within its plane."""
        to_complex = plane_axes(self.forward).T @ [1, 1j]
        contour, offsets = (self.points_mm - self.centre_mm) @ to_complex, offsets_mm @ to_complex
        return np.abs(offsets) - np.interp(np.angle(offsets), np.angle(contour), np.abs(contour), period=2 * np.pi)


@dataclass(frozen=True, eq=False)
class _Span:
    """The vessel between two rings."""

    start: _Ring
    end: _Ring
    is_first: bool  # If so, it is closed by a flat cap, as is the last.
    is_last: bool

    @property
    def drift_mm(self) -> Array:
        """How the shape moves as it changes. At the bifurcation it narrows to a branch where that already lies."""
        step_mm = self.end.centre_mm - self.start.centre_mm
        if self.start.is_common and not self.end.is_common and self.start.outside_mm(step_mm) < 0:
            return (step_mm @ self.start.forward) * self.start.forward
        return step_mm


def stl_files(arteries: Sequence[Artery]) -> tuple[dict[str, bytes], list[str]]:
    """By name, and what their user should know."""
    files, remarks = {}, []
    for side in Side:
        for part in PARTS:
            if spans := [*_side_spans(arteries, side, part)]:
                triangles, pieces = _surface(spans)
                files[f"{side}-{part}.stl"] = stl_bytes(triangles)
                if pieces > 1:
                    remarks.append(f"The {side} {part} surface is in {pieces} pieces. {NOT_BRIDGED}")
    return files, remarks


def _side_spans(arteries: Sequence[Artery], side: Side, part: str) -> Iterator[_Span]:
    tubes = [
        tube
        for names in ([Name.CCA, Name.ICA], [Name.CAROTID], [Name.OTHER])
        for tube in tubes_of(arteries, side, names)
    ]
    for tube in tubes:
        yield from _spans(tube, part)
    roots = [tube[-1] for tube in tubes_of(arteries, side, [Name.CCA])[-1:]]
    for tube in tubes_of(arteries, side, [Name.ECA]):
        if roots and are_joined(roots[0], tube[0]):
            yield from _spans([roots.pop(), *tube], part, is_branch=True)
        else:
            yield from _spans(tube, part)


def _spans(tube: Tube, part: str, is_branch: bool = False) -> list[_Span]:
    """A tube reaches half a section's length beyond each end. A branch starts within the artery that it leaves."""
    centres_mm = np.array([section.centre_mm for section in tube])
    travels = np.gradient(centres_mm, axis=0) if len(tube) > 1 else [tube[0].direction]
    rings = [
        _Ring(
            each.centre_mm,
            each.normal * np.copysign(1, each.normal @ travel),
            getattr(each, f"{part}_mm"),
            each.position_mm < 0,
        )
        for each, travel in zip(tube, travels, strict=True)
    ]
    before = [] if is_branch else [_moved(rings[0], tube[0], -0.5)]
    rings = [*before, *rings, _moved(rings[-1], tube[-1], 0.5)]
    return [_Span(start, end, start in before, end is rings[-1]) for start, end in pairwise(rings)]


def _moved(ring: _Ring, section: Section, lengths: float) -> _Ring:
    by_mm = section.direction * np.sign(section.direction @ ring.forward) * lengths * section.length_mm
    return replace(ring, centre_mm=ring.centre_mm + by_mm, points_mm=ring.points_mm + by_mm)


def _surface(spans: list[_Span]) -> tuple[Array, int]:
    """[triangle, corner, 3], turning anticlockwise seen from outside; and the number of separate bodies."""
    corners_mm = np.concatenate([_bounds_mm(span) for span in spans])
    low_mm, high_mm = corners_mm.min(axis=0) - 2 * STEP_MM, corners_mm.max(axis=0) + 2 * STEP_MM
    grid = Grid.around((low_mm + high_mm) / 2, np.eye(3), STEP_MM, np.ceil((high_mm - low_mm) / STEP_MM) + 1)
    field = np.full(grid.shape, FAR_MM, np.float32)
    for span in spans:
        box = tuple(map(slice, *grid.to_index(_bounds_mm(span)).round().astype(int)))
        points_mm = grid.to_mm(np.moveaxis(np.mgrid[box], 0, -1))
        np.minimum(field[box], _outside_mm(span, points_mm).clip(-FAR_MM), out=field[box])
    field[np.abs(field) < NEAREST_MM] = -NEAREST_MM
    vertices, faces, _, _ = marching_cubes(field, 0)
    return grid.to_mm(vertices)[faces], ndimage.label(field < 0, np.ones((3, 3, 3)))[1]


def _bounds_mm(span: _Span) -> Array:
    points_mm = np.concatenate([span.start.points_mm, span.end.points_mm])
    return np.array([points_mm.min(axis=0) - FAR_MM, points_mm.max(axis=0) + FAR_MM])


def _outside_mm(span: _Span, points_mm: Array) -> Array:
    """Negative within the span. Its centre and its shape change linearly from one ring to the other."""
    past_start, before_end = span.start.height_mm(points_mm), -span.end.height_mm(points_mm)
    shares = (past_start / np.maximum(past_start + before_end, NEAREST_MM)).clip(0, 1)
    at_start_mm = points_mm - shares[..., None] * span.drift_mm
    from_start_mm = span.start.outside_mm(at_start_mm - span.start.centre_mm)
    from_end_mm = span.end.outside_mm(at_start_mm + span.drift_mm - span.end.centre_mm)
    outside_mm = (1 - shares) * from_start_mm + shares * from_end_mm
    for depth_mm, is_cap in ((past_start, span.is_first), (before_end, span.is_last)):
        outside_mm = np.maximum(outside_mm, -depth_mm) if is_cap else np.where(depth_mm >= 0, outside_mm, FAR_MM)
    return outside_mm
