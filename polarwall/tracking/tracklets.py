"""Which candidates can be one vessel: tracklets through dark blood, and what it costs to merge them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from polarwall.core.geometry import Array
from polarwall.localisation.candidates import Candidates
from polarwall.localisation.stack import piece
from polarwall.networks.engine import Network
from polarwall.networks.shapes import STACK_PIXEL_MM, TRIPLET_PIXELS

MAX_GAP_MM = 20.0  # Longer gaps are occlusions or another vessel, so they stay open.
STEEPEST = 1.5  # Sideways mm for each mm towards the head.
GAP_POWER = 0.6  # An artery does not keep its steepest course all across a gap.
WALL_RISE = 0.25  # A path that rises this share of the way from blood to the tissue around it has crossed a wall.
# Costs are in slices of certain artery. They were chosen on simulated studies of seeds 100 and 103.
MERGE_COST = 0.25
LOOKS_COST = 0.15  # For each unit of squared distance between embeddings, which runs from 0 to 4.
SWERVE_COST = 2.0
SKIP_COST = 0.12  # For each slice in a gap.


@dataclass(frozen=True, eq=False)
class Links:
    """One entry for each candidate."""

    options: list[tuple[Array, Array]]  # The earlier candidates that it may follow, and the cost of following each.
    in_tracklet: Array  # The one before it in its tracklet, or −1.


def link(candidates: Candidates, triplet: Network) -> Links:
    patches = _patches(candidates)
    looks = triplet(patches)
    slices, slice_mm = candidates.slices, candidates.stack.grid.spacing_mm[0]
    places = candidates.indices[:, 1:] * STACK_PIXEL_MM
    in_tracklet = _tracklet_predecessors(candidates, places, patches.mean(axis=(1, 2, 3)))
    options = []
    for index, own_slice in enumerate(slices):
        earlier = np.arange(*np.searchsorted(slices, [own_slice - 1 - max(1, MAX_GAP_MM // slice_mm), own_slice]))
        steps = own_slice - slices[earlier]
        slack = (candidates.radii_mm[earlier] + candidates.radii_mm[index]) / 2 + 1
        swerve = np.linalg.norm(places[earlier] - places[index], axis=1) / (
            slack + STEEPEST * slice_mm * steps**GAP_POWER
        )
        merging = MERGE_COST + LOOKS_COST * np.square(looks[earlier] - looks[index]).sum(axis=1)
        merging += SKIP_COST * (steps - 1)
        costs = SWERVE_COST * swerve**2 + np.where(earlier == in_tracklet[index], 0, merging)
        options.append((earlier[swerve < 1], costs[swerve < 1]))
    return Links(options, in_tracklet)


def _patches(candidates: Candidates) -> Array:
    voxels, corners = candidates.stack.voxels, np.round(candidates.indices[:, 1:] - TRIPLET_PIXELS / 2)
    places = zip(candidates.slices, corners, strict=True)
    return np.stack([piece(voxels, index, corner, (TRIPLET_PIXELS,) * 2) for index, corner in places])


def _tracklet_predecessors(candidates: Candidates, places: Array, surroundings: Array) -> Array:
    """Each candidate's mutually nearest one in the slice below, if the path between them stays dark; else −1."""
    predecessors, slices = np.full(len(places), -1), candidates.slices
    for own_slice in np.intersect1d(slices, slices + 1):
        below, here, above = np.searchsorted(slices, own_slice + np.array([-1, 0, 1]))
        apart = np.linalg.norm(places[here:above, None] - places[below:here], axis=-1)
        nearest = apart.argmin(axis=1)
        predecessors[here:above] = np.where(
            apart.argmin(axis=0)[nearest] == np.arange(above - here), below + nearest, -1
        )
    starts, ends = candidates.indices[predecessors], candidates.indices
    path = starts + np.linspace(0, 1, 7)[:, None, None] * (ends - starts)
    signal = map_coordinates(candidates.stack.voxels, np.moveaxis(path, -1, 0), order=1, mode="nearest")
    blood = signal[[0, -1]].max(axis=0)
    return np.where(signal.max(axis=0) - blood <= WALL_RISE * np.abs(surroundings - blood), predecessors, -1)
