"""The whole flow, from a Scan to an Analysis, and its stages, which the Deploy operators call one by one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from polarwall.analysis import Analysis
from polarwall.artery import Artery, Name, Side
from polarwall.centreline import Centreline
from polarwall.errors import InputError, NoArteryError
from polarwall.localisation.candidates import Candidates, find_candidates
from polarwall.localisation.stack import axial_stack
from polarwall.networks.engine import Networks, load_networks
from polarwall.scan import MEASURABLE_PIXEL_MM, MEASURABLE_SLICE_MM, Scan
from polarwall.segmentation.planes import evenly_spaced
from polarwall.segmentation.sections import outline
from polarwall.segmentation.sharing import shared_out
from polarwall.settings import Device, Settings
from polarwall.threads import in_threads
from polarwall.tracking.given import fit_to
from polarwall.tracking.mending import mended_side
from polarwall.tracking.started import line_from
from polarwall.tracking.tracks import track

STUMP_MM = 30.0
OUTLASTS_MM = 5.0

Path = str | PathLike[str]
Progress = Callable[[str], object]


@dataclass(frozen=True, eq=False)
class Located:
    """A scan, and the lumens in it that may be a carotid's."""

    scan: Scan
    upright: Scan  # As `prepare` gives it, which may take a copy.
    candidates: Candidates


@dataclass(frozen=True, eq=False)
class Tracked:
    """A scan, and the centrelines to outline in it."""

    scan: Scan
    upright: Scan
    lines: tuple[Centreline, ...]
    searched: bool  # If not, the user gave them, and each of their points is a section.


def analyze(
    scan: Scan,
    centres: Path | None = None,
    *,
    start: ArrayLike | None = None,
    side: str | None = None,
    settings: Settings | None = None,
    bundle: Path | Networks | None = None,
    device: str = Device.AUTO,
    progress: Progress = lambda stage: None,
) -> Analysis:
    """Find and outline the carotids. `progress` hears each stage begin.

    `centres` is a CSV that replaces the search. So does `start`, a point in LPS mm from which any one artery is
    followed; its `side` is worked out unless given.
    """
    if start is not None and centres is not None:
        raise InputError("Both a start and centres were given. Leave out --start or --centres.")
    if start is None and side is not None:
        raise InputError("A side is only for the artery at a start. Give --start too, or leave out --side.")
    progress("Loading the networks")
    networks = bundle if isinstance(bundle, Networks) else load_networks(bundle, device)
    if start is not None:
        progress("Following the artery")
        upright = prepare(scan)
        line = line_from(np.asarray(start, float), upright, networks, Side(side) if side else None)
        tracked = Tracked(scan, upright, (line,), searched=True)
    elif centres is None:
        progress("Finding lumens")
        located = locate(scan, networks)
        progress("Tracking the arteries")
        tracked = follow(located, networks)
    else:
        tracked = follow_given(scan, centres)
    progress("Outlining the walls")
    return segment(tracked, networks, settings or Settings())


def locate(scan: Scan, networks: Networks) -> Located:
    upright = prepare(scan)
    if upright.slice_axis not in (0, None):
        raise InputError(
            "These slices run along the neck, and are too thick to cut across it. Give an axial stack or a 3D scan."
        )
    return Located(scan, upright, find_candidates(axial_stack(upright, networks.sampler), networks))


def follow(located: Located, networks: Networks) -> Tracked:
    if located.candidates.bright_blood:
        raise InputError("The carotids in this scan are bright. Give a black-blood series, in which they are dark.")
    upright = located.upright
    sides = in_threads(lambda side: mended_side(side, upright, networks), track(located.candidates, networks))
    lines = [line for side in sides for line in side]
    if not lines:
        raise NoArteryError(
            "No carotid artery was found. Check that this is a black-blood scan of the neck, "
            "or give the lumen centres with --centres."
        )
    return Tracked(located.scan, upright, tuple(lines), searched=True)


def follow_given(scan: Scan, centres: Path) -> Tracked:
    """In place of `locate` and `follow`."""
    from polarwall.reading.centres import read_centres

    lines = fit_to(scan.upright(), read_centres(centres))
    return Tracked(scan, prepare(scan), tuple(lines), searched=False)


def segment(tracked: Tracked, networks: Networks, settings: Settings) -> Analysis:
    upright = tracked.upright
    lines = (evenly_spaced(line, upright, settings.plane) if tracked.searched else line for line in tracked.lines)
    outlined = [*chain(*in_threads(lambda line: outline(line, upright, networks, settings), lines))]
    arteries = tuple(shared_out(outlined, may_drop=tracked.searched))
    warnings = tuple(warnings_of(tracked.scan, arteries, tracked.searched))
    return Analysis(tracked.scan, arteries, settings, networks.weights, warnings)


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


def warnings_of(scan: Scan, arteries: tuple[Artery, ...], searched: bool) -> Iterator[str]:
    if not scan.wall_is_measurable:
        yield (
            f"The wall is not measurable with slices over {MEASURABLE_SLICE_MM:g} mm or pixels over "
            f"{MEASURABLE_PIXEL_MM:g} mm. Every section is marked, and wall summaries are withheld."
        )
    if {artery.name for artery in arteries} == {Name.OTHER}:
        yield (
            "This artery was followed from a start point. Check its side, and that it is no vein. "
            "The networks and their intervals were made for carotids."
        )
        return
    for side in Side if searched else ():
        own = {artery.name: artery for artery in arteries if artery.side == side}
        if not own:
            yield f"No {side} carotid was found."
        elif Name.CCA in own and (end_mm := _internal_end_mm(own)) is not None:
            yield f"No {side} internal carotid was found beyond {end_mm:.0f} mm: occlusion, or slow flow that hides it."


def _internal_end_mm(arteries: dict[Name, Artery]) -> float | None:
    """Where the internal carotid ends, if it does so early while the external goes on."""
    internal, external = (
        arteries[name].sections[-1].position_mm if name in arteries else 0 for name in (Name.ICA, Name.ECA)
    )
    return internal if internal < STUMP_MM and external > internal + OUTLASTS_MM else None
