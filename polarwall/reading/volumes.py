"""Formats that hold one volume in one file: NIfTI, NRRD and MetaImage."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import FileFormat, NiftiSpaces, Scan, Source
from polarwall.reading.damage import damaged, printable, refusing_damage
from polarwall.reading.files import on_disk, paths_in
from polarwall.reading.limits import voxel_problem
from polarwall.reading.payload import check_payload
from polarwall.reading.text_headers import mm_per_unit, states_anatomy, text_header

NIFTI_SUFFIXES = (".nii", ".nii.gz")
ITK_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MM_PER_UNIT = {"meter": 1000.0, "mm": 1.0, "micron": 0.001, "unknown": 1.0}
LABEL_WORDS = re.compile(r"[-_. ]?(label[a-z]*|(?<![a-z])(seg(ment[a-z]*)?|mask)s?(?![a-z]))", re.IGNORECASE)
MAX_SKEW = 0.01  # The cosine between two axes that rounding can explain.


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith((*NIFTI_SUFFIXES, *ITK_READERS)) and not os.path.isdir(path)  # noqa: PTH112


def is_label_map(path: Path) -> bool:
    """By its name."""
    return is_volume(path) and bool(LABEL_WORDS.search(path.name))


def is_component_map(path: Path) -> bool:
    """Of a plaque's components, by its name."""
    return is_volume(path) and path.name.lower().startswith("components.")


