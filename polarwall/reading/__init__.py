"""Files to a Scan: DICOM folders, zips and files; NIfTI, NRRD and MetaImage."""

from collections.abc import Callable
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
    pixel_check: Callable[[Scan], bool] | None = None,
) -> Scan:
    """`polarwall.read` is this with a `pixel_check`, which says whether a scan shows dark carotids."""
    if volume := volume_at(Path(path)):
        return _read_alone(volume, series)
    from polarwall.reading.choice import choose
    from polarwall.reading.dicom import read_dicom

    rule = (settings or Settings()).series
    return read_dicom(Path(path), partial(choose, series=series, rule=rule, pixel_check=pixel_check))


def read_angiogram(path: str | PathLike[str], series: str | int | None = None) -> Scan:
    """Like `read`, but of an exam it takes the angiogram, if there is one."""
    if volume := volume_at(Path(path)):
        return _read_alone(volume, series)
    from polarwall.reading.choice import choose_angiogram
    from polarwall.reading.dicom import read_dicom

    return read_dicom(Path(path), partial(choose_angiogram, series=series))


def _read_alone(path: Path, series: str | int | None) -> Scan:
    if series is not None:
        raise InputError(f"{path} is a single volume, with no series to choose from. Leave out --series.")
    return read_volume(path)
