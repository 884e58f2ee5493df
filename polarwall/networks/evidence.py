"""The small fitted models with which tracking weighs the networks' answers. `training.tracker` fits them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
from scipy.special import logit

from polarwall.core.geometry import Array

EVIDENCE_FILE = Path("models", "tracking.json")
SUREST = 0.005  # No network is believed beyond this probability of being wrong.

Features = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Logistic:
    """A logistic regression over named features."""

    intercept: float
    weights: dict[str, float]

    def log_odds(self, features: Features) -> Array:
        return np.asarray(self.intercept + sum(weight * features[name] for name, weight in self.weights.items()))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each gives the log-odds that its statement is true."""

    carotid: Logistic  # A lumen is a carotid's.
    touching: Logistic  # Two lumens, in one slice or in neighbouring ones, are one vessel.
    merging: Logistic  # Two lumens, of which one ends or starts a tracklet, are one vessel.
    tree: Logistic  # A tree of lumens is a carotid.
    common: Logistic  # A slice of a tree lies below its bifurcation.
    closed: Logistic  # A lumen of a carotid is filled.
    internal: Logistic  # Of two branches, the first is the internal carotid.

    @staticmethod
    def parse(text: bytes) -> "Evidence":
        models = json.loads(text)
        return Evidence(*(Logistic(**models[field.name]) for field in fields(Evidence)))

    def save(self, bundle: Path) -> None:
        (bundle / EVIDENCE_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")


def log_odds_of(probability: Array) -> Array:
    return logit(np.clip(probability, SUREST, 1 - SUREST))
