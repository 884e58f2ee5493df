"""Every lumen in the axial stack that may be a carotid's. Weak ones are kept: tracking rejects the false."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.localisation.areas import Area, lumen_areas, neck_area
from polarwall.networks import shapes
from polarwall.networks.engine import Network, Networks
from polarwall.networks.shapes import DETECTOR_STRIDE, STACK_PIXEL_MM, Detection, Lumen

WEAKEST_BOX = 0.15
WEAKEST_CANDIDATE = 0.04
SHALLOWEST_MM = 0.25
CORE_SHARE = 0.55  # A lumen's core is deeper than this share of the deepest pixel nearby.
DETECTOR_SHARE = 0.75  # Of a candidate's score. Neither network can veto the other.
SURE_CENTRE = 0.85  # The detector's peak for an artery that it is sure of.
LONE_BOX_MM = 2.5  # A box further than this from any core is a candidate itself.
CELL = np.array([1, DETECTOR_STRIDE, DETECTOR_STRIDE])  # One output of the detector, in the stack's voxels.
CELL_MIDDLE = (CELL - 1) / 2


@dataclass(frozen=True, eq=False)
class Candidates:
    """Arrays with one row for each candidate, in order of their slices."""

    stack: Scan
    indices: Array  # [candidate, 3] in the stack; rows and columns are fractional.
    radii_mm: Array
    scores: Array  # From 0 to 1: how sure it is that this is a carotid with dark blood.
    names: Array  # [candidate, 3]: the chance of each of `shapes.NAMES`.
    left: Array  # The chance that it lies on the patient's left.
    bright_blood: bool  # Whether the scan's carotids are mostly bright.

    @cached_property
    def slices(self) -> Array:
        return self.indices[:, 0].round().astype(int)

    @cached_property
    def points_mm(self) -> Array:
        return self.stack.grid.to_mm(self.indices)


def find_candidates(stack: Scan, networks: Networks) -> Candidates:
    neck, slices = neck_area(stack, networks.detector), range(len(stack.voxels))
    found = np.stack(in_threads(partial(neck.seen_by, networks.detector, shapes.DETECTOR_MULTIPLE, stack), slices))
    centres, bright = expit(found[:, Detection.CENTRE]), expit(found[:, Detection.BRIGHT])
    peaks = ndimage.maximum_filter(centres, (1, 3, 3))
    boxes = (centres == peaks) & (centres > WEAKEST_BOX)
    bright_blood = bool((centres[boxes] ** 2 * (bright[boxes] - 0.5)).sum() > 0)

    first_cell = CELL_MIDDLE + np.append(0, neck.corner)
    middles = np.argwhere(boxes) * CELL + first_cell
    areas = lumen_areas(middles, found[:, Detection.HALF_WIDTH][boxes], stack, neck)
    cores = in_threads(lambda index: _cores(networks.distance, stack, index, areas[index]), slices)
    indices, radii, carotid = _with_lone_boxes(middles, *map(np.concatenate, zip(*cores, strict=True)))

    at = tuple(np.round((indices - first_cell) / CELL).clip(0, np.subtract(peaks.shape, 1)).astype(int).T)
    detected = np.minimum(peaks[at] / SURE_CENTRE, 1) * (1 - bright[at])
    scores = DETECTOR_SHARE * detected + (1 - DETECTOR_SHARE) * carotid
    keep = (scores > WEAKEST_CANDIDATE) & stack.grid.contains(stack.grid.to_mm(indices))
    details = np.moveaxis(found, 1, -1)[at][keep]
    names, left = softmax(details[:, Detection.CCA : Detection.ECA + 1], axis=1), expit(details[:, Detection.LEFT])
    return Candidates(stack, indices[keep], radii[keep], scores[keep], names, left, bright_blood)


def _cores(network: Network, stack: Scan, index: int, area: Area) -> tuple[Array, Array, Array]:
    """The middle, the radius and the mean chance of being a carotid, for each component of the thresholded map."""
    lumens = area.seen_by(network, shapes.DISTANCE_MULTIPLE, stack, index)
    distance_mm = lumens[Lumen.DISTANCE]
    nearby = ndimage.maximum_filter(distance_mm, 7)
    labels, count = ndimage.label(distance_mm > np.maximum(CORE_SHARE * nearby, SHALLOWEST_MM))
    pixels = np.nonzero(labels)
    members, weights = labels[pixels] - 1, distance_mm[pixels].astype(float)

    def mean(values: Array) -> Array:
        return np.bincount(members, weights * values, count) / np.bincount(members, weights, count)

    radii = np.zeros(count)
    np.maximum.at(radii, members, weights)
    middles = np.stack([np.full(count, index), *map(mean, pixels)], axis=1) + np.append(0, area.corner)
    return middles, radii, mean(expit(lumens[Lumen.CAROTID][pixels]))


def _with_lone_boxes(boxes: Array, indices: Array, radii_mm: Array, carotid: Array) -> tuple[Array, Array, Array]:
    """Adds the boxes in which the distance map sees no lumen, as in a tight stenosis or slow flow."""
    apart_mm = np.array([2 * LONE_BOX_MM, STACK_PIXEL_MM, STACK_PIXEL_MM])  # Other slices are out of reach.
    lone = boxes[KDTree(indices * apart_mm).query(boxes * apart_mm)[0] > LONE_BOX_MM]
    indices, nothing = np.concatenate([indices, lone]), np.zeros(len(lone))
    order = np.argsort(indices[:, 0].round(), kind="stable")
    return indices[order], np.append(radii_mm, nothing)[order], np.append(carotid, nothing)[order]
