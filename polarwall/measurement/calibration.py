"""The few numbers, fitted against truth, that turn the network's doubt into 90% intervals. A bundle holds them."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from polarwall.core.artery import Section
from polarwall.core.errors import InputError

LEVEL = 0.9  # The share of errors that an interval holds.
NORMAL_SDS = 1.645  # What it would take, were errors normal.
CALIBRATION_FILE = Path("models", "calibration.json")
LEAST_EVIDENCE = 1e-3  # Keeps logarithms finite.
HIGHEST_POWER, HIGHEST_FACTOR = 10, 10_000  # No fit comes near these, and nothing overflows below them.

# The fields of a Section that its errors are predicted from.
EVIDENCE = ("lumen_sd_mm", "outer_sd_mm", "doubt", "irregularity")
# The measures that have an interval: of a section or a mean along a run of them, and the extremes of an artery.
OF_SECTIONS = ("lumen_area_mm2", "wall_area_mm2", "mean_thickness_mm", "max_thickness_mm", "nwi", "min_diameter_mm")
OF_EXTREMES = ("max_thickness_mm", "min_lumen_area_mm2", "stenosis_percent")


@dataclass(frozen=True)
class PowerLaw:
    """A factor, times a power of each piece of evidence."""

    factor: float
    powers: dict[str, float] = field(hash=False)

    @staticmethod
    def proportional(factor: float, name: str) -> "PowerLaw":
        return PowerLaw(factor, dict.fromkeys(EVIDENCE, 0.0) | {name: 1.0})

    def __call__(self, section: Section) -> float:
        return self.factor * math.prod(value ** self.powers[name] for name, value in evidence(section).items())


def evidence(section: Section) -> dict[str, float]:
    return {name: max(getattr(section, name), LEAST_EVIDENCE) for name in EVIDENCE}


@dataclass(frozen=True)
class Calibration:
    """The default intervals are those of errors that are fully correlated, and as large as the network thinks."""

    calibrated_on: str = "The intervals are not calibrated."  # One sentence for readers of the results.
    review_above: float = 0.175  # A section whose uncertainty is higher is marked, unless the settings say otherwise.
    uncertainty: PowerLaw = field(
        default=PowerLaw(1.5, dict.fromkeys(EVIDENCE, 0.0) | {"doubt": 0.85, "irregularity": 0.25})
    )
    lumen_interval_mm: PowerLaw = field(default=PowerLaw.proportional(NORMAL_SDS, "lumen_sd_mm"))
    outer_interval_mm: PowerLaw = field(default=PowerLaw.proportional(NORMAL_SDS, "outer_sd_mm"))
    # A section's intervals, over what its contours' alone would give.
    section: dict[str, float] = field(default_factory=lambda: dict.fromkeys(OF_SECTIONS, 1.0), hash=False)
    # The share of a section's interval that no length of artery averages away.
    run: dict[str, float] = field(default_factory=lambda: dict.fromkeys(OF_SECTIONS, 1.0), hash=False)
    # The interval of an extreme, over that of the section in which it lies.
    extreme: dict[str, float] = field(default_factory=lambda: dict.fromkeys(OF_EXTREMES, 1.0), hash=False)


def calibrated(section: Section, calibration: Calibration) -> Section:
    """With the uncertainty and the intervals that its evidence predicts."""
    return replace(
        section,
        uncertainty=min(calibration.uncertainty(section), 1.0),
        lumen_interval_mm=calibration.lumen_interval_mm(section),
        outer_interval_mm=calibration.outer_interval_mm(section),
    )


def parse_calibration(content: bytes, path: Path) -> Calibration:
    try:
        return _like(Calibration(), json.loads(content), "the file")
    except (ValueError, OverflowError, RecursionError) as error:
        remedy = "Restore it from a copy of the bundle, or reinstall polarwall."
        raise InputError(f"{path} is damaged: {error}. {remedy}") from error


def save_calibration(calibration: Calibration, bundle: Path) -> None:
    """Whole or not at all."""
    path = bundle / CALIBRATION_FILE
    partial = path.with_suffix(".partial")
    partial.write_bytes(json.dumps(asdict(calibration), indent=2, allow_nan=False).encode() + b"\n")
    partial.replace(path)


def _like(example: Any, value: Any, name: str, signed: bool = False) -> Any:
    """`value`, with the names and types of `example`. Only a power may be zero or negative."""
    if isinstance(example, str):
        return str(value)
    if isinstance(example, float):
        low, high = (-HIGHEST_POWER, HIGHEST_POWER) if signed else (0, HIGHEST_FACTOR)
        if not (isinstance(value, int | float) and low < value < high):
            raise ValueError(f"{name} is not a number between {low} and {high}")
        return float(value)
    parts = example if isinstance(example, dict) else vars(example)
    if not (isinstance(value, dict) and value.keys() == parts.keys()):
        raise ValueError(f"{name} should hold {', '.join(parts)}")
    return type(example)(**{key: _like(part, value[key], key, name == "powers") for key, part in parts.items()})
