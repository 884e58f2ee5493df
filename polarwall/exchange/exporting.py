"""`polarwall export`, as one call."""

import json
from os import PathLike
from pathlib import Path

from polarwall import __version__
from polarwall.core.errors import InputError
from polarwall.core.folder import Folder
from polarwall.core.scan import Scan
from polarwall.exchange import ExportFormat, cascade, slicer, surfaces
from polarwall.outputs.saved import Saved, read_results
from polarwall.outputs.tables import RESEARCH_USE
from polarwall.reading.choice import problem_of
from polarwall.reading.dicom import scan_of
from polarwall.reading.exam import open_exam
from polarwall.reading.stacks import Stack
from polarwall.reading.volumes import read_volume, volume_at

PATTERNS = {
    ExportFormat.STL: surfaces.PATTERNS,
    ExportFormat.SEG_NRRD: (slicer.FILE,),
    ExportFormat.CASCADE: cascade.PATTERNS,
}


def export(
    source: str | PathLike[str],
    result: str | PathLike[str],
    format: str,
    output: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> list[str]:
    """Write the `result` of the scan in `source` as `stl`, `seg.nrrd` or `cascade`. Returns the warnings."""
    if format not in PATTERNS:
        raise InputError(f"There is no format {format!r}. Choose one of: {', '.join(ExportFormat)}.")
    kind = ExportFormat(format)
    summary_name = f"export-{kind.replace('.', '-')}.json"
    folder = Folder(Path(output), (summary_name, *PATTERNS[kind]))
    folder.check(overwrite)
    saved = read_results(result)
    scan, stack = _analysed_scan(Path(source), saved)
    analysis = saved.analysis(scan)
    if kind == ExportFormat.STL:
        files, remarks = surfaces.stl_files(analysis.arteries)
    elif kind == ExportFormat.SEG_NRRD:
        files, remarks = {slicer.FILE: slicer.seg_nrrd(analysis)}, []
    elif stack is None:
        raise InputError("CASCADE's contours refer to DICOM images. Give the DICOM series in place of this volume.")
    else:
        files, remarks = cascade.cascade_files(analysis.arteries, stack)
    if not files:
        raise InputError(f"{result} has no section to export. Add an artery with `polarwall review`.")
    warnings = [*analysis.warnings, *remarks]
    summary = {"version": __version__, "notice": RESEARCH_USE, "files": [*files], "warnings": warnings}
    folder.publish({summary_name: json.dumps(summary, indent=2).encode(), **files}, lambda: folder.check(overwrite))
    return warnings


def _analysed_scan(path: Path, saved: Saved) -> tuple[Scan, Stack | None]:
    """In an exam, the series is known by its voxels, so it need not be named again."""
    if volume := volume_at(path):
        return read_volume(volume), None
    with open_exam(path) as exam:
        alike = [each for each in exam.stacks if sorted(each.grid.shape) == sorted(saved.scan.shape)]
        for stack in sorted(alike, key=lambda each: each.acquisition.series_uid != saved.scan.series_uid):
            if not problem_of(stack) and saved.scan.describes(scan := scan_of(stack)):
                return scan, stack
    raise InputError(f"These results were made from another scan than any in {path}. Give the scan that was analysed.")
