"""The choices that a site can make."""

from dataclasses import dataclass
from enum import StrEnum


class Plane(StrEnum):
    NORMAL = "normal"  # Measure across the artery.
    ACQUIRED = "acquired"  # Measure in the scan's axial slices, as their readers do.


@dataclass(frozen=True)
class Settings:
    plane: Plane = Plane.NORMAL
    review_above: float = 0.3  # A section whose uncertainty is higher is marked for review.
