"""A Scan as the Deploy SDK's types, and back."""

import numpy as np
from monai.deploy.core.domain import DICOMSeries, DICOMStudy, Image, SelectedSeries, StudySelectedSeries

from polarwall.core.errors import InputError
from polarwall.core.scan import Scan

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
SOURCE, OTHERS = "polarwall_source", "polarwall_other_series"


def to_image(scan: Scan) -> Image:
    """As in the SDK's own volumes, the array is [slice, row, column] but the affines take (column, row, slice)."""
    ras = LPS_TO_RAS @ scan.affine
    geometry = {"dicom_affine_transform": scan.affine, "nifti_affine_transform": ras, "affine": ras, "space": "RAS"}
    return Image(scan.voxels.T, geometry | {SOURCE: scan.source, OTHERS: scan.others})


def to_scan(image: Image) -> Scan:
    """The SDK's volume operator swaps the sides of oblong pixels and closes gaps, so its images would mismeasure."""
    metadata = image.metadata()
    if SOURCE not in metadata:
        raise InputError(
            "This image's geometry has not been checked. Load it with SeriesLoaderOperator, "
            "or put SelectedSeriesLoaderOperator in place of DICOMSeriesToVolumeOperator."
        )
    return Scan(image.asnumpy().T, metadata["dicom_affine_transform"], metadata[SOURCE], metadata.get(OTHERS, ()))


def to_selection(scan: Scan) -> list[StudySelectedSeries]:
    """The headers, without pixels, under which the SDK's writers file a result. Empty unless the scan is DICOM."""
    headers = scan.source.images
    if not headers:
        return []
    series, study = DICOMSeries(headers[0].SeriesInstanceUID), DICOMStudy(headers[0].StudyInstanceUID)
    for header in headers:
        series.add_sop_instance(header)
    study.add_series(series)
    selection = StudySelectedSeries(study)
    selection.add_selected_series(SelectedSeries("black-blood", series, to_image(scan)))
    return [selection]
