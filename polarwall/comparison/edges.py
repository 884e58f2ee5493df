"""How far the lumen's edge and the wall's have moved between two images, from the signal along the same rays."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polarwall.core.geometry import Array

RAYS = 32
STEP_MM = 0.2
REACH_MM = 3.0  # The furthest that an edge is followed.
ALONG_RAY_MM = STEP_MM * np.arange(-20, 21)  # About each boundary, outwards.
ACROSS_EDGE_MM = STEP_MM * np.arange(-5, 6)
EDGE_SD_MM = 0.3  # Of the weights across an edge.
EDGE_MIDDLES_MM = np.array([0.0, -0.2])  # The outer weights lean into the wall, away from its neighbours' edges.
ITERATIONS = 6
MULTIPLES = np.geomspace(0.8, 8, 12)
ALL_ROUND_STARTS_MM = np.outer([-1, 1], np.arange(0.6, 2.2, 0.3)).ravel()
UNOUTLINED_PENALTY = 1.6
SAMPLES_PER_NOISE = 6.0  # Samples lie closer together than an image resolves.
LEAST_NOISE = 0.01  # Of the mean signal.
CLARITY_POWER = 4  # An edge that noise half hides counts for a sixteenth.

# Standard deviations of what is expected: a change all round, a change in a sector, and what registration leaves.
ALL_ROUND_MM, SECTOR_MM, SLIP_MM = 1.0, 0.15, 0.3


@dataclass(frozen=True, eq=False)
class EdgeMoves:
    outwards_mm: Array  # [section, boundary, ray]
    sd_mm: Array  # [section, boundary]: of the mean round the ring.
    mismatch: Array  # [section]: the mean squared difference in signal that is left.


@dataclass(frozen=True, eq=False)
class Profiles:
    """Both visits' signal, with one gain, at [section, boundary, ray, ALONG_RAY_MM] about the first's contours."""

    before: Array
    after: Array
    known: Array  # [section, boundary, ray], from 0 to 1.
    walls_mm: Array  # [section, ray]

    def fit(self, expected_mm: Array) -> EdgeMoves:
        """Gauss-Newton, as in optical flow. Where a ray shows no edge, it moves with those beside it."""
        before, weights = _across(self.before, 0 * expected_mm), self._weights()
        moves_mm, least = expected_mm, np.square(LEAST_NOISE * before.mean()) + 1e-12

        def round_ring(values: Array) -> Array:
            return gaussian_filter1d((weights * values).sum(axis=-1), 1.0, mode="wrap")

        for _ in range(ITERATIONS):
            after = _across(self.after, moves_mm)
            slopes, differences = np.gradient([before, after], STEP_MM, axis=-1), before - after
            mismatch = _mean(differences**2, weights) + least
            # The two visits' noise is independent, so the product of their slopes holds only what both show.
            sharpness, slope = round_ring(slopes.prod(axis=0)).clip(0), slopes.mean(axis=0)
            clarity = (sharpness / (round_ring(slope**2) + 1e-12)) ** CLARITY_POWER
            trust = clarity / (SAMPLES_PER_NOISE * mismatch[:, None, None])
            pull = (weights * slope * differences).sum(axis=-1) + sharpness * (moves_mm - expected_mm)
            precision, evidence = ((trust * each).reshape(-1, 2 * RAYS, 1) for each in (sharpness, pull))
            covariance = np.linalg.inv(_prior_precision() + precision * np.eye(2 * RAYS))
            moves_mm = (expected_mm + (covariance @ evidence).reshape(moves_mm.shape)).clip(-REACH_MM, REACH_MM)
        of_means = covariance.reshape(-1, 2, RAYS, 2, RAYS).mean(axis=(2, 4))
        return EdgeMoves(moves_mm, np.sqrt(np.diagonal(of_means, axis1=1, axis2=2)), mismatch)

    def best_start(self, outlined_mm: Array) -> Array:
        """For each section, the multiple of the outlines' change that matches best, since they tend to understate one.

        A wall that grew or shrank all round is tried too, but must match much better.
        """
        before, weights = _across(self.before, 0 * outlined_mm), self._weights()
        all_round = np.broadcast_to([[0], [1]], outlined_mm.shape)
        starts = np.array(
            [*(each * outlined_mm for each in MULTIPLES), *(each * all_round for each in ALL_ROUND_STARTS_MM)]
        )
        mismatches = np.array([_mean((before - _across(self.after, start)) ** 2, weights) for start in starts])
        mismatches[len(MULTIPLES) :] *= UNOUTLINED_PENALTY
        return starts[mismatches.argmin(axis=0), np.arange(len(before))].clip(-REACH_MM, REACH_MM)

    def _weights(self) -> Array:
        """Each edge has its own half of the wall."""
        into_wall_mm = np.array([1, -1])[:, None, None] * ACROSS_EDGE_MM
        own_half = (0.5 + (self.walls_mm[:, None, :, None] / 2 - into_wall_mm) / STEP_MM).clip(0, 1)
        bell = np.exp(-0.5 * ((ACROSS_EDGE_MM - EDGE_MIDDLES_MM[:, None, None]) / EDGE_SD_MM) ** 2)
        return bell * own_half * self.known[..., None]


def _mean(values: Array, weights: Array) -> Array:
    return (weights * values).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1e-9)


def _across(profiles: Array, moves_mm: Array) -> Array:
    places = (moves_mm[..., None] + ACROSS_EDGE_MM - ALONG_RAY_MM[0]) / STEP_MM
    below = places.astype(int).clip(0, len(ALONG_RAY_MM) - 2)
    low, high = (np.take_along_axis(profiles, below + step, -1) for step in (0, 1))
    return low + (places - below) * (high - low)


@cache
def _prior_precision() -> Array:
    """[boundary and ray, boundary and ray]. A slip moves both contours alike."""
    angles = np.arange(RAYS) * (2 * np.pi / RAYS)
    cosines = np.cos(angles - angles[:, None])
    own = ALL_ROUND_MM**2 + SECTOR_MM**2 * (np.exp(2 * (cosines - 1)) + 0.03 * np.eye(RAYS))
    return np.linalg.inv(np.kron(np.eye(2), own) + np.kron(np.ones((2, 2)), SLIP_MM**2 * cosines))
