"""The DICOM outputs, filed under the source's patient and study."""

import warnings
from pathlib import Path

from pydicom import config

from polarwall.analysis import Analysis
from polarwall.geometry import Array
from polarwall.outputs.filing import Filing
from polarwall.outputs.overlays import make_overlays
from polarwall.outputs.seg import make_seg
from polarwall.outputs.sr import make_sr


def write_dicom(analysis: Analysis, labels: Array, results: str, folder: Path) -> None:
    """`labels` is on the scan's grid, and `results` is the text of results.json."""
    folder.mkdir()
    filing = Filing.of(analysis.scan.source, results)
    # The libraries' remarks on an oddly written name or ID would quote it.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        seg, segments = make_seg(analysis, labels, filing)
        seg.save_as(folder / "seg.dcm")
        make_sr(analysis, seg, segments, filing).save_as(folder / "sr.dcm")
        for overlay in make_overlays(analysis, filing):
            overlay.save_as(folder / f"overlay{overlay.InstanceNumber:03d}.dcm")
