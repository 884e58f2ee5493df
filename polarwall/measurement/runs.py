"""The values of a measure along a run of sections, and their mean."""

from collections.abc import Sequence

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array
from polarwall.measurement.measures import measure


def values_of(sections: Sequence[Section], name: str) -> Array:
    """`name` is a field of Measures."""
    return np.array([getattr(measure(section), name) for section in sections])


def mean_of(sections: Sequence[Section], name: str, lengths_mm: Array | None = None) -> float:
    """Weighted by the sections' own lengths, unless others are given. The NWI of a run is that of its volumes."""
    if name == "nwi":
        wall, lumen = (mean_of(sections, area, lengths_mm) for area in ("wall_area_mm2", "lumen_area_mm2"))
        return wall / (wall + lumen)
    return float(np.average(values_of(sections, name), weights=lengths_of(sections, lengths_mm)))


def lengths_of(sections: Sequence[Section], given_mm: Array | None = None) -> Array:
    return np.array([section.length_mm for section in sections]) if given_mm is None else given_mm
