"""The path of an artery, before its wall is outlined."""

from dataclasses import dataclass

from polarwall.artery import Name, Side
from polarwall.geometry import Array


@dataclass(frozen=True, eq=False)
class Centreline:
    """Lumen centres in order along an artery, which may change its name on the way."""

    side: Side
    points_mm: Array  # [point, 3], LPS
    names: tuple[Name, ...]  # One for each point.
    interpolated: Array  # [point], true where a gap was bridged and no lumen was seen.
