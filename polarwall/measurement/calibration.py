"""The model of the contours' errors, fitted against truth, from which every 90% interval follows. A bundle holds it."""

import json
import math
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from polarwall.core.artery import Section
from polarwall.core.errors import InputError

LEVEL = 0.9  # The share of errors that an interval holds.
NORMAL_SDS = 1.645  # What it would take, were errors normal.
CALIBRATION_FILE = Path("models", "calibration.json")
LEAST_EVIDENCE = 1e-3  # Keeps logarithms finite.
EVIDENCE = ("lumen_sd_mm", "outer_sd_mm", "doubt", "irregularity")  # The scores that errors are predicted from.

# No fit comes near these bounds, and nothing overflows within them.
Factor = Annotated[float, msgspec.Meta(ge=0, lt=10_000)]
Power = Annotated[float, msgspec.Meta(gt=-10, lt=10)]


@dataclass(frozen=True)
class PowerLaw:
    """A factor, times a power of each piece of evidence."""

    factor: Factor
    powers: dict[str, Power] = field(hash=False)

    def __post_init__(self) -> None:
        if set(self.powers) != set(EVIDENCE):
            raise ValueError(f"powers should hold {', '.join(EVIDENCE)}")

    @staticmethod
    def proportional(factor: float, name: str) -> "PowerLaw":
        return PowerLaw(factor, dict.fromkeys(EVIDENCE, 0.0) | {name: 1.0})

    def __call__(self, section: Section) -> float:
        return self.factor * math.prod(value ** self.powers[name] for name, value in evidence(section).items())


def evidence(section: Section) -> dict[str, float]:
    return {name: max(getattr(section.scores, name), LEAST_EVIDENCE) for name in EVIDENCE}


@dataclass(frozen=True)
class VarianceComponents:
    """A contour's error is a sum of independent parts. Each is a variance, over the contour's squared interval."""

    lumen_artery: Factor = 1.0  # The same all along the artery.
    outer_artery: Factor = 1.0
    lumen_stretch: Factor = 0.0  # The same all round a section, but not along the artery.
    outer_stretch: Factor = 0.0
    lumen_point: Factor = 0.0  # Averages away round a section.
    outer_point: Factor = 0.0
    selection: Factor = 0.0  # What an extreme gains, by being the largest or the least of many.


@dataclass(frozen=True)
class Calibration:
    """The default intervals are those of errors that are fully correlated, and as large as the network thinks."""

    calibrated_on: str = "The intervals are not calibrated."  # One sentence for readers of the results.
    review_above: Factor = 0.175  # A section whose uncertainty is higher is marked, unless the settings say otherwise.
    uncertainty: PowerLaw = field(
        default=PowerLaw(1.5, dict.fromkeys(EVIDENCE, 0.0) | {"doubt": 0.85, "irregularity": 0.25})
    )
    lumen_interval_mm: PowerLaw = field(default=PowerLaw.proportional(NORMAL_SDS, "lumen_sd_mm"))
    outer_interval_mm: PowerLaw = field(default=PowerLaw.proportional(NORMAL_SDS, "outer_sd_mm"))
    components: VarianceComponents = field(default=VarianceComponents())


def calibrated(section: Section, calibration: Calibration) -> Section:
    """With the uncertainty and the intervals that its evidence predicts."""
    scores = replace(
        section.scores,
        uncertainty=min(calibration.uncertainty(section), 1.0),
        lumen_interval_mm=calibration.lumen_interval_mm(section),
        outer_interval_mm=calibration.outer_interval_mm(section),
    )
    return replace(section, scores=scores)


def parse_calibration(content: bytes, path: Path) -> Calibration:
    try:
        values = upgraded(json.loads(content))
        return msgspec.convert({each.name: values[each.name] for each in fields(Calibration)}, Calibration)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else error
        remedy = "Restore it from a copy of the bundle, or reinstall polarwall."
        raise InputError(f"{path} is damaged: {fault}. {remedy}") from error


def upgraded(values: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 stored a factor for each measure. Those of the areas and the extremes give the components."""
    if "components" in values:
        return values
    section, run = values["section"], values["run"]
    components: dict[str, float] = {}
    for contour, area in (("lumen", "lumen_area_mm2"), ("outer", "wall_area_mm2")):
        ring, shared = section[area] ** 2, min(run[area], 1) ** 2
        components |= {f"{contour}_artery": ring * shared, f"{contour}_stretch": ring * (1 - shared)}
    components["lumen_point"] = max(2 * (section["min_diameter_mm"] ** 2 - section["lumen_area_mm2"] ** 2), 0)
    components["outer_point"] = max(section["max_thickness_mm"] ** 2 - section["wall_area_mm2"] ** 2, 0)
    components["selection"] = max(values["extreme"]["max_thickness_mm"] ** 2 - 1, 0)
    return values | {"components": components}


def save_calibration(calibration: Calibration, bundle: Path) -> None:
    """Whole or not at all."""
    path = bundle / CALIBRATION_FILE
    partial = path.with_suffix(".partial")
    partial.write_bytes(json.dumps(asdict(calibration), indent=2, allow_nan=False).encode() + b"\n")
    partial.replace(path)
