"""The DICOM outputs, filed under the source's patient and study."""

import warnings

from pydicom import Dataset, config

from polarwall.analysis import Analysis
from polarwall.core.artery import kind_of
from polarwall.core.geometry import Array
from polarwall.outputs.destination import PLAQUE_SEG
from polarwall.outputs.encoding import dicom_bytes
from polarwall.outputs.filing import Filing
from polarwall.outputs.overlays import make_overlays
from polarwall.outputs.plaque_dicom import make_plaque_seg
from polarwall.outputs.seg import make_seg
from polarwall.outputs.sr import make_sr
from polarwall.outputs.succession import mark_reviewed


def dicom_files(analysis: Analysis, labels: Array, results: str) -> dict[str, bytes]:
    """`labels` is on the scan's grid, and `results` is the text of results.json."""

    def encoded(dataset: Dataset) -> bytes:
        if analysis.review:
            mark_reviewed(dataset, analysis.review, analysis.verified_by)
        return dicom_bytes(dataset)

    filing = Filing.of(analysis.scan.source, results, kind_of(analysis.arteries))
    # The libraries' remarks on an oddly written name or ID would quote it.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        seg, segments = make_seg(analysis, labels, filing)
        sr = make_sr(analysis, seg, segments, filing)
        overlays = {f"dicom/overlay{each.InstanceNumber:03d}.dcm": each for each in make_overlays(analysis, filing)}
        datasets = {"dicom/seg.dcm": seg, "dicom/sr.dcm": sr, PLAQUE_SEG: make_plaque_seg(analysis, filing)} | overlays
        return {name: encoded(each) for name, each in datasets.items() if each}
