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
    scores: Array  # [point]: how sure it is that each is this artery's. 0 where a gap was bridged, 1 if given.
