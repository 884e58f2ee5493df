"""Every lumen in the axial stack that may be a carotid's. Weak ones are kept: tracking rejects the false."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from polarwall.geometry import Array
from polarwall.localisation.stack import piece
from polarwall.networks import shapes
from polarwall.networks.engine import Network, Networks
from polarwall.networks.shapes import DETECTOR_STRIDE, STACK_PIXEL_MM, Detection, Lumen
from polarwall.scan import Scan

WEAKEST_BOX = 0.15
SEARCH_MARGIN_MM = 12.0
WEAKEST_CANDIDATE = 0.04
SHALLOWEST_MM = 0.25
CORE_SHARE = 0.55  # A lumen's core is deeper than this share of the deepest pixel nearby.
DETECTOR_SHARE = 0.75  # Of a candidate's score. Neither network can veto the other.
SURE_CENTRE = 0.85  # The detector's peak for an artery that it is sure of.
LONE_BOX_MM = 2.5  # A box further than this from any core is a candidate itself.
CELL = np.array([1, DETECTOR_STRIDE, DETECTOR_STRIDE])  # One output of the detector, in the stack's voxels.
CELL_MIDDLE = (CELL - 1) / 2
IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])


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
    found = _on_slices(networks.detector, stack.voxels, np.zeros(2), stack.voxels.shape[1:], shapes.DETECTOR_MULTIPLE)
    centres, bright = expit(found[:, Detection.CENTRE]), expit(found[:, Detection.BRIGHT])
    peaks = ndimage.maximum_filter(centres, (1, 3, 3))
    boxes = (centres == peaks) & (centres > WEAKEST_BOX)
    bright_blood = bool((centres[boxes] ** 2 * (bright[boxes] - 0.5)).sum() > 0)

    cells = np.argwhere(boxes)
    corner, shape = _search_area(cells[:, 1:], found[:, Detection.HALF_WIDTH][boxes], stack)
    lumens = _on_slices(networks.distance, stack.voxels, corner, shape, shapes.DISTANCE_MULTIPLE)
    indices, radii, carotid = _cores(lumens[:, Lumen.DISTANCE], expit(lumens[:, Lumen.CAROTID]))
    indices[:, 1:] += corner
    indices, radii, carotid = _with_lone_boxes(cells * CELL + CELL_MIDDLE, indices, radii, carotid)

    at = tuple(np.round((indices - CELL_MIDDLE) / CELL).clip(0, np.subtract(peaks.shape, 1)).astype(int).T)
    detected = np.minimum(peaks[at] / SURE_CENTRE, 1) * (1 - bright[at])
    scores = DETECTOR_SHARE * detected + (1 - DETECTOR_SHARE) * carotid
    keep = (scores > WEAKEST_CANDIDATE) & stack.grid.contains(stack.grid.to_mm(indices))
    details = np.moveaxis(found, 1, -1)[at][keep]
    names, left = softmax(details[:, Detection.CCA : Detection.ECA + 1], axis=1), expit(details[:, Detection.LEFT])
    return Candidates(stack, indices[keep], radii[keep], scores[keep], names, left, bright_blood)


def _on_slices(network: Network, voxels: Array, corner: Array, shape: tuple[int, ...], multiple: int) -> Array:
    """The network's output for the same part of every slice, padded to the size that it needs."""
    padded = tuple(max(2, -(-size // multiple)) * multiple for size in shape)
    return np.concatenate([network(piece(voxels, index, corner, padded)[None]) for index in range(len(voxels))])


def _search_area(cells: Array, half_widths_mm: Array, stack: Scan) -> tuple[Array, tuple[int, ...]]:
    """The corner and shape of one rectangle around all boxes, so that a slice without a box is searched too."""
    if not len(cells):
        return np.zeros(2, int), stack.voxels.shape[1:]
    reach = (half_widths_mm.clip(0, SEARCH_MARGIN_MM)[:, None] + SEARCH_MARGIN_MM) / STACK_PIXEL_MM
    low = (cells * DETECTOR_STRIDE - reach).min(axis=0).clip(0).astype(int)
    high = np.minimum((cells * DETECTOR_STRIDE + reach).max(axis=0), stack.voxels.shape[1:]).astype(int)
    return low, tuple(np.maximum(high - low, 1))


def _cores(distance_mm: Array, carotid: Array) -> tuple[Array, Array, Array]:
    """The middle, the radius and the mean chance of being a carotid, for each component of the thresholded map."""
    nearby = ndimage.maximum_filter(distance_mm, (1, 7, 7))
    labels, count = ndimage.label(distance_mm > np.maximum(CORE_SHARE * nearby, SHALLOWEST_MM), IN_SLICE)
    pixels = np.nonzero(labels)
    members, weights = labels[pixels] - 1, distance_mm[pixels].astype(float)

    def mean(values: Array) -> Array:
        return np.bincount(members, weights * values, count) / np.bincount(members, weights, count)

    radii = np.zeros(count)
    np.maximum.at(radii, members, weights)
    return np.stack([mean(axis) for axis in pixels], axis=1), radii, mean(carotid[pixels])


def _with_lone_boxes(boxes: Array, indices: Array, radii_mm: Array, carotid: Array) -> tuple[Array, Array, Array]:
    """Adds the boxes in which the distance map sees no lumen, as in a tight stenosis or slow flow."""
    apart_mm = np.array([2 * LONE_BOX_MM, STACK_PIXEL_MM, STACK_PIXEL_MM])  # Other slices are out of reach.
    lone = boxes[KDTree(indices * apart_mm).query(boxes * apart_mm)[0] > LONE_BOX_MM]
    indices, nothing = np.concatenate([indices, lone]), np.zeros(len(lone))
    order = np.argsort(indices[:, 0].round(), kind="stable")
    return indices[order], np.append(radii_mm, nothing)[order], np.append(carotid, nothing)[order]
