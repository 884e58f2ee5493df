"""The best chain of candidates through the stack."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from polarwall.core.geometry import Array
from polarwall.tracking.tracklets import Links


@dataclass(frozen=True, eq=False)
class Path:
    members: Array  # Candidates, from the lowest slice up.
    worth: float


def best_path(gains: Array, links: Links, start_costs: Array, stop_costs: Array) -> Path:
    """The chain of candidates whose gains most exceed the costs of its links and its ends."""
    totals, previous = gains - start_costs, np.full(len(gains), -1)
    for index in np.flatnonzero(np.isfinite(gains)):
        earlier, costs = links.options[index]
        if len(earlier) and (carried := totals[earlier] - costs).max() > -start_costs[index]:
            totals[index] = gains[index] + carried.max()
            previous[index] = earlier[carried.argmax()]
    path = [(totals - stop_costs).argmax()]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return Path(np.array(path[::-1]), float((totals - stop_costs).max()))


def into_gaps(members: Array, slices: Array, links: Links, usable: Array) -> Array:
    """Follow the tracklets on either side of each gap into it: a weak lumen is a better centre than a straight line."""
    before, after = links.in_tracklet, np.full(len(slices), -1)
    after[before[before >= 0]] = np.flatnonzero(before >= 0)
    by_slice = {slices[member]: member for member in members}
    gaps = set(range(slices[members[0]], slices[members[-1]])) - set(by_slice)
    for neighbours, member in product((before, after), members):
        while (member := neighbours[member]) >= 0 and usable[member] and slices[member] in gaps:
            gaps.remove(slices[member])
            by_slice[slices[member]] = member
    return np.sort(list(by_slice.values()))
