"""Which trained networks made a result, and how far their answers can be trusted."""

from dataclasses import dataclass, field

from polarwall.measurement.calibration import Calibration


@dataclass(frozen=True)
class Weights:
    sha256: str
    trained_on: str  # One sentence for readers of the results.
    calibration: Calibration = field(default_factory=Calibration)
