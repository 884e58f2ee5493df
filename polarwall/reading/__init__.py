"""Files to a Scan: DICOM folders, zips and files; NIfTI, NRRD and MetaImage."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.reading.volumes import read_volume, volume_at
from polarwall.settings import Settings

__all__ = ["read", "read_angiogram"]


def read(
    path: str | PathLike[str],
    series: str | int | None = None,
    settings: Settings | None = None,
    *,
    contrasts: str = "auto",
    pixel_check: Callable[[Scan], bool] | None = None,
) -> Scan:
    """`polarwall.read` is this with a `pixel_check`, which says whether a scan shows dark carotids."""
    if volume := volume_at(Path(path)):
        scan = _read_alone(volume, series)
        if contrasts == "auto":
            return scan  # Without the wait for pydicom.
        from polarwall.reading.contrasts import other_series

        return replace(scan, others=other_series(contrasts))
    from polarwall.reading.choice import choose
    from polarwall.reading.contrasts import other_series
    from polarwall.reading.dicom import scan_of
    from polarwall.reading.exam import open_exam

    with open_exam(Path(path)) as exam:
        stack = choose(exam, series, (settings or Settings()).series, pixel_check)
        return replace(scan_of(stack), others=other_series(contrasts, exam, stack))


def read_angiogram(path: str | PathLike[str], series: str | int | None = None) -> Scan:
    """Like `read`, but of an exam it takes the angiogram, if there is one. That may be CT."""
    if volume := volume_at(Path(path)):
        return _read_alone(volume, series)
    from polarwall.reading.choice import choose_angiogram
    from polarwall.reading.dicom import read_dicom
    from polarwall.reading.exam import ANGIOGRAM_CLASSES

    return read_dicom(Path(path), partial(choose_angiogram, series=series), ANGIOGRAM_CLASSES)


def _read_alone(path: Path, series: str | int | None) -> Scan:
    if series is not None:
        raise InputError(f"{path} is a single volume, with no series to choose from. Leave out --series.")
    return read_volume(path)
