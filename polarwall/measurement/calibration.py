"""The few numbers, fitted against truth, that turn the networks' doubt into 90% intervals. A bundle holds them."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from polarwall.errors import InputError

LEVEL = 0.9  # The share of errors that an interval holds.
CALIBRATION_FILE = Path("models", "calibration.json")

# The measures that have an interval: of a section or a mean along a run of them, and the extremes of an artery.
OF_SECTIONS = ("lumen_area_mm2", "wall_area_mm2", "mean_thickness_mm", "max_thickness_mm", "nwi", "min_diameter_mm")
OF_EXTREMES = ("max_thickness_mm", "min_lumen_area_mm2", "stenosis_percent")


@dataclass(frozen=True)
class Calibration:
    """The defaults are those of errors that are fully correlated, and just as large as the networks think."""

    calibrated_on: str = "The intervals are not calibrated."  # One sentence for readers of the results.
    # A section's intervals, over what its contours' alone would give.
    section: dict[str, float] = field(default_factory=lambda: dict.fromkeys(OF_SECTIONS, 1.0), hash=False)
    # The share of a section's interval that no length of artery averages away.
    run: dict[str, float] = field(default_factory=lambda: dict.fromkeys(OF_SECTIONS, 1.0), hash=False)
    # The interval of an extreme, over that of the section in which it lies.
    extreme: dict[str, float] = field(default_factory=lambda: dict.fromkeys(OF_EXTREMES, 1.0), hash=False)


def parse_calibration(content: bytes, path: Path) -> Calibration:
    try:
        calibration = Calibration(**json.loads(content))
        _check(json.loads(content), asdict(Calibration()))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Copy it from the bundle's source, or reinstall polarwall.") from error
    return calibration


def save_calibration(calibration: Calibration, bundle: Path) -> None:
    """Whole or not at all."""
    path = bundle / CALIBRATION_FILE
    partial = path.with_suffix(".partial")
    partial.write_bytes(json.dumps(asdict(calibration), indent=2, allow_nan=False).encode() + b"\n")
    partial.replace(path)


def _check(value: object, example: object) -> None:
    if isinstance(value, dict) and isinstance(example, dict) and value.keys() == example.keys():
        for name in example:
            _check(value[name], example[name])
    elif isinstance(example, float) and isinstance(value, int | float):
        if not math.isfinite(value):
            raise ValueError(value)
    elif not (isinstance(example, str) and isinstance(value, str)):
        raise TypeError(value)
