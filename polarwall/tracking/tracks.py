"""The best track on each side, from the common into the internal carotid, as a named centreline."""

from itertools import product

import numpy as np

from polarwall.artery import Name, Side
from polarwall.centreline import Centreline
from polarwall.errors import InputError, NoArteryError
from polarwall.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import NAMES
from polarwall.tracking.tracklets import Links, link

DOUBT = 0.08  # A candidate lengthens a track only if it scores more than this.
END_COST = 1.0  # Arteries seldom end inside a scan, so a track pays this for each end that does.
WEAKEST_TRACK = 0.4  # Mean score over the slices that a track spans.
SHORTEST_TRACK_MM = 10.0
CLOSEST_SIDES_MM = 12.0  # Tracks nearer than this are one artery found twice.
SURE_NAME = 0.7
CCA, ICA, ECA = (NAMES.index(name) for name in (Name.CCA, Name.ICA, Name.ECA))


def track(candidates: Candidates, networks: Networks) -> list[Centreline]:
    """At least one centreline, right before left, with a point in each slice of the stack that it spans."""
    if candidates.bright_blood:
        raise InputError("The carotids in this scan are bright. Give a black-blood series, in which they are dark.")
    tracks = _tracks(candidates, link(candidates, networks.triplet)) if len(candidates.scores) else {}
    if not tracks:
        raise NoArteryError(
            "No carotid artery was found. Check that this is a black-blood scan of the neck, "
            "or give the lumen centres with --centres."
        )
    return [_centreline(candidates, side, members) for side, members in tracks.items()]


def _tracks(candidates: Candidates, links: Links) -> dict[Side, Array]:
    worth = candidates.scores * (1 - candidates.names[:, ECA])
    sided = {Side.RIGHT: worth * (1 - candidates.left), Side.LEFT: worth * candidates.left}
    starts, stops = (END_COST * (candidates.slices != end) for end in (0, candidates.stack.grid.shape[0] - 1))
    tracks = {side: _best_path(gains - DOUBT, links, starts, stops) for side, gains in sided.items()}
    longest = max(np.ptp(candidates.slices[members]) + 1 for members in tracks.values())
    tracks = {side: members for side, members in tracks.items() if _is_convincing(candidates, members, longest)}
    if len(tracks) == 2:
        right_x, left_x = (np.median(candidates.points_mm[members, 0]) for members in tracks.values())
        if left_x - right_x < CLOSEST_SIDES_MM:
            del tracks[min(tracks, key=lambda side: sided[side][tracks[side]].sum())]
    return {side: _into_gaps(members, candidates.slices, links, worth > DOUBT) for side, members in tracks.items()}


def _best_path(gains: Array, links: Links, start_costs: Array, stop_costs: Array) -> Array:
    """The chain of candidates whose gains most exceed the costs of its links and its ends."""
    totals, previous = gains - start_costs, np.full(len(gains), -1)
    for index, (earlier, costs) in enumerate(links.options):
        if len(earlier) and (carried := totals[earlier] - costs).max() > -start_costs[index]:
            totals[index] = gains[index] + carried.max()
            previous[index] = earlier[carried.argmax()]
    path = [(totals - stop_costs).argmax()]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return np.array(path[::-1])


def _into_gaps(members: Array, slices: Array, links: Links, usable: Array) -> Array:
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


def _is_convincing(candidates: Candidates, members: Array, longest: int) -> bool:
    """A track much shorter than the other side's needs higher scores, or a vein would stand in for a missing artery."""
    grid, spanned = candidates.stack.grid, np.ptp(candidates.slices[members]) + 1
    long_enough = spanned >= min(max(SHORTEST_TRACK_MM / grid.spacing_mm[0], 2), grid.shape[0] / 2)
    return bool(long_enough and candidates.scores[members].sum() / np.sqrt(spanned * longest) >= WEAKEST_TRACK)


def _centreline(candidates: Candidates, side: Side, members: Array) -> Centreline:
    seen = candidates.slices[members]
    slices = np.arange(seen[0], seen[-1] + 1)
    points = np.stack([np.interp(slices, seen, axis) for axis in candidates.points_mm[members].T], axis=1)
    names = _names(candidates.names[members], candidates.scores[members])
    at = np.searchsorted(seen, slices)
    scores = np.where(seen[at] == slices, candidates.scores[members][at], 0)
    return Centreline(side, points, tuple(names[index] for index in at), scores)


def _names(chances: Array, scores: Array) -> list[Name]:
    """Common up to the likeliest place for the bifurcation and internal beyond, where the detector is sure of both."""
    common = chances[:, CCA] / (chances[:, CCA] + chances[:, ICA] + 1e-9)
    split = int(np.concatenate([[0], np.cumsum(scores * (common - 0.5))]).argmax())
    parts = ((Name.CCA, common[:split]), (Name.ICA, 1 - common[split:]))
    if np.concatenate([sure for _, sure in parts]).mean() < SURE_NAME:
        return [Name.CAROTID] * len(common)
    return [name for name, sure in parts for _ in sure]
