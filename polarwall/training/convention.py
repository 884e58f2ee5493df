"""How much further out a site draws its contours than simulation does.

Readers differ in where they put a boundary. If simulated contours kept their own place, the network would learn the
site's for its few labelled scans only, by heart, and simulation's for every other scan.
"""

from collections.abc import Sequence

import numpy as np

from polarwall.core.geometry import Array
from polarwall.networks.engine import Network

FURTHEST_MM = 1.0  # A larger difference is the network's failure, and no convention.
MOST_RECORDS = 100  # Of a case.
LEAST_SHARE = 0.5  # A tight lumen or a thin wall keeps this much of its size.


def offsets_mm(cases: Sequence[Array], polar: Network) -> list[float]:
    """Of the lumen and the outer boundary, from each case's records and a network that was trained on simulation."""
    typical = []
    for records in cases:
        some = records[:: -(-len(records) // MOST_RECORDS)]
        found = polar(some["image"], np.zeros((len(some), 3)))[:, :2]
        typical.append(np.median(some["radii_mm"].mean(axis=-1) - found.mean(axis=-1), axis=0))
    return np.median(typical, axis=0).astype(float).clip(-FURTHEST_MM, FURTHEST_MM).round(3).tolist()


def redrawn(record: Array, offsets_mm: Sequence[float]) -> Array:
    """A copy of a simulated section, with its contours where the site would put them."""
    record = record.copy()
    lumen, outer = record["radii_mm"]
    moved = np.maximum(lumen + offsets_mm[0], LEAST_SHARE * lumen)
    record["radii_mm"] = np.stack([moved, np.maximum(outer + offsets_mm[1], moved + LEAST_SHARE * (outer - lumen))])
    return record
