"""Files to a Scan: DICOM folders, zips and files; NIfTI, NRRD and MetaImage."""

from os import PathLike
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.reading.volumes import is_volume, read_volume
from polarwall.settings import Settings

__all__ = ["read"]


def read(path: str | PathLike[str], series: str | int | None = None, settings: Settings | None = None) -> Scan:
    """Read one scan. In DICOM, that is `series` (a number or UID), or else the best that the site's rule allows."""
    path = Path(path)
    if not is_volume(path):
        from polarwall.reading.dicom import read_dicom

        return read_dicom(path, series, (settings or Settings()).series)
    if series is not None:
        raise InputError(f"{path} is a single volume, with no series to choose from. Leave out --series.")
    return read_volume(path)
