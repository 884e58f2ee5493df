"""The one follower: the path through linked lumens that gets furthest for the least cost.

Gains and costs are in mm. A path gains by its progress along a heading, and pays for the doubt in each lumen and link.
Since no cost is negative, the best path is a shortest one, and may run level or backwards round a loop.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import dijkstra

from polarwall.core.geometry import Array
from polarwall.localisation.lumens import Lumens

PROGRESS_GAIN = 0.8  # So a lumen lengthens a path if it is the artery's with a probability over 0.2.
LEAST_COST = 1e-3  # SciPy takes a cost of zero for no link.


@dataclass(frozen=True, eq=False)
class Path:
    members: Array  # Lumens, in order.
    gain: float


def best_path(
    lumens: Lumens,
    links: csr_array,
    doubts: Array,
    heading: Array,
    start_costs: Array,
    stop_costs: Array | float = 0.0,
) -> Path:
    """Doubts run from 0 to 1. An infinite one bars its lumen, and an infinite cost bars a start there."""
    count, progress_mm = len(lumens), lumens.points_mm @ heading
    behind_mm, lumen_costs = progress_mm - progress_mm.min(), doubts * lumens.slice_mm + LEAST_COST
    steps = links.copy()
    steps.data = links.data + lumen_costs[links.indices]
    starts = csr_array((start_costs + lumen_costs + PROGRESS_GAIN * behind_mm)[None])
    graph = block_array([[steps, None], [starts, csr_array((1, 1))]], format="csr")
    costs, previous = dijkstra(graph, indices=count, return_predecessors=True)
    gains = PROGRESS_GAIN * (behind_mm + lumens.slice_mm) - costs[:count] - stop_costs
    if gains.max() <= 0:
        return Path(np.zeros(0, int), 0.0)
    members = [gains.argmax()]
    while previous[members[-1]] != count:
        members.append(previous[members[-1]])
    return Path(np.array(members[::-1]), float(gains.max()))
