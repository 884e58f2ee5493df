"""Measures contours that were drawn elsewhere, as a full result. No network draws or moves any."""

import hashlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from polarwall.analysis import Analysis
from polarwall.cautions import warnings_of
from polarwall.core.artery import Side
from polarwall.core.errors import InputError
from polarwall.evaluation.labels.case import ScanInput
from polarwall.evaluation.labels.checks import checked_runs
from polarwall.evaluation.labels.layout import labels_at
from polarwall.evaluation.labels.stated import stated_for
from polarwall.evaluation.labels.survey import read_labels
from polarwall.exchange.naming import named_arteries
from polarwall.exchange.placing import placed_arteries
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.weights import Weights
from polarwall.pipeline import LATERALITIES, prepare, with_contrasts
from polarwall.segmentation.sharing import shared_out
from polarwall.settings import Settings

NO_WEIGHTS = Weights(
    sha256=hashlib.sha256().hexdigest(),
    trained_on="The contours were given. No network drew them.",
    calibration=Calibration("Given contours have no estimate of their error, so an interval of 0 means unknown."),
)


def measure_contours(
    source: str | PathLike[str],
    contours: str | PathLike[str],
    *,
    series: str | int | None = None,
    side: str | None = None,
    settings: Settings | None = None,
    contrasts: str = "auto",
    progress: Callable[[str], object] = lambda stage: None,
) -> Analysis:
    """`contours` is a CASCADE folder or file, a label map or a DICOM SEG, drawn on the scan in `source`.

    `side` is for contours of one side that do not say which.
    """
    settings, contours = settings or Settings(), Path(contours).absolute()
    progress("Reading the scan and its contours")
    kind, files = labels_at(contours)
    home = files[0].parent
    stated = stated_for(home, root=home.parent)
    scan_input = ScanInput(Path(source), stated.series if series is None else str(series), settings, contrasts)
    labelled = read_labels(kind, files, scan_input, stated)
    scan, upright = labelled.scan, prepare(labelled.scan)
    try:
        runs, remarks = checked_runs(labelled, upright)
    except InputError as error:
        raise InputError(f"{contours} cannot be measured. {error}") from error
    progress("Measuring the contours")
    named, doubts = named_arteries(runs, scan, Side(side) if side else LATERALITIES.get(scan.source.laterality or ""))
    arteries = tuple(shared_out(placed_arteries(named, upright, settings.plane), may_drop=False))
    warnings = (*warnings_of(scan, arteries, searched=False), *doubts, *(f"{remark}." for remark in remarks))
    return with_contrasts(Analysis(scan, arteries, settings, NO_WEIGHTS, warnings))
