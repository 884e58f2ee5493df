"""An Analysis as files, and as tables in memory. docs/outputs.md describes each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING

from polarwall.analysis import Analysis
from polarwall.core.artery import without_rejected
from polarwall.core.side_by_side import in_turn
from polarwall.outputs.components import component_labels
from polarwall.outputs.destination import COMPONENTS, REPORT, RESULTS, STRAIGHTENED, check_destination, result_folder
from polarwall.outputs.labels import rasterise
from polarwall.outputs.nifti import nii_gz
from polarwall.outputs.plain import cells
from polarwall.outputs.spreadsheet import csv_bytes
from polarwall.outputs.straightened import images_of, straightened_npz
from polarwall.outputs.tables import ARTERY_COLUMNS, SECTION_COLUMNS, artery_rows, results_json, section_rows
from polarwall.web.report import report_html

if TYPE_CHECKING:
    import pandas as pd

Files = dict[str, bytes]  # By their paths in the folder.
Both = Callable[[Callable[[], Files], Callable[[], Files]], tuple[Files, Files]]  # See `side_by_side`.


def save(analysis: Analysis, folder: str | PathLike[str], *, overwrite: bool = False, both: Both = in_turn) -> None:
    """Write every output into `folder`, whole or not at all."""
    check = partial(check_destination, folder, overwrite)
    check()
    result_folder(folder).publish(files_of(analysis, both), check)  # Another run may have finished meanwhile.


def files_of(analysis: Analysis, both: Both = in_turn) -> Files:
    """Every output. The labels and the pictures take about as long as each other."""
    results = results_json(analysis)
    kept = replace(analysis, arteries=without_rejected(analysis.arteries))
    labels, pictures = both(partial(_labels, kept, results), partial(_pictures, analysis, kept, results))
    tables = {RESULTS: results.encode(), "sections.csv": csv_bytes(SECTION_COLUMNS, section_rows(analysis))}
    return tables | labels | pictures


def _labels(kept: Analysis, results: str) -> Files:
    scan = kept.scan
    labels = rasterise(kept.arteries, scan)
    files = {"labels.nii.gz": nii_gz(labels, scan.affine, scan.source.nifti_spaces, intent="label")}
    if (components := component_labels(kept, scan.grid)) is not None:
        files[COMPONENTS] = nii_gz(components, scan.affine, scan.source.nifti_spaces, intent="label")
    if _has_dicom(kept):
        from polarwall.outputs.dicom import seg_and_sr_files

        files |= seg_and_sr_files(kept, labels, results)
    return files


def _pictures(analysis: Analysis, kept: Analysis, results: str) -> Files:
    files = {
        REPORT: report_html(analysis).encode(),
        STRAIGHTENED: straightened_npz(images_of(analysis.arteries, analysis.scan)),
    }
    if _has_dicom(kept):
        from polarwall.outputs.dicom import overlay_files

        files |= overlay_files(kept, results)
    return files


def _has_dicom(kept: Analysis) -> bool:
    return bool(kept.scan.source.images and kept.arteries)


def to_pandas(analysis: Analysis) -> dict[str, "pd.DataFrame"]:
    try:
        import pandas as pd
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("This needs pandas. Run: pip install pandas") from error

    def table(columns: tuple[str, ...], rows: list[dict]) -> pd.DataFrame:
        """A blank is left out, so that a column of numbers stays one."""
        filled = [{name: cell for name, cell in cells(row) if cell is not None} for row in rows]
        return pd.DataFrame(filled, columns=list(columns))

    return {
        "arteries": table(ARTERY_COLUMNS, artery_rows(analysis)),
        "sections": table(SECTION_COLUMNS, section_rows(analysis)),
    }
