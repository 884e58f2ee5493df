"""One image volume, with its place in the patient."""

import hashlib
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from polarwall.core.geometry import BACK, HEAD, LEFT, Array, Grid

if TYPE_CHECKING:
    from pydicom import Dataset

    from polarwall.core.contrasts import Series

THICK_SLICE_MM = 1.25  # Further apart than this, slices are too coarse to reformat, so sections stay in them.
MEASURABLE_SLICE_MM = 3.0
MEASURABLE_PIXEL_MM = 0.8
FINGERPRINT_STRIDE = 4


class FileFormat(StrEnum):
    DICOM = "DICOM"
    NIFTI = "NIfTI"
    NRRD = "NRRD"
    METAIMAGE = "MetaImage"


@dataclass(frozen=True, eq=False)
class NiftiSpaces:
    """The two spaces of a NIfTI file. Programs differ in which they follow, so an overlay must state both alike."""

    lps_to_sform: Array  # 4 × 4, from LPS mm. Times a grid's affine, it is that grid's sform.
    sform_code: int
    lps_to_qform: Array
    qform_code: int
    unit: str  # As NiBabel names it.


@dataclass(frozen=True, eq=False)
class Source:
    """What the files say of a scan. `images` holds DICOM headers, and so the only patient identifiers."""

    series_uid: str | None = None
    series_number: int | None = None
    description: str | None = None
    contrast: str | None = None
    scanner: str | None = None
    laterality: str | None = None  # L or R, for a scan of one limb.
    images: tuple["Dataset", ...] = field(default=(), repr=False)
    file_format: FileFormat | None = field(default=None, repr=False)  # None for a scan that was made in memory.
    nifti_spaces: NiftiSpaces | None = field(default=None, repr=False)
    is_ct: bool = field(default=False, repr=False)  # Only tracing reads CT.

    @property
    def is_converted(self) -> bool:
        """Whether it was read from NIfTI, NRRD or MetaImage, so that a program, not a scanner, wrote its affine."""
        return self.file_format not in (None, FileFormat.DICOM)


@dataclass(frozen=True, eq=False)
class Scan:
    """`voxels` is a 3D array in any axis order; the 4 × 4 `affine` takes its indices to LPS mm."""

    voxels: Array = field(repr=False)
    affine: Array
    source: Source = field(default_factory=Source)
    others: tuple["Series", ...] = field(default=(), repr=False)  # The other series of its exam.

    @property
    def grid(self) -> Grid:
        return Grid(self.voxels.shape, self.affine)

    @property
    def slice_axis(self) -> int | None:
        """The array axis across thick slices or a single one, or None in a 3D scan."""
        if 1 in self.voxels.shape:
            return self.voxels.shape.index(1)
        spacing = self.grid.spacing_mm
        return int(spacing.argmax()) if spacing.max() > THICK_SLICE_MM else None

    @property
    def wall_is_measurable(self) -> bool:
        """Whether the voxels are fine enough for a wall of about a millimetre."""
        _, pixel_mm, slice_mm = np.sort(self.grid.spacing_mm).round(3)
        return bool(pixel_mm <= MEASURABLE_PIXEL_MM and slice_mm <= MEASURABLE_SLICE_MM)

    @property
    def fingerprint(self) -> str:
        """Tells scans apart by their voxels, in whatever order and type those were stored."""
        some = self.upright().voxels[:, ::FINGERPRINT_STRIDE, ::FINGERPRINT_STRIDE]
        return hashlib.sha256(np.ascontiguousarray(some, "<f4").data).hexdigest()

    def upright(self) -> "Scan":
        """The same voxels, as a view whose indices rise as nearly as they can to the head, back and left."""
        cosines = np.stack([HEAD, BACK, LEFT]) @ self.grid.axes.T
        up = int(np.abs(cosines[0]).argmax())
        back, left = sorted({0, 1, 2} - {up}, key=lambda axis: abs(cosines[2, axis]))
        order = [up, back, left]
        return self.reordered(order, np.where(cosines[[0, 1, 2], order] < 0, -1, 1).tolist())

    def reordered(self, order: list[int], steps: list[int]) -> "Scan":
        """The same voxels, as a view with its axes in `order`, and then reversed where `steps` is −1."""
        voxels = self.voxels.transpose(order)[:: steps[0], :: steps[1], :: steps[2]]
        corner = np.where(np.less(steps, 0), np.array(voxels.shape) - 1, 0)
        grid = Grid(voxels.shape, self.affine[:, [*order, 3]]).part(corner, voxels.shape, steps)
        return replace(self, voxels=voxels, affine=grid.affine)
