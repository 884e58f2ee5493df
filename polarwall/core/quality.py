"""The two distributions of simulated scans."""

from enum import StrEnum


class Quality(StrEnum):
    CLINICAL = "clinical"  # Looks like patients, and sets thresholds, calibration and the headline figures.
    WIDE = "wide"  # Far wider than real scans. It guards against scanners that nobody has seen.
