"""Fits a calibration to pairs of found and true sections, first each contour's interval, then the components.

The calibration that it starts from counts as about one more patient. So a few patients widen intervals that are too
narrow for them almost at once, and narrow them only slowly.
"""

from collections.abc import Sequence
from dataclasses import astuple, replace
from math import ceil
from statistics import NormalDist

import numpy as np
from scipy.optimize import minimize

from polarwall.core.geometry import Array
from polarwall.measurement import errors
from polarwall.measurement.calibration import (
    EVIDENCE,
    LEVEL,
    NORMAL_SDS,
    Calibration,
    PowerLaw,
    VarianceComponents,
    calibrated,
    evidence,
)
from polarwall.measurement.coverage import counts
from polarwall.measurement.dice import lumen_and_wall_dice
from polarwall.measurement.errors import Pairs

WITHIN_PATIENT = 0.25  # The correlation between one patient's errors. However many they are, they count as under 4.
PRIOR_WEIGHT = 4.0  # In independent errors.
POWER_STIFFNESS = 5.0  # The variance of an error's logarithm, over that of the change expected in a power.
PRIOR_RATIOS = np.array([NormalDist().inv_cdf(p) for p in np.linspace(0.5, 1, 201)[1:-1]]) / NORMAL_SDS
ENOUGH_PAIRS = 50  # Of one patient, to fit a law. More would only take longer.
LEAST_ERROR_MM = 0.01  # Smaller ones are all alike.
LEAST_FACTOR = 0.05
TINY = 1e-12  # Keeps logarithms finite.
DECIMALS = 4  # As results.json keeps them.


def fit_calibration(patients: Sequence[Pairs], prior: Calibration, calibrated_on: str) -> Calibration:
    """The found sections must be as the bundle's networks outlined them, and not have been corrected."""
    patients = [kept for pairs in patients if (kept := [pair for pair in pairs if counts(pair[0])])]
    if not patients:
        return prior
    some = [pairs[:: ceil(len(pairs) / ENOUGH_PAIRS)] for pairs in patients]
    fitted = replace(
        prior,
        calibrated_on=calibrated_on,
        uncertainty=_uncertainty_law(some, prior.uncertainty),
        lumen_interval_mm=_contour_law(some, "lumen", prior.lumen_interval_mm),
        outer_interval_mm=_contour_law(some, "outer", prior.outer_interval_mm),
    )
    return replace(fitted, components=_components([recalibrated(each, fitted) for each in patients], prior.components))


def recalibrated(pairs: Pairs, calibration: Calibration) -> Pairs:
    return [(calibrated(found, calibration), truth) for found, truth in pairs]


def _uncertainty_law(patients: Sequence[Pairs], law: PowerLaw) -> PowerLaw:
    """Scaled to the mean wall Dice lost. Its powers stay: fitted ones follow the many good sections, not the poor."""
    lost = [np.array([1 - lumen_and_wall_dice(*pair)[1] for pair in pairs]) for pairs in patients]
    weights = _weights(lost)
    expected = weights @ [law(found) for pairs in patients for found, _ in pairs]
    trust = weights.sum() / (weights.sum() + PRIOR_WEIGHT)
    return replace(law, factor=_rounded(law.factor * (1 + trust * (weights @ np.concatenate(lost) / expected - 1))))


def _contour_law(patients: Sequence[Pairs], contour: str, prior: PowerLaw) -> PowerLaw:
    distances = [[errors.contour_errors_mm(pair, contour) for pair in pairs] for pairs in patients]
    law = _with_powers(prior, patients, [np.array([np.quantile(each, LEVEL) for each in own]) for own in distances])
    ratios = [
        np.concatenate([each / law(found) for each, (found, _) in zip(own, pairs, strict=True)])
        for own, pairs in zip(distances, patients, strict=True)
    ]
    return replace(law, factor=_rounded(law.factor * _widening(ratios)))


def _with_powers(prior: PowerLaw, patients: Sequence[Pairs], sizes: list[Array]) -> PowerLaw:
    """Ridge regression on logarithms, towards the prior's powers. A typical section's prediction stays as it was."""
    found, weights = [section for pairs in patients for section, _ in pairs], _weights(sizes)
    logs = np.log([list(evidence(section).values()) for section in found])
    typical = np.average(logs, axis=0, weights=weights)
    residuals = np.log(np.concatenate(sizes).clip(LEAST_ERROR_MM) / [prior(section) for section in found])
    weighted = (logs - typical).T * weights
    change = np.linalg.solve(
        weighted @ (logs - typical) + POWER_STIFFNESS * np.eye(len(EVIDENCE)), weighted @ residuals
    )
    powers = {name: round(prior.powers[name] + float(by), DECIMALS) for name, by in zip(EVIDENCE, change, strict=True)}
    return PowerLaw(prior.factor * float(np.exp(-typical @ change)), powers)


def _components(patients: Sequence[Pairs], prior: VarianceComponents) -> VarianceComponents:
    """Quantile regression of every figure's error on its exposure. Each kind of figure adds what the prior expects."""
    found, start = [errors.figure_errors(pairs) for pairs in patients], np.array(astuple(prior))
    sizes, terms, weights = [], [], []
    for kind in (key for key in found[0] if any(each[key] for each in found)):
        own = [np.abs([error for error, _ in each[kind]]) for each in found]
        own_terms = np.array([exposure.terms for each in found for _, exposure in each[kind]])
        typical = own_terms.mean(axis=0)
        sizes += [*own, PRIOR_RATIOS * np.sqrt(typical @ start)]
        terms += [own_terms, np.tile(typical, (len(PRIOR_RATIOS), 1))]
        weights += [_weights(own), np.full(len(PRIOR_RATIOS), PRIOR_WEIGHT / len(PRIOR_RATIOS))]
    logs, design, weight = np.log(np.concatenate(sizes) + TINY), np.concatenate(terms), np.concatenate(weights)

    def pinball_loss(components: Array) -> float:
        excess = logs - np.log(design @ components + TINY) / 2
        return float(weight @ np.maximum(LEVEL * excess, (LEVEL - 1) * excess))

    best = minimize(pinball_loss, start, method="L-BFGS-B", bounds=[(0, None)] * len(start), options={"eps": 1e-3})
    return VarianceComponents(*best.x.round(DECIMALS).tolist())


def _widening(ratios: list[Array]) -> float:
    """By how much intervals must widen to hold 90% of a blend: each patient's errors, and those the prior expects."""
    if not sum(map(len, ratios)):
        return 1.0
    weights = np.concatenate([_weights(ratios), np.full(len(PRIOR_RATIOS), PRIOR_WEIGHT / len(PRIOR_RATIOS))])
    return float(np.quantile(np.concatenate([*ratios, PRIOR_RATIOS]), LEVEL, weights=weights, method="inverted_cdf"))


def _weights(patients: list[Array]) -> Array:
    """How many independent errors each of the patients' errors is worth."""
    return np.concatenate([np.full(len(own), 1 / (1 + (len(own) - 1) * WITHIN_PATIENT)) for own in patients])


def _rounded(factor: float) -> float:
    return round(max(float(factor), LEAST_FACTOR), DECIMALS)
