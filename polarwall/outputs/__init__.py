"""An Analysis to files. docs/outputs.md describes each."""

from os import PathLike
from pathlib import Path

from polarwall.analysis import Analysis
from polarwall.outputs.folder import check_destination, publishing
from polarwall.outputs.labels import paint, write_labels
from polarwall.outputs.tables import results_json, write_sections

__all__ = ["check_destination", "save"]


def save(analysis: Analysis, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write every output into `folder`, whole or not at all."""
    with publishing(Path(folder), overwrite) as draft:
        results = results_json(analysis)
        labels = paint(analysis.arteries, analysis.scan)
        (draft / "results.json").write_text(results, encoding="utf-8")
        write_sections(analysis, draft / "sections.csv")
        write_labels(labels, analysis.scan.grid, draft / "labels.nii.gz")
        if analysis.scan.source.images:
            from polarwall.outputs.dicom import write_dicom

            write_dicom(analysis, labels, results, draft / "dicom")
