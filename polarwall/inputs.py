"""Reads a scan, with the networks' help where an exam's headers cannot tell black blood from bright."""

from os import PathLike

from polarwall import reading
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.scan import Scan
from polarwall.settings import Device, Settings


def read(
    path: str | PathLike[str],
    series: str | int | None = None,
    settings: Settings | None = None,
    *,
    contrasts: str = "auto",
) -> Scan:
    """Read one scan. In DICOM, that is `series` (a number or UID), or else the best that the site's rule allows.

    The exam's other series come with it, as `Scan.others`. `contrasts` chooses them, as `--contrasts` does.
    """
    return reading.read(path, series, settings, contrasts=contrasts, pixel_check=shows_dark_carotids)


def shows_dark_carotids(scan: Scan) -> bool:
    return bool(carotid_centrelines(scan))


def carotid_centrelines(scan: Scan) -> tuple[Centreline, ...]:
    """By the shipped networks, so that every command and bundle agrees. There are none in a scan that they refuse."""
    from polarwall import pipeline
    from polarwall.networks.engine import load_networks

    networks = load_networks(None, Device.CPU)
    try:
        return pipeline.follow(pipeline.locate(scan, networks), networks).lines
    except (InputError, NoArteryError):
        return ()
