"""The DICOM outputs, filed under the source's patient and study."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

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


def seg_and_sr_files(analysis: Analysis, labels: Array, results: str) -> dict[str, bytes]:
    """`labels` is on the scan's grid, and `results` is the text of results.json."""
    with _filing(analysis, results) as filing:
        seg, segments = make_seg(analysis, labels, filing)
        sr = make_sr(analysis, seg, segments, filing)
        datasets = {"dicom/seg.dcm": seg, "dicom/sr.dcm": sr, PLAQUE_SEG: make_plaque_seg(analysis, filing)}
        return {name: _encoded(each, analysis) for name, each in datasets.items() if each}


def overlay_files(analysis: Analysis, results: str) -> dict[str, bytes]:
    with _filing(analysis, results) as filing:
        overlays = make_overlays(analysis, filing)
        return {f"dicom/overlay{each.InstanceNumber:03d}.dcm": _encoded(each, analysis) for each in overlays}


@contextmanager
def _filing(analysis: Analysis, results: str) -> Iterator[Filing]:
    """Meanwhile the libraries keep quiet, since their remarks on an oddly written name or ID would quote it."""
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        yield Filing.of(analysis.scan.source, results, kind_of(analysis.arteries))


def _encoded(dataset: Dataset, analysis: Analysis) -> bytes:
    if analysis.review:
        mark_reviewed(dataset, analysis.review, analysis.verified_by)
    return dicom_bytes(dataset)
