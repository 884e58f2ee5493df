"""The errors of found sections against true ones, beside the intervals that were given for them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.contours import distances_mm
from polarwall.measurement.intervals import EXTREMES, OF_SECTIONS, Exposure, extreme
from polarwall.measurement.runs import mean_of
from polarwall.measurement.stenosis import stenosis_along
from polarwall.settings import Settings

Pair = tuple[Section, Section]  # The found section, and the true one.
Pairs = Sequence[Pair]  # One patient's, artery by artery and in order towards the head.

CONTOURS = ("lumen", "outer")
ASTRAY_MM = 5.0  # Sections this much further apart than their positions say are on different arteries.


def contour_errors_mm(pair: Pair, contour: str) -> Array:
    """From each point of a found contour to the true one, once it is carried along its artery to the truth's plane."""
    found, truth = pair
    points, true_points = (getattr(section, f"{contour}_mm") - truth.centre_mm for section in pair)
    points = points - np.outer(points @ truth.normal / (found.direction @ truth.normal), found.direction)
    axes = plane_axes(truth.direction).T
    return distances_mm(points @ axes, true_points @ axes)


def lines_in(pairs: Pairs) -> list[Pairs]:
    """Split wherever the true sections move on to another artery. A common carotid runs on into its internal one."""
    starts = [
        index
        for index, ((_, below), (_, above)) in enumerate(pairwise(pairs), 1)
        if above.position_mm <= below.position_mm
        or np.linalg.norm(above.centre_mm - below.centre_mm) > above.position_mm - below.position_mm + ASTRAY_MM
    ]
    return [pairs[start:end] for start, end in pairwise([0, *starts, len(pairs)])]


def runs_in(pairs: Pairs) -> Iterator[tuple[Sequence[Section], Sequence[Section]]]:
    """The found and the true sections of what gets a summary: each artery, and its part within the default window."""
    for line in lines_in(pairs):
        for above in (False, True):
            artery = [pair for pair in line if (pair[1].position_mm > 0) == above]
            window = [pair for pair in artery if abs(pair[1].position_mm) <= Settings.window_mm]
            for run in (artery, window) if len(window) < len(artery) else (artery,):
                if len(run) > 1:
                    yield [found for found, _ in run], [truth for _, truth in run]


def figure_errors(pairs: Pairs) -> dict[tuple[str, str], list[tuple[float, Exposure]]]:
    """By level and measure: found minus true for every figure with an interval, and how it is exposed to errors."""
    runs, errors = list(runs_in(pairs)), {}
    for level, stretches in (("section", [([found], [truth]) for found, truth in pairs]), ("run", runs)):
        for name in OF_SECTIONS:
            errors[level, name] = [
                (mean_of(found, name) - mean_of(truth, name), Exposure.of_mean(found, name))
                for found, truth in stretches
            ]
    for name in EXTREMES:
        extremes = [(extreme(found, name), extreme(truth, name)[1]) for found, truth in runs]
        errors["extreme", name] = [(value - true, exposure) for (_, value, exposure), true in extremes]
    return errors


def all_ratios(pairs: Pairs, calibration: Calibration) -> dict[tuple[str, str], Array]:
    """Errors over their intervals, so that one is covered up to 1. The sections' own must be of this calibration."""
    ratios = {("contour", contour): np.concatenate([*_contour_ratios(pairs, contour)]) for contour in CONTOURS}
    for key, errors in figure_errors(pairs).items():
        ratios[key] = np.array([abs(error) / exposure.interval(calibration) for error, exposure in errors])
    return ratios | {("extreme", "stenosis_percent"): np.array([*_stenosis_ratios(pairs, calibration)])}


def _contour_ratios(pairs: Pairs, contour: str) -> Iterator[Array]:
    return (contour_errors_mm(pair, contour) / getattr(pair[0].scores, f"{contour}_interval_mm") for pair in pairs)


def _stenosis_ratios(pairs: Pairs, calibration: Calibration) -> Iterator[float]:
    for line in lines_in(pairs):
        found, truth = (stenosis_along(sections, calibration) for sections in zip(*line, strict=True))
        if (
            found.stenosis_percent is not None
            and found.stenosis_interval_percent
            and truth.stenosis_percent is not None
        ):
            yield abs(found.stenosis_percent - truth.stenosis_percent) / found.stenosis_interval_percent
