"""The whole flow, from a Scan to an Analysis, and its stages, which the Deploy operators call one by one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from polarwall.analysis import Analysis
from polarwall.cautions import warnings_of
from polarwall.core.artery import Side
from polarwall.core.centreline import Centreline
from polarwall.core.contrasts import Classifier
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.localisation.candidates import Candidates, find_candidates
from polarwall.localisation.stack import axial_stack
from polarwall.networks.engine import Networks, load_networks
from polarwall.plaque.alignment import align
from polarwall.reading.limits import field_problem
from polarwall.reading.signal import check_clipping, check_is_no_label_map, with_black_at_zero
from polarwall.reading.volumes import check_affine
from polarwall.segmentation.confidence import flag_if_lone
from polarwall.segmentation.planes import evenly_spaced
from polarwall.segmentation.sections import outline
from polarwall.segmentation.sharing import shared_out
from polarwall.settings import Device, Settings
from polarwall.tracking.carotids import track
from polarwall.tracking.following import follow_lumen
from polarwall.tracking.given import check_against_image, fit_to
from polarwall.tracking.limbs import guess_side

LATERALITIES = {"L": Side.LEFT, "R": Side.RIGHT}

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
    side_is_guessed: bool = False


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
        stated = Side(side) if side else LATERALITIES.get(scan.source.laterality or "")
        start_mm = np.asarray(start, float)
        line = follow_lumen(start_mm, upright, networks, stated or guess_side(start_mm, upright))
        tracked = Tracked(scan, upright, (line,), searched=True, side_is_guessed=stated is None)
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
    lines = track(located.candidates, upright, networks)
    if not lines:
        check_clipping(upright)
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
    if not tracked.searched:
        check_against_image(tracked.lines, upright, networks)
    lines = (evenly_spaced(line, upright, settings.plane) if tracked.searched else line for line in tracked.lines)
    outlined = [*chain(*in_threads(lambda line: outline(line, upright, networks, settings), lines))]
    shared = shared_out(outlined, may_drop=tracked.searched)
    arteries = tuple(flag_if_lone(each, shared) if tracked.searched else each for each in shared)
    check_clipping(upright, arteries)
    warnings = tuple(warnings_of(tracked.scan, arteries, tracked.searched, tracked.side_is_guessed))
    analysis = Analysis(
        tracked.scan, arteries, settings, networks.weights, warnings, side_is_guessed=tracked.side_is_guessed
    )
    return with_contrasts(analysis, networks.components)


def with_contrasts(analysis: Analysis, classifier: Classifier | None = None) -> Analysis:
    """With the exam's other series registered to its arteries, if there are any."""
    aligned = replace(analysis, alignment=align(analysis.scan, analysis.arteries, classifier))
    return replace(aligned, warnings=(*analysis.warnings, *aligned.plaque.warnings))


def prepare(scan: Scan) -> Scan:
    """Upright, and with black at zero, as the networks expect. What is no scan, or is too large, is refused."""
    if problem := field_problem(scan.grid):
        raise InputError(problem)
    check_affine(scan)
    scan = scan.upright()
    check_is_no_label_map(scan.voxels)
    return replace(scan, voxels=with_black_at_zero(scan.voxels))
