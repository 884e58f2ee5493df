"""The whole flow, from a Scan to an Analysis."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from os import PathLike

import numpy as np

from polarwall.analysis import Analysis
from polarwall.artery import Artery, Side
from polarwall.centreline import Centreline
from polarwall.errors import InputError
from polarwall.localisation.candidates import find_candidates
from polarwall.localisation.stack import axial_stack
from polarwall.networks.engine import Networks, load_networks
from polarwall.scan import MEASURABLE_PIXEL_MM, MEASURABLE_SLICE_MM, Scan
from polarwall.segmentation.planes import evenly_spaced
from polarwall.segmentation.sections import outline
from polarwall.settings import Device, Settings
from polarwall.tracking.given import fit_to
from polarwall.tracking.tracks import track

Path = str | PathLike[str]
Progress = Callable[[str], object]


def analyze(
    scan: Scan,
    centres: Path | None = None,
    *,
    settings: Settings | None = None,
    bundle: Path | Networks | None = None,
    device: str = Device.AUTO,
    progress: Progress = lambda stage: None,
) -> Analysis:
    """Find and outline the carotids. `centres` is a CSV that replaces the search; `progress` hears each stage begin."""
    settings = settings or Settings()
    progress("Loading the networks")
    networks = bundle if isinstance(bundle, Networks) else load_networks(bundle, device)
    upright = prepare(scan)
    if centres is None:
        lines = [evenly_spaced(line, upright, settings.plane) for line in _search(upright, networks, progress)]
    else:
        from polarwall.reading.centres import read_centres

        lines = fit_to(upright, read_centres(centres))
    progress("Outlining the walls")
    arteries = tuple(artery for line in lines for artery in outline(line, upright, networks, settings))
    warnings = tuple(_warnings(scan, arteries, searched=centres is None))
    return Analysis(scan, arteries, settings, networks.weights, warnings)


def prepare(scan: Scan) -> Scan:
    """Upright, and with black at zero, as the networks expect even of a scan that was rescaled or standardised."""
    scan = scan.upright()
    voxels = scan.voxels
    if voxels.dtype.kind == "u":
        return scan
    if not np.isfinite([voxels.min(), voxels.max()]).all():
        voxels = np.where(np.isfinite(voxels), voxels, voxels[np.isfinite(voxels)].min(initial=0))
    if voxels.min() < 0:
        voxels = voxels.astype(np.float32) - float(np.quantile(voxels[::2, ::4, ::4], 0.001))
    return replace(scan, voxels=voxels)


def _search(scan: Scan, networks: Networks, progress: Progress) -> list[Centreline]:
    if scan.slice_axis not in (0, None):
        raise InputError(
            "These slices run along the neck, and are too thick to cut across it. Give an axial stack or a 3D scan."
        )
    progress("Finding lumens")
    candidates = find_candidates(axial_stack(scan), networks)
    progress("Tracking the arteries")
    return track(candidates, networks)


def _warnings(scan: Scan, arteries: tuple[Artery, ...], searched: bool) -> Iterator[str]:
    if not scan.wall_is_measurable:
        yield (
            f"The wall is not measurable with slices over {MEASURABLE_SLICE_MM:g} mm or pixels over "
            f"{MEASURABLE_PIXEL_MM:g} mm. Every section is marked, and wall summaries are withheld."
        )
    for side in Side:
        if searched and all(artery.side != side for artery in arteries):
            yield f"No {side} carotid was found."
