"""Where parallel slices lie. Order and spacing come from their positions, never from their numbers or thickness."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid, unit
from polarwall.reading.frames import Frame

ROUNDING_MM = 0.02  # Some exports keep only two decimals of a position.
SPACING_TOLERANCE = 0.05  # As a share of the spacing.
MAX_SHEAR = 0.003  # Sideways drift per mm of stack that rounded direction cosines can explain.
MISSING_ABOVE = 1.5  # A gap this many times the usual one has room for a slice.
ASSUMED_THICKNESS_MM = 2.0  # For a single slice that states none: the usual 2D protocol.
KIND_KEYWORDS = (  # Slices that differ in any of these are never put in one volume.
    ("SeriesNumber",),
    ("PatientID",),
    ("PatientName",),
    ("ComplexImageComponent",),
    ("EffectiveEchoTime", "EchoTime"),
    ("EchoNumbers",),
    ("TemporalPositionIndex", "TemporalPositionIdentifier"),
    ("PhotometricInterpretation",),
    ("BitsAllocated",),
    ("BitsStored",),
    ("PixelRepresentation",),
)


@dataclass(frozen=True, eq=False)
class Slice:
    frame: Frame
    position_mm: tuple[float, ...]  # Of its first pixel.
    plane: tuple[float, ...]  # Directions along a row and down a column, then mm between rows and between columns.
    size: tuple[int, ...]  # Columns, rows.
    series_uid: str
    kind: Hashable = field(repr=False)
    order: tuple[float, int, str]  # As the scanner numbered it, then by its UID.

    @property
    def identity(self) -> Hashable:
        """Equal for two copies of one file. The UID is not enough: some anonymisers give every file the same."""
        return self.series_uid, self.kind, self.position_mm, self.plane, self.order

    @property
    def normal(self) -> Array:
        return _normal(self.plane)

    @property
    def depth_mm(self) -> float:
        return float(self.normal @ self.position_mm)


def place(frame: Frame) -> Slice:
    size = tuple(int(frame.vector(keyword, 1)[0]) for keyword in ("Columns", "Rows"))
    plane = frame.vector("ImageOrientationPatient", 6) + frame.vector("PixelSpacing", 2)
    if not _is_orthonormal(plane) or min(*size, *plane[6:]) <= 0:
        raise InputError(f"{frame.name} has a sheared or impossible orientation or size. Export the original images.")
    kind = (
        size,
        tuple(map(str, frame.image_type)),
        *(tuple(map(str, frame.values(*keywords))) for keywords in KIND_KEYWORDS),
    )
    order = frame.number("InstanceNumber") or 0, frame.index, frame.text("SOPInstanceUID")
    return Slice(
        frame, frame.vector("ImagePositionPatient", 3), plane, size, frame.text("SeriesInstanceUID"), kind, order
    )


@lru_cache(maxsize=256)  # Every slice of a series asks the same.
def _is_orthonormal(plane: tuple[float, ...]) -> bool:
    axes = np.reshape(plane[:6], (2, 3))
    return np.allclose(axes @ axes.T, np.eye(2), atol=MAX_SHEAR)


@lru_cache(maxsize=256)
def _normal(plane: tuple[float, ...]) -> Array:
    return unit(np.cross(plane[:3], plane[3:6]))


def sort_slices(slices: Sequence[Slice]) -> list[Slice]:
    normal = slices[0].normal
    return sorted(slices, key=lambda part: float(normal @ part.position_mm))


def grid_of(slices: Sequence[Slice]) -> Grid:
    """Indexed [column, row, slice], for sorted slices."""
    first, last = slices[0], slices[-1]
    if last.depth_mm - first.depth_mm > ROUNDING_MM:
        step_mm = np.subtract(last.position_mm, first.position_mm) / (len(slices) - 1)
    else:
        step_mm = first.normal * abs(first.frame.number("SliceThickness") or ASSUMED_THICKNESS_MM)
    in_plane_mm = np.reshape(first.plane[:6], (2, 3)) * [[first.plane[7]], [first.plane[6]]]
    affine = np.eye(4)
    affine[:3] = np.column_stack([*in_plane_mm, step_mm, first.position_mm])
    return Grid((*first.size, len(slices)), affine)


def irregularity(slices: Sequence[Slice]) -> str | None:
    """Why and where sorted slices fail to make a regular volume."""
    if len(slices) == 1:
        return None
    normal = slices[0].normal
    offsets_mm = np.array([part.position_mm for part in slices]) - slices[0].position_mm
    depths_mm = offsets_mm @ normal
    gaps_mm = np.diff(depths_mm)
    usual_mm = np.sort(gaps_mm)[(len(gaps_mm) - 1) // 2]

    def between(gap: int) -> str:
        return f"{slices[gap].frame.name} and {slices[gap + 1].frame.name}"

    if gaps_mm.min() < ROUNDING_MM:
        return (
            f"{between(int(gaps_mm.argmin()))} lie at the same place, and nothing tells them apart. Export one volume."
        )
    uneven_mm = np.abs(depths_mm - np.linspace(0, depths_mm[-1], len(slices))).max()
    if uneven_mm > max(ROUNDING_MM, SPACING_TOLERANCE * usual_mm):
        worst = int(np.abs(gaps_mm - usual_mm).argmax())
        cause = "A slice is missing" if gaps_mm[worst] > MISSING_ABOVE * usual_mm else "The spacing is uneven"
        gap = f"they are {gaps_mm[worst]:.3g} mm apart and others {usual_mm:.3g} mm"
        return f"{cause} between {between(worst)}: {gap}. Export the whole series again."
    drift_mm = np.linalg.norm(offsets_mm - np.outer(depths_mm, normal), axis=1)
    if (drifted := np.flatnonzero(drift_mm > 2 * ROUNDING_MM + MAX_SHEAR * depths_mm)).size:
        shift = f"{slices[int(drifted[0])].frame.name} is shifted sideways by {drift_mm[drifted[0]]:.2g} mm"
        return f"The stack is sheared: {shift}. Export the original images."
    return None
