"""Finds or makes the results that a review starts from."""

import getpass
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from polarwall import inputs, pipeline
from polarwall.analysis import Analysis
from polarwall.cautions import warnings_of
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.outputs import check_destination
from polarwall.outputs.destination import RESULTS, result_folder
from polarwall.outputs.saved import read_results
from polarwall.plaque.views import own_series
from polarwall.reading.volumes import is_volume
from polarwall.settings import Settings

READER = re.compile(r"[^\\=\x00-\x1f\x7f\ud800-\udfff]{1,64}")  # What a DICOM person's name may hold.


def reader_name(given: str | None) -> str:
    with suppress(KeyError, OSError):  # In a container, a user may have no login.
        given = getpass.getuser() if given is None else given
    if not READER.fullmatch(name := (given or "").strip()):
        raise InputError("Give your name with --reader, in at most 64 characters and without \\ or =.")
    return name


def scan_with_results(
    source: Path,
    folder: Path,
    series: str | None,
    settings: Settings | None,
    networks: Networks,
    progress: Callable[[str], object],
    contrasts: str = "auto",
) -> Scan:
    """Analyses it if `folder` holds no result. If no artery is found, the result is empty, for the reader to fill."""
    result_folder(folder).check(overwrite=True)
    progress("Reading the scan")
    if (folder / RESULTS).exists():
        return analysed_scan(source, folder, series, settings, contrasts)
    check_destination(folder, overwrite=False)
    scan = inputs.read(source, series, settings, contrasts=contrasts)
    try:
        analysis = pipeline.analyze(scan, settings=settings, bundle=networks, progress=progress)
    except NoArteryError:
        warnings = tuple(warnings_of(scan, (), searched=True))
        analysis = Analysis(scan, (), settings or Settings(), networks.weights, warnings)
        analysis = pipeline.with_contrasts(analysis, networks.components)
    progress("Writing the results")
    analysis.save(folder)
    return scan


def analysed_scan(
    source: Path, folder: Path, series: str | None = None, settings: Settings | None = None, contrasts: str = "auto"
) -> Scan:
    """The scan that the results in `folder` were made from, with the other series that they used."""
    saved = read_results(folder)
    if contrasts == "auto":
        contrasts = saved.alignment.option if saved.alignment else "none"
    if settings not in (None, saved.settings):
        raise InputError(f"{folder} was analysed with other settings. Leave out --settings, or choose another folder.")
    remedy = "Give the input that was analysed, or choose another folder."
    try:
        series = series or (None if is_volume(source) else saved.scan.series_uid)
        scan = inputs.read(source, series, saved.settings, contrasts=contrasts)
    except InputError as error:
        raise InputError(f"Cannot read the scan that {folder} was made from. {remedy}\n{error}") from error
    if scan.source.series_uid != saved.scan.series_uid or not saved.scan.describes(scan):
        raise InputError(f"{folder} holds the results of another scan. {remedy}")
    if saved.alignment:
        own_series(scan, saved.alignment)
    return scan
