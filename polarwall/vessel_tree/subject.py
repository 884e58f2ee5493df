"""A photograph or a volume as the network sees it, and the way back to the input's own grid and units."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.resampling import along_axes
from polarwall.core.scan import Scan, Source
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.bone import without_bone
from polarwall.vessel_tree.forest import Forest
from polarwall.vessel_tree.photographs import SUFFIXES, contrast_of, read_photograph, resized

MOST_VOXELS = 300_000_000
FEWEST_SLICES = 8
LONGEST_VOXEL = 6.0  # Times its shortest side.
CUBIC_WITHIN = 0.03
BONE_HU = 800.0  # Enhanced blood seldom reaches this, and most of the cortex of a bone does.


@dataclass(frozen=True, eq=False)
class Subject:
    """Places are column and row in a photograph, and LPS mm in a volume."""

    image: Array = field(repr=False)  # [colour, *pixels], in square or cubic pixels.
    original: Array = field(repr=False)  # [row, column, colour], or the scan's voxels.
    affine: Array  # From the original's indices to places.
    gain: float = 1.0  # Brings the image's values to about 1.
    source: Source = field(default_factory=Source)  # Of a scan.
    bone: Array | None = field(default=None, repr=False)  # Of a CT scan: a mask, on the original's grid.

    @property
    def dims(self) -> int:
        return self.image.ndim - 1

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the original."""
        return self.original.shape[: self.dims]

    @property
    def pixel_size(self) -> float:
        """Of the image, in the places' unit."""
        return float(abs(np.linalg.det(self.affine[:-1, :-1] * self.steps)) ** (1 / self.dims))

    @property
    def steps(self) -> Array:
        """How many of the original's pixels lie along one of the image's, on each axis."""
        return np.divide(self.shape, self.image.shape[1:])

    def placed(self, forest: Forest) -> Forest:
        """From the image's pixels to places."""
        return replace(forest, points=self.to_places(forest.points), radii=forest.radii * self.pixel_size)

    def to_original(self, pixels: Array) -> Array:
        return (pixels + 0.5) * self.steps - 0.5

    def to_places(self, pixels: Array) -> Array:
        return self.to_original(pixels) @ self.affine[:-1, :-1].T + self.affine[:-1, -1]

    def to_pixels(self, places: Array) -> Array:
        indices = (places - self.affine[:-1, -1]) @ np.linalg.inv(self.affine[:-1, :-1]).T
        return (indices + 0.5) / self.steps - 0.5


def read_subject(
    path: Path,
    series: str | None = None,
    voxel_mm: float | None = None,
    vessels: Vessels = Vessels.AUTO,
    bone_hu: float | None = None,
) -> Subject:
    """Of an exam, the angiogram is taken, or the black-blood series if the vessels are to be dark."""
    if path.suffix.lower() in SUFFIXES:
        if (series, voxel_mm, bone_hu) != (None, None, None):
            raise InputError(f"{path} is a photograph, which has no series and no voxels. Leave out those options.")
        return of_photograph(read_photograph(path))
    from polarwall.inputs import read
    from polarwall.reading import read_angiogram

    scan = read(path, series) if vessels == Vessels.DARK else read_angiogram(path, series)
    return of_scan(scan, voxel_mm, BONE_HU if bone_hu is None and scan.source.is_ct else bone_hu)


def view_of(subject: Subject) -> Array:
    """The field of view of a photograph, as a mask on its own grid."""
    return resized(np.abs(subject.image).max(axis=0) > 0, subject.shape) > 0.5


def of_photograph(photograph: Array) -> Subject:
    return Subject(contrast_of(photograph), photograph, np.eye(3)[[1, 0, 2]])


def of_scan(scan: Scan, voxel_mm: float | None = None, bone_hu: float | None = None) -> Subject:
    """Cubic voxels have the volume of the scan's own, unless `voxel_mm` is given. `bone_hu` makes it a CT scan."""
    spacing, voxels = scan.grid.spacing_mm, scan.voxels
    if min(voxels.shape) < FEWEST_SLICES or spacing.max() > LONGEST_VOXEL * spacing.min():
        raise InputError(
            f"Tracing needs at least {FEWEST_SLICES} slices, no further apart than {LONGEST_VOXEL:g} pixels. Give a 3D "
            "scan, or follow one black-blood artery through these slices with `polarwall analyze --start`."
        )
    factors = spacing / (voxel_mm or spacing.prod() ** (1 / 3))
    shape = np.where(np.abs(factors - 1) < CUBIC_WITHIN, voxels.shape, (factors * voxels.shape).round())
    if shape.prod() > MOST_VOXELS or shape.min() < FEWEST_SLICES:
        raise InputError(
            f"That makes {' × '.join(f'{side:.0f}' for side in shape)} voxels. Tracing takes sides of at least "
            f"{FEWEST_SLICES}, and {MOST_VOXELS // 10**6} million in all. Choose another --voxel-mm, or crop the scan."
        )
    bone = None if bone_hu is None else voxels > bone_hu
    image = resampled(voxels if bone is None else without_bone(voxels, bone), tuple(int(side) for side in shape))
    spread = float(image[::5, ::5, ::5].std(dtype=np.float64)) or float(np.ptp(image)) or 1
    return Subject(image[None], voxels, scan.affine, 1 / spread, scan.source, bone)


def resampled(pixels: Array, shape: tuple[int, ...]) -> Array:
    """Linear, with the outer edges of the pixels kept in place."""
    if pixels.shape == shape:
        return pixels
    if pixels.ndim == 2:
        return resized(pixels, shape)
    return along_axes(pixels, [resized(np.eye(old), (new, old)) for new, old in zip(shape, pixels.shape, strict=True)])
