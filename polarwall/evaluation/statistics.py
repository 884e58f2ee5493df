"""Figures over many sections, with intervals from resampling patients, whose sections are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.stats import spearmanr

from polarwall.core.geometry import Array
from polarwall.evaluation.metrics import CONFIDENCES, DISTANCES, MEASURES, ZERO_IF_MISSED
from polarwall.evaluation.scored import Scored

RESAMPLES = 1000
LEVEL = 0.95
AGREEMENT_SDS = 1.96
ROUNDING = 1e-9  # Values that differ by less do not vary.

Columns = dict[str, Array]


@dataclass(frozen=True)
class Estimate:
    """None where the sections do not define it. One patient gives no interval."""

    value: float | None
    low: float | None = None
    high: float | None = None


def columns_of(sections: Sequence[Scored]) -> Columns:
    return {name: np.array([each.scores[name] for each in sections]) for name in sections[0].scores}


def estimates(sections: Sequence[Scored]) -> dict[str, Estimate]:
    return by_patient(figures, columns_of(sections), np.array([each.patient for each in sections]))


def by_patient(
    statistics: Callable[[Columns], dict[str, float]], columns: Columns, patients: Array
) -> dict[str, Estimate]:
    """Percentile intervals. They are seeded, so the same scores give the same ones."""
    values = statistics(columns)
    groups = [np.flatnonzero(patients == patient) for patient in np.unique(patients)]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES if len(groups) > 1 else 0, len(groups)))

    @cache  # A few patients can be drawn in only a few ways.
    def of_patients(*drawn: int) -> dict[str, float]:
        rows = np.concatenate([groups[index] for index in drawn])
        return statistics({name: column[rows] for name, column in columns.items()})

    resampled = [of_patients(*sorted(draw)) for draw in draws]
    return {name: _estimate(value, np.array([each[name] for each in resampled])) for name, value in values.items()}


def _estimate(value: float, resampled: Array) -> Estimate:
    resampled = resampled[~np.isnan(resampled)]
    if np.isnan(value) or not len(resampled):
        return Estimate(None if np.isnan(value) else value)
    return Estimate(value, *np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist())


def figures(columns: Columns) -> dict[str, float]:
    result = {name: mean(columns[name]) for name in (*ZERO_IF_MISSED, "missed", "false_centre", *DISTANCES)}
    result["median_wall_dice"] = float(np.median(columns["wall_dice"]))
    found = columns["missed"] == 0
    for name in MEASURES:
        ratings = np.stack([columns[f"found_{name}"][found], columns[f"true_{name}"][found]], axis=1)
        differences = ratings[:, 0] - ratings[:, 1]
        result |= {f"{name}_mad": mean(np.abs(differences)), f"{name}_bias": mean(differences)}
        result[f"{name}_icc"] = icc(ratings)
    dice = columns["wall_dice"][found]
    return result | {f"{name}_spearman": spearman(columns[name][found], dice) for name in CONFIDENCES}


def mean(values: Array) -> float:
    """Of those that are known."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def icc(ratings: Array) -> float:
    """ICC(2,1) of [section, rater]: two-way random effects, absolute agreement, single measures."""
    count, raters = ratings.shape
    if count < 3 or np.ptp(ratings) < ROUNDING:
        return np.nan
    sections, judges = raters * ratings.mean(axis=1).var(ddof=1), count * ratings.mean(axis=0).var(ddof=1)
    error = (ratings.var() * ratings.size - (count - 1) * sections - (raters - 1) * judges) / (count - 1) / (raters - 1)
    return float((sections - error) / (sections + (raters - 1) * error + raters * (judges - error) / count))


def spearman(first: Array, second: Array) -> float:
    if len(first) < 3 or min(np.ptp(first), np.ptp(second)) < ROUNDING:
        return np.nan
    return float(spearmanr(first, second).statistic)


def limits_of_agreement(differences: Array) -> tuple[float, float, float]:
    """Bland and Altman's lower limit, bias and upper limit."""
    bias, reach = float(differences.mean()), AGREEMENT_SDS * float(differences.std(ddof=1))
    return bias - reach, bias, bias + reach
