"""Every NIfTI file that polarwall writes."""

from gzip import GzipFile
from io import BytesIO

from polarwall.core.geometry import Array
from polarwall.core.scan import NiftiSpaces
from polarwall.reading.volumes import RAS_TO_LPS

SCANNER_SPACES = NiftiSpaces(RAS_TO_LPS, sform_code=1, lps_to_qform=RAS_TO_LPS, qform_code=1, unit="mm")


def nii_gz(voxels: Array, affine: Array, spaces: NiftiSpaces | None = None, intent: str = "none") -> bytes:
    """`affine` is to LPS mm. With the `spaces` of a NIfTI scan, every program lays this where it lays that scan."""
    import nibabel as nib

    spaces = spaces or SCANNER_SPACES
    image = nib.Nifti1Image(voxels, None)
    image.header.set_sform(spaces.lps_to_sform @ affine, spaces.sform_code)
    image.header.set_qform(spaces.lps_to_qform @ affine, spaces.qform_code)
    image.header.set_xyzt_units(spaces.unit)
    image.header.set_intent(intent)
    with GzipFile(fileobj=(packed := BytesIO()), mode="wb", compresslevel=1, mtime=0) as file:
        image.to_stream(file)
    return packed.getvalue()