def volume_at(path: Path) -> Path | None:
    """The volume that `path` is, or the only scan in a folder without DICOM images. None leaves it to DICOM."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise.)
        return path if is_volume(path) else None
    files = [file for file in paths_in(path) if not file.name.startswith(".")]
    volumes = sorted(filter(is_volume, files))
    if not volumes:
        return None
    from polarwall.reading.exam import may_hold_images

    if any(may_hold_images(on_disk(file)) for file in files if not is_volume(file)):
        return None
    scans = [file for file in volumes if not (is_label_map(file) or is_component_map(file))] or volumes
    if len(scans) > 1:
        names = f"{printable(scans[0].name)} and {printable(scans[1].name)}"
        raise InputError(f"{path} holds {len(scans)} volumes, among them {names}. Give the path of one.")
    return scans[0]


def read_volume(path: Path) -> Scan:
    return _read(path, layered=False)[0]


def read_layers(path: Path) -> list[Scan]:
    """A label map: several volumes on one grid, if 3D Slicer saved segments that overlap."""
    return _read(path, layered=True)


def _read(path: Path, layered: bool) -> list[Scan]:
    with refusing_damage(path):
        path.open("rb").close()  # The libraries would call a missing or forbidden file a damaged one.
        voxels, grid, source = _read_itk(path, layered) if path.suffix.lower() in ITK_READERS else _read_nifti(path)
    if voxels.dtype.kind == "f":
        voxels = np.nan_to_num(voxels.astype(np.float32, copy=False), copy=False, posinf=0, neginf=0)
    voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    return [Scan(layer, grid.affine, source) for layer in voxels.reshape((-1, *grid.shape), order="A")]


def _checked_grid(path: Path, shape: tuple[int, ...], affine: Array, greyscale: bool) -> Grid:
    """Everything that can be refused before the voxels are read."""
    if not greyscale:
        raise InputError(f"{path} holds colours, vectors or complex numbers. Save the magnitude image alone.")
    if any(length != 1 for length in shape[3:]):
        raise InputError(f"{path} holds several volumes ({' × '.join(map(str, shape))}). Save the one to analyse.")
    if min(shape) < 1 or not np.isfinite(affine).all():
        raise InputError(damaged(path))
    grid = Grid((*shape, 1, 1)[:3], affine)
    if problem := voxel_problem(grid, path):
        raise InputError(problem)
    if not np.allclose(grid.axes @ grid.axes.T, np.eye(3), atol=MAX_SKEW):
        raise InputError(f"{path} is sheared: its axes are not at right angles. Convert the original images again.")
    return grid


def check_affine(scan: Scan) -> None:
    """The identity, in RAS or LPS, is what a program writes for an array that has lost its geometry."""
    if scan.source.is_converted and any(np.array_equal(scan.affine, each) for each in (np.eye(4), RAS_TO_LPS)):
        raise InputError(
            "The scan's affine is the identity, a placeholder that states no orientation and no voxel size. "
            "Save it with the affine of the original images."
        )


def _unoriented(path: Path) -> InputError:
    cause = f"{path} has no orientation in the patient, so left and right are unknown"
    return InputError(f"{cause}. Convert the original images again, keeping their LPS or RAS space.")


def _read_nifti(path: Path) -> tuple[Array, Grid, Source]:
    import nibabel as nib

    kind = type(nib.load(path))
    with nib.openers.ImageOpener(str(path)) as stream:
        image: Any = kind.from_file_map({"image": nib.FileHolder(fileobj=stream.fobj)}, mmap=False)  # type: ignore
        greyscale = image.get_data_dtype().kind in "iuf"
        grid = _checked_grid(path, image.shape, _nifti_affine(path, image.header), greyscale)
        as_stored = (image.dataobj.slope, image.dataobj.inter) == (1, 0)
        voxels = np.asarray(image.dataobj, None if as_stored else np.float32)
        if stream.read(1):  # Reaching the end also makes gzip check its checksum.
            raise InputError(f"{path} holds more data than its header describes. Convert the original images again.")
    return voxels, grid, Source(file_format=FileFormat.NIFTI, nifti_spaces=_nifti_spaces(image.header, grid))


def _nifti_spaces(header: Any, grid: Grid) -> NiftiSpaces:
    sform_code, qform_code = int(header["sform_code"]), int(header["qform_code"])
    sform = header.get_sform() if sform_code else header.get_qform()
    qform = header.get_qform() if qform_code else sform
    to_index = np.linalg.inv(grid.affine)
    return NiftiSpaces(sform @ to_index, sform_code, qform @ to_index, qform_code, header.get_xyzt_units()[0])


def _nifti_affine(path: Path, header: Any) -> Array:
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code]
    if not forms:
        raise _unoriented(path)
    if np.linalg.det(forms[0]) * np.linalg.det(forms[-1]) < 0:
        raise InputError(f"The sform and qform of {path} disagree on left and right. Convert it again with dcm2niix.")
    affine = RAS_TO_LPS @ forms[0]
    affine[:3] *= MM_PER_UNIT[header.get_xyzt_units()[0]]
    return affine


def _read_itk(path: Path, layered: bool) -> tuple[Array, Grid, Source]:
    try:
        import itk
    except ImportError as error:
        install = 'pip install ".[itk]"'
        raise InputError(f"Reading {path} needs ITK. In polarwall's folder, run: {install}") from error

    header = getattr(itk, ITK_READERS[path.suffix.lower()]).New(FileName=str(path))
    header.ReadImageInformation()
    fields, _ = text_header(path)
    if not states_anatomy(fields):
        raise _unoriented(path)
    axes = range(header.GetNumberOfDimensions())
    if len(axes) < 3:
        raise InputError(f"{path} is a 2D picture with no place in the patient. Save it as a volume.")
    affine = np.eye(4)
    for axis in range(3):
        affine[:3, axis] = np.multiply(header.GetDirection(axis)[:3], header.GetSpacing(axis))
        affine[axis, 3] = header.GetOrigin(axis)
    affine[:3] *= mm_per_unit(fields, path)[:, None]
    layers = header.GetNumberOfComponents()
    greyscale = layers == 1 or (layered and "list" in fields.get("kinds", ""))
    grid = _checked_grid(path, tuple(map(header.GetDimensions, axes)), affine, greyscale)
    if problem := voxel_problem(Grid((layers, *grid.shape), affine), path):
        raise InputError(problem)
    check_payload(path, header.GetImageSizeInBytes())
    file_format = FileFormat.NRRD if path.suffix.lower() in (".nrrd", ".nhdr") else FileFormat.METAIMAGE
    pixel_type = itk.VariableLengthVector[itk.US] if layers > 1 else None  # ITK has no short vectors of whole numbers.
    return (
        itk.array_from_image(itk.imread(str(path), pixel_type, imageio=header)).T,
        grid,
        Source(file_format=file_format),
    )
