"""The errors of found sections against true ones, beside the intervals that were given for them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, plane_axes
from polarwall.measurement.calibration import OF_SECTIONS, Calibration
from polarwall.measurement.contours import distances_mm
from polarwall.measurement.intervals import extreme_interval, mean_interval, section_interval
from polarwall.measurement.runs import mean_of, values_of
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


# Each of the following gives errors over the half-widths of their intervals: an error is covered up to 1.


def contour_ratios(pairs: Pairs, contour: str) -> Array:
    """For every point of every contour."""
    ratios = [contour_errors_mm(pair, contour) / getattr(pair[0], f"{contour}_interval_mm") for pair in pairs]
    return np.concatenate(ratios)


def section_ratios(pairs: Pairs, name: str, calibration: Calibration) -> Array:
    found, truth = zip(*pairs, strict=True)
    errors = np.abs(values_of(found, name) - values_of(truth, name))
    return errors / [section_interval(section, name, calibration) for section in found]


def run_ratios(pairs: Pairs, name: str, calibration: Calibration) -> Array:
    return np.array(
        [
            abs(mean_of(found, name) - mean_of(truth, name)) / mean_interval(found, name, calibration)
            for found, truth in runs_in(pairs)
        ]
    )


def extreme_ratios(pairs: Pairs, name: str, calibration: Calibration) -> Array:
    if name == "stenosis_percent":
        return np.array([abs(error) / interval for error, interval in stenosis_errors(pairs, calibration)])
    ratios = []
    for run in runs_in(pairs):
        (_, found, interval), (_, truth, _) = (extreme_interval(sections, name, calibration) for sections in run)
        ratios.append(abs(found - truth) / interval)
    return np.array(ratios)


def stenosis_errors(pairs: Pairs, calibration: Calibration) -> Iterator[tuple[float, float]]:
    """Found minus true stenosis, and its interval, wherever both are given."""
    for line in lines_in(pairs):
        found, truth = (stenosis_along(sections, calibration) for sections in zip(*line, strict=True))
        if found.stenosis_percent is not None and truth.stenosis_percent is not None:
            yield found.stenosis_percent - truth.stenosis_percent, found.stenosis_interval_percent or 0.0


def all_ratios(pairs: Pairs, calibration: Calibration) -> dict[tuple[str, str], Array]:
    """By level and measure. The found sections' own intervals must come from the same calibration."""
    return {
        **{("contour", contour): contour_ratios(pairs, contour) for contour in CONTOURS},
        **{("section", name): section_ratios(pairs, name, calibration) for name in OF_SECTIONS},
        **{("run", name): run_ratios(pairs, name, calibration) for name in OF_SECTIONS},
        **{("extreme", name): extreme_ratios(pairs, name, calibration) for name in calibration.extreme},
    }
