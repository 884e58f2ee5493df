"""One side's carotid among the candidates: a main track from the common into the internal, and the external."""

from dataclasses import dataclass

import numpy as np

from polarwall.core.artery import Name, Side
from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.networks.shapes import NAMES
from polarwall.tracking.paths import Path, best_path, into_gaps
from polarwall.tracking.tracklets import Links

CCA, ICA, ECA = (NAMES.index(name) for name in (Name.CCA, Name.ICA, Name.ECA))
# Gains and costs are in slices of certain artery.
DOUBT = 0.08  # A candidate lengthens a track only if it scores more than this.
END_COST = 1.0  # Arteries seldom end inside a scan, so a track pays this for each end that does.
FORK_MM = 9.0  # An external carotid that starts further than this from the bifurcation pays for it.
FORK_COST_PER_MM = 0.1
FURTHEST_FORK_MM = 28.0
BELOW_FORK_MM = 4.0
LOWEST_FORK_MM = 24.0  # The detector may go on calling an internal carotid the common one for this long.
LOW_COST_PER_MM = 0.1
APART_MM = 2.2  # Candidates nearer than this in one slice are one lumen.
EXTERNAL_WEIGHT = 0.7  # The detector takes a common carotid for an external more often than the reverse.
WEAKEST_EXTERNAL = 0.15  # What its track must be worth.


@dataclass(frozen=True, eq=False)
class Tree:
    """Candidates, from the lowest slice up. There may be none in `external`."""

    main: Array
    external: Array


def best_tree(candidates: Candidates, links: Links, side: Side) -> Tree:
    """Either branch may choose its candidates first, so an external carotid cannot stand in for a missing internal."""
    sided = candidates.scores * (candidates.left if side == Side.LEFT else 1 - candidates.left)
    main_gains, external_gains = (sided * share - DOUBT for share in _shares(candidates))
    starts, stops = (END_COST * (candidates.slices != end) for end in (0, candidates.stack.grid.shape[0] - 1))
    main = best_path(main_gains, links, starts, stops)

    def external_path(beside: Path, taken: Array) -> Path:
        costs = _fork_costs(candidates, beside.members)
        found = best_path(np.where(taken, -np.inf, external_gains), links, costs, np.zeros(len(costs)))
        return found if found.worth >= WEAKEST_EXTERNAL else Path(np.zeros(0, int), 0.0)

    options = [(main, external_path(main, _near(candidates, main.members)))]
    external = external_path(main, np.zeros(len(sided), bool))
    if len(external.members):
        rest = best_path(np.where(_near(candidates, external.members), -np.inf, main_gains), links, starts, stops)
        options.append((rest, external_path(rest, _near(candidates, rest.members))))
    main, external = max(options, key=lambda paths: paths[0].worth + EXTERNAL_WEIGHT * paths[1].worth)

    filled: list[Array] = []
    for own, other, share in zip((main, external), (external, main), _shares(candidates), strict=True):
        usable = (candidates.scores * share > DOUBT) & ~_near(candidates, other.members)
        filled.append(into_gaps(own.members, candidates.slices, links, usable) if len(own.members) else own.members)
    return Tree(*filled)


def common_count(candidates: Candidates, members: Array) -> int:
    """How many of a main track's candidates most likely lie below the bifurcation."""
    votes = candidates.scores[members] * (candidates.names[members, CCA] - 0.5)
    return int(np.append(0, np.cumsum(votes)).argmax())


def _shares(candidates: Candidates) -> tuple[Array, Array]:
    return 1 - candidates.names[:, ECA], candidates.names[:, ECA]


def _near(candidates: Candidates, members: Array) -> Array:
    """Which candidates are the same lumen as one of a track's."""
    track = np.full((candidates.stack.grid.shape[0], 3), np.inf)
    track[candidates.slices[members]] = candidates.points_mm[members]
    return np.linalg.norm(candidates.points_mm - track[candidates.slices], axis=1) < APART_MM


def _fork_costs(candidates: Candidates, main: Array) -> Array:
    """What it costs an external carotid to start at each candidate."""
    fork = main[max(common_count(candidates, main) - 1, 0)]
    slice_mm, slices = candidates.stack.grid.spacing_mm[0], candidates.slices
    beside = main[np.searchsorted(slices[main], np.minimum(slices, slices[fork])).clip(0, len(main) - 1)]
    away_mm = np.linalg.norm(candidates.points_mm - candidates.points_mm[beside], axis=1) - slice_mm
    below_mm = (slices[fork] - slices) * slice_mm
    possible = (away_mm < FURTHEST_FORK_MM) & (below_mm < np.where(away_mm < FORK_MM, LOWEST_FORK_MM, BELOW_FORK_MM))
    costs = FORK_COST_PER_MM * (away_mm - FORK_MM).clip(0) + LOW_COST_PER_MM * (below_mm - BELOW_FORK_MM).clip(0)
    return np.where(possible, costs, np.inf)
