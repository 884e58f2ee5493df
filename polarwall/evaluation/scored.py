"""Runs the networks on a labelled scan, with its true centres and with no help, and scores every label."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from polarwall import pipeline
from polarwall.core.artery import Artery, Name, Side
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Run
from polarwall.evaluation.labels.own import runs_of
from polarwall.evaluation.matching import Pair, as_drawn, cut, match
from polarwall.evaluation.metrics import ZERO_IF_MISSED, compare
from polarwall.networks.engine import Networks
from polarwall.segmentation.sections import outline
from polarwall.settings import Plane, Settings

PARALLEL_COSINE = 0.999

Finder = Callable[[pipeline.Located, Networks], pipeline.Tracked]


class Mode(StrEnum):
    TRUE_CENTRES = "true centres"
    AUTOMATIC = "automatic"


@dataclass(frozen=True, eq=False)
class Scored:
    """One label, in one mode."""

    patient: int
    side: Side | None
    name: Name
    pair: Pair
    scores: dict[str, float]


def settings_for(runs: Sequence[Run], scan: Scan) -> Settings:
    """Labels that were drawn in the scan's axial slices are compared with sections cut there."""
    cosines = [section.normal @ scan.upright().grid.axes[0] for run in runs for section in run.sections]
    return Settings(plane=Plane.ACQUIRED if np.abs(cosines).min() > PARALLEL_COSINE else Plane.NORMAL)


def with_true_centres(runs: Sequence[Run], scan: Scan, networks: Networks) -> Iterator[Pair]:
    """As from a centres file, so each section is still re-centred."""
    prepared, settings = pipeline.prepare(scan), settings_for(runs, scan)
    for run in runs:
        centres = np.array([label.centre_mm for label in run.sections])
        line = Centreline(run.side or Side.RIGHT, centres, run.names, np.ones(len(centres)))
        found = [section for artery in outline(line, prepared, networks, settings) for section in artery.sections]
        yield from (Pair(as_drawn(label), cut(found, index, label)) for index, label in enumerate(run.sections))


def with_no_help(
    runs: Sequence[Run], scan: Scan, networks: Networks, follow: Finder = pipeline.follow
) -> tuple[list[Pair], str | None]:
    """And why the scan was refused, if it was. Every label of such a scan is missed."""
    try:
        tracked = follow(pipeline.locate(scan, networks), networks)
        found, refusal = runs_of(pipeline.segment(tracked, networks, settings_for(runs, scan)).arteries), None
    except (InputError, NoArteryError) as error:
        found, refusal = [], str(error)
    return [pair for run in runs for pair in match(run, found)], refusal


def scored(runs: Sequence[Run], pairs: Sequence[Pair], patient: int) -> list[Scored]:
    arteries = [(run.side, name) for run in runs for name in run.names]
    return [
        Scored(patient, *artery, pair, compare(pair.found, pair.label) | _flags(pair))
        for artery, pair in zip(arteries, pairs, strict=True)
    ]


def mean_scores(found: Sequence[Artery], truth: Sequence[Artery]) -> dict[str, float]:
    """An analysis against a simulated study's truth, as `polarwall evaluate` scores it."""
    labels, runs = runs_of(truth), runs_of(found)
    sections = scored(labels, [pair for label in labels for pair in match(label, runs)], patient=1)
    names = (*ZERO_IF_MISSED, "missed", "false_centre")
    return {name: float(np.mean([section.scores[name] for section in sections])) for name in names}


def _flags(pair: Pair) -> dict[str, float]:
    false = np.nan if pair.false_centre is None else float(pair.false_centre)
    return {"missed": float(pair.found is None), "false_centre": false}
