"""Advances every tip at once, in 2D or 3D. A tip ends where its vessel does, or where it meets a track."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from polarwall.core.geometry import Array, unit
from polarwall.vessel_tree.field import CREST, Field
from polarwall.vessel_tree.gaps import GAP_COSINE, joins_two_vessels
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.probes import centred, half_ellipse, maxima_ahead, on_tubes, pixels_around

STEP_PIXELS, STEP_SHARE = 2.8, 0.7  # A step: this much, and this share of the radius.
CLAIM_PIXELS, CLAIM_SHARE = 1.6, 0.35  # Likewise, how far around itself a track claims the image.
FAINTEST_RIDGE = 0.05
BACKGROUND_BELOW = 0.04
BRANCH_ABOVE = 0.2
GAP_PIXELS, GAP_TRIES = 3.5, 4  # A tip that finds nothing looks this much further, this many times.
SEEDS_APART = 32
BESIDE_PIXELS = 11.0  # A vessel whose ridge comes this near a track's edge may be its branch.


@dataclass(frozen=True, eq=False)
class Tips:
    points: Array
    headings: Array
    nodes: Array
    misses: Array  # How often in a row each has found nothing.

    def __getitem__(self, chosen: Array) -> "Tips":
        return Tips(*(values[chosen] for values in vars(self).values()))

    def __add__(self, other: "Tips") -> "Tips":
        return Tips(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Tracker:
    """Nodes are numbered from 0. `steps` joins them into a forest, and `meetings` joins tracks to each other."""

    def __init__(self, field: Field, thinnest: float = 0) -> None:
        """It follows only vessels whose radius is at least `thinnest`."""
        self.field, self.thinnest = field, thinnest
        self.points: list[list[float]] = []
        self.steps: list[tuple[int, int]] = []
        self.meetings: list[tuple[int, int]] = []
        self._claims = np.zeros(field.shape, np.int32)  # One more than the node that holds each pixel.
        self._waiting = np.empty((0, len(field.shape)), int)  # Crests from which no track has started.

    def run(self, seeds: Array | None = None, beside: Array | None = None) -> None:
        """From `seeds`, or from every ridge that has been evaluated. Ridges that the tips pass by start new tracks.

        So do those next to the vessels `beside`, whose rows are a point and its radius.
        """
        everywhere, seeds = seeds is None, self._waiting[:0] if seeds is None else seeds
        while True:
            tips = self._planted(seeds)
            while len(tips.nodes):
                tips = self._advanced(tips)
            crests = self._on_top(self._unclaimed(self.field.new_crests()))
            crests = np.unique(crests[self._wide_enough(crests)], axis=0)
            if crests.shape[1] == 3:  # Or a sheet's crests would be tried one by one.
                crests = crests[on_tubes(self.field, *centred(self.field, crests))]
            waiting = self._unclaimed(np.concatenate([self._waiting, crests]))
            chosen = self._spread(waiting, np.arange(len(waiting)) if everywhere else self._next_to(waiting, beside))
            seeds, self._waiting = waiting[chosen], np.delete(waiting, chosen, axis=0)
            if not len(chosen):
                return

    def nodes(self) -> tuple[Array, Array]:
        """Their points and radii."""
        points = np.reshape(self.points, (-1, len(self.field.shape)))
        return points, self.field.linear(Map.RADIUS, points)

    def at_ends(self) -> Array:
        """Whether each node ends a track."""
        return np.bincount(np.array(self.steps + self.meetings, int).ravel(), minlength=len(self.points)) == 1

    def _wide_enough(self, points: Array) -> Array:
        return self.field.nearest(Map.RADIUS, points) >= self.thinnest

    def _owners(self, points: Array) -> Array:
        """−1 where there is none."""
        return self._claims[self.field.pixels(points)] - 1

    def _unclaimed(self, points: Array) -> Array:
        return points[self._owners(points) < 0]

    def _on_top(self, crests: Array) -> Array:
        """Those at which the ridge peaks along all axes but one."""
        moves, ridge = np.eye(crests.shape[1], dtype=int), self.field.nearest(Map.RIDGE, crests)[:, None]
        peaks = [ridge >= self.field.nearest(Map.RIDGE, crests[:, None] + sign * moves) for sign in (1, -1)]
        return crests[((peaks[0] & peaks[1]).sum(axis=1) >= len(moves) - 1) & (ridge[:, 0] > CREST)]

    def _next_to(self, crests: Array, others: Array | None) -> Array:
        """The indices of those beside a track, or beside one of the `others`."""
        near = np.zeros(len(crests), bool)
        for vessels in (np.column_stack(self.nodes()), others):
            if vessels is not None and len(vessels):
                distances, nearest = KDTree(vessels[:, :-1]).query(crests)
                near |= distances < vessels[nearest, -1] + BESIDE_PIXELS
        return np.flatnonzero(near)

    def _spread(self, crests: Array, allowed: Array) -> Array:
        """The index of the highest crest in each block of the image."""
        order = allowed[np.argsort(-self.field.nearest(Map.RIDGE, crests[allowed]))]
        blocks = np.ravel_multi_index(tuple(crests[order].T // SEEDS_APART), self.field.shape)
        return order[np.unique(blocks, return_index=True)[1]]

    def _planted(self, seeds: Array) -> Tips:
        """Each starts two tips, back to back."""
        self.field.cover(seeds, np.zeros(seeds.shape))
        points, directions = centred(self.field, seeds)
        free = (self._owners(points) < 0) & on_tubes(self.field, points, directions)
        tips = self._claim(points[free], points[free], directions[free])
        return tips + Tips(tips.points, -tips.headings, tips.nodes, tips.misses)

    def _advanced(self, tips: Tips) -> Tips:
        origins, places = self._ways_on(tips)
        self.field.cover(places, unit(places - tips.points[origins]))
        points, directions = centred(self.field, places)
        travel = unit(points - tips.points[origins] + 1e-6 * tips.headings[origins])
        cosines = (travel * directions).sum(axis=1)
        real = self.field.contains(points) & (self.field.linear(Map.VESSEL, points) > BACKGROUND_BELOW)
        real &= self._wide_enough(points)
        real &= (tips.misses[origins] == 0) | (np.abs(cosines) > GAP_COSINE)
        real[real] = ~joins_two_vessels(self.field, tips.points[origins[real]], points[real])
        owners = self._owners(points)
        real &= (owners >= 0) | on_tubes(self.field, points, directions)
        met, free = real & (owners >= 0), real & (owners < 0)
        deeper = self._owners(points[met] + CLAIM_PIXELS * travel[met])  # Nearer to where the two axes meet.
        self.meetings += _pairs(tips.nodes[origins[met]], np.where(deeper >= 0, deeper, owners[met]))
        headings = unit(travel + directions * cosines[:, None] ** 3)
        parents = tips[origins[free]]
        moved = self._claim(parents.points, points[free], headings[free], parents.nodes)
        stuck = tips[(np.bincount(origins[real], minlength=len(tips.nodes)) == 0) & (tips.misses < GAP_TRIES)]
        return moved + Tips(stuck.points, stuck.headings, stuck.nodes, stuck.misses + 1)

    def _ways_on(self, tips: Tips) -> tuple[Array, Array]:
        """Each way's tip and place. A tip takes its best way, and the others too where the network sees a branch."""
        field = self.field
        reaches = STEP_PIXELS + STEP_SHARE * field.nearest(Map.RADIUS, tips.points) + GAP_PIXELS * tips.misses
        ahead = tips.points + reaches[:, None] * tips.headings
        field.cover(ahead, tips.headings)
        places, ridge = maxima_ahead(field, tips.points, tips.headings, reaches)
        forward, lost = half_ellipse(len(field.shape))[0][:, 0], tips.misses[:, None] > 0
        worth = ridge * (1 + forward) * np.where(lost, (forward > GAP_COSINE) & (ridge > CREST), ridge > FAINTEST_RIDGE)
        forks = (field.nearest(Map.BRANCH, tips.points)[:, None] > BRANCH_ABOVE) & ~lost & (ridge > CREST)
        origins, rays = np.nonzero((worth > 0) & (forks | (worth == worth.max(axis=1, keepdims=True))))
        return origins, places[origins, rays]

    def _claim(self, behind: Array, points: Array, headings: Array, parents: Array | None = None) -> Tips:
        """New nodes. Of the tips that land together, one goes on."""
        nodes = len(self.points) + np.arange(len(points))
        self.points += points.tolist()
        if parents is not None:
            self.steps += _pairs(parents, nodes)
        radii = CLAIM_PIXELS + CLAIM_SHARE * self.field.nearest(Map.RADIUS, points)
        claimed = np.vstack([(behind + points) / 2, points])
        pixels, owners = pixels_around(self.field.shape, claimed, np.tile(radii, 2))
        earlier = self._claims[pixels]
        self._claims[pixels] = np.where(earlier > 0, earlier, np.tile(nodes, 2)[owners] + 1)
        holders = self._owners(points)
        self.meetings += _pairs(nodes[holders != nodes], holders[holders != nodes])
        return Tips(points, headings, nodes, np.zeros(len(nodes), int))[holders == nodes]


def _pairs(first: Array, second: Array) -> list[tuple[int, int]]:
    return list(zip(first.tolist(), second.tolist(), strict=True))
