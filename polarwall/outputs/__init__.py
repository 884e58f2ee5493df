"""An Analysis to files. docs/outputs.md describes each."""

from dataclasses import replace
from functools import partial
from os import PathLike

from polarwall.analysis import Analysis
from polarwall.core.artery import without_rejected
from polarwall.outputs.destination import REPORT, RESULTS, check_destination, result_folder
from polarwall.outputs.labels import labels_nii_gz, paint
from polarwall.outputs.tables import results_json, sections_csv

__all__ = ["check_destination", "files_of", "save"]


def save(analysis: Analysis, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write every output into `folder`, whole or not at all."""
    check = partial(check_destination, folder, overwrite)
    check()
    result_folder(folder).publish(files_of(analysis), check)  # Another run may have finished meanwhile.


def files_of(analysis: Analysis) -> dict[str, bytes]:
    """Every output, by its path in the folder."""
    from polarwall.web.report import report_html  # Which itself builds on this package.

    results = results_json(analysis)
    kept = replace(analysis, arteries=without_rejected(analysis.arteries))
    labels = paint(kept.arteries, kept.scan)
    files = {
        RESULTS: results.encode(),
        "sections.csv": sections_csv(analysis).encode(),
        "labels.nii.gz": labels_nii_gz(labels, analysis.scan.grid, analysis.scan.source.nifti_spaces),
        REPORT: report_html(analysis).encode(),
    }
    if kept.scan.source.images and kept.arteries:
        from polarwall.outputs.dicom import dicom_files

        files |= dicom_files(kept, labels, results)
    return files
