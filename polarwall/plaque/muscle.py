"""What muscle would give at the wall, under the coil's fall-off.

Muscle is the commonest even tissue around a carotid. Tissues are told apart by the ratios between their contrasts, in
which the coil cancels. A smooth field through the muscle's signal then carries it from where it lies to the wall.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude

from polarwall.core.artery import Section, Side
from polarwall.core.contrasts import Contrast, MuscleSample
from polarwall.core.geometry import Array, Grid, ray_directions
from polarwall.plaque.regions import holds, region_of
from polarwall.plaque.views import View

LATTICE_SHAPE, LATTICE_MM = (15, 67, 67), (2.0, 1.0, 1.0)
NEAR_MM = 15.0  # The weight of muscle falls off as a bell of this width,
VOTING_MM = 25.0  # and its vote as one of this, so that a gland beside the artery is outvoted.
LEAST_WEIGHT = 0.02
EVEN_WITHIN = 0.06  # The change of the signal's logarithm in a millimetre.
ALIKE_WITHIN = 0.05  # Of the logarithms of two ratios.
TOLERANCES = (0.4, 0.25, 0.15, 0.1, 0.08, 0.06, 0.06)  # Of the fit, pass by pass, so that it settles on one tissue.
DARKER_SHARE = 0.6  # Of the tolerance. Streaks of suppressed fat and small vessels only ever darken muscle.
FEWEST_POINTS = 3.0  # By weight.
STIFFNESS = 0.002
SAMPLE_RADIUS_MM = 2.0


def sample_muscle(
    side: Side, origins_mm: Array, views: dict[Contrast, View], trusted: Collection[Contrast], walls: Sequence[Section]
) -> list[MuscleSample]:
    """One fit, as seen from each of `origins_mm` [origin, 3]. There are none if no muscle is found.

    Only the `trusted` series decide what is muscle. The first of `views` is the outlined one.
    """
    middle_mm, axes = origins_mm.mean(axis=0), next(iter(views.values())).scan.grid.axes
    lattice = Grid.around(middle_mm, axes, LATTICE_MM, LATTICE_SHAPE)
    points_mm = lattice.to_mm(np.moveaxis(np.indices(LATTICE_SHAPE), 0, -1))
    logs, slopes = np.stack([_smooth_log(view.at(points_mm)) for view in views.values()], axis=-1)[:, :, ::2, ::2]
    points_mm, deciding = points_mm[:, ::2, ::2], [contrast in trusted for contrast in views]
    even = _bell(_mean(slopes[..., deciding]) / EVEN_WITHIN) * np.isfinite(logs[..., 0]) * ~_within(walls, points_mm)
    distances_mm = np.linalg.norm((points_mm - middle_mm) @ axes[1:].T, axis=-1)
    near = even * _bell(distances_mm / NEAR_MM)
    used = near > LEAST_WEIGHT
    if near[used].sum() < FEWEST_POINTS:
        return []
    logs, terms = logs[used], _terms(points_mm[used] - middle_mm)

    likeness = _commonest_tissue(logs[:, deciding], (even * _bell(distances_mm / VOTING_MM))[used])
    for tolerance in TOLERANCES:
        if (weights := near[used] * likeness).sum() < FEWEST_POINTS:
            return []
        errors = logs[:, deciding] - terms @ _fitted(terms, logs[:, deciding], weights)
        shared = _mean(errors)
        likeness = _bell(shared / np.where(shared < 0, DARKER_SHARE * tolerance, tolerance))
        likeness *= _bell(np.sqrt(_mean((errors - shared[:, None]) ** 2)) / ALIKE_WITHIN)

    weights, purity = near[used] * likeness, np.zeros(used.shape)
    fields, counts = _fitted(terms, logs, weights), weights @ np.isfinite(logs)
    purity[used] = weights
    purity = gaussian_filter(purity, (0, 0.8, 0.8), mode="constant")
    samples = []
    for origin_mm in origins_mm:
        plane = int(np.clip(lattice.to_index(origin_mm)[0].round(), 0, len(purity) - 1))
        centre_mm = points_mm[plane].reshape(-1, 3)[purity[plane].argmax()]
        own = np.linalg.lstsq(_terms(points_mm[used] - origin_mm), terms @ fields)[0].T
        kept = {name: field for name, field, count in zip(views, own, counts, strict=True) if count >= FEWEST_POINTS}
        samples.append(MuscleSample(side, origin_mm, centre_mm, kept))
    return samples


def _within(walls: Sequence[Section], points_mm: Array) -> Array:
    """Fibrous plaque is much like muscle, so it is left out."""
    within = np.zeros(points_mm.shape[:-1], bool)
    for section in walls:
        level = np.abs(points_mm @ section.normal - section.centre_mm @ section.normal) <= max(section.length_mm, 1)
        within[level] |= holds(section, region_of(section, section.outer_mm), points_mm[level])
    return within


def muscle_signal(muscle: MuscleSample, contrast: Contrast, points_mm: Array) -> Array:
    return np.exp(_terms(points_mm - muscle.origin_mm) @ muscle.fields[contrast])


def moved_to(muscle: MuscleSample, centre_mm: Array, axes: Array, views: dict[Contrast, View]) -> MuscleSample:
    """The fall-off stays, and the tissue at `centre_mm` becomes muscle. `axes` [2, 3] span the sample's plane."""
    rings = np.multiply.outer(np.sqrt(np.linspace(0.1, 1, 6)) * SAMPLE_RADIUS_MM, ray_directions(16))
    points_mm, fields = centre_mm + rings.reshape(-1, 2) @ axes, {}
    for contrast, field in muscle.fields.items():
        ratio = np.mean(views[contrast].at(points_mm) / muscle_signal(muscle, contrast, points_mm))
        if ratio > 0:
            fields[contrast] = field + np.log(ratio) * np.eye(len(field))[0]
    return replace(muscle, centre_mm=centre_mm, fields=fields)


def _bell(values: Array) -> Array:
    return np.exp(-0.5 * np.square(values).clip(max=100))  # Subnormal numbers are slow.


def _mean(values: Array) -> Array:
    """Along the last axis, without NaN. It is 0 where there is nothing else."""
    known = np.isfinite(values)
    return np.where(known, values, 0).sum(axis=-1) / np.maximum(known.sum(axis=-1), 1)


def _smooth_log(values: Array) -> Array:
    """[2, ...]: the logarithm and its slope. Both are NaN near the series' edge, and where it has no signal."""
    smooth = gaussian_filter(values, (0, 0.8, 0.8), truncate=2.5)
    logs = np.log(np.where(smooth > 0, smooth, np.nan))
    slopes = gaussian_gradient_magnitude(logs, 0.8, truncate=2.5, axes=(1, 2))
    return np.stack([np.where(np.isfinite(slopes), logs, np.nan), slopes])


def _terms(offsets_mm: Array) -> Array:
    """[..., 10]: those of a quadratic in space."""
    x, y, z = np.moveaxis(offsets_mm / NEAR_MM, -1, 0)
    return np.stack([np.ones_like(x), x, y, z, x * x, y * y, z * z, x * y, x * z, y * z], axis=-1)


def _fitted(terms: Array, logs: Array, weights: Array) -> Array:
    """[term, series]. Each has its own field, since a scanner may even out some series and not others."""
    ridge = np.diag([1e-9] + [STIFFNESS * weights.sum()] * (terms.shape[1] - 1))
    columns = []
    for own in logs.T:
        weighted = terms.T * (weights * np.isfinite(own))
        columns.append(np.linalg.solve(weighted @ terms + ridge, weighted @ np.nan_to_num(own)))
    return np.stack(columns, axis=1)


def _commonest_tissue(logs: Array, weights: Array) -> Array:
    """[point]: how alike its ratios are to the commonest ones, from 0 to 1."""
    ratios = logs[:, 1:] - logs[:, :1]
    even = np.argsort(-weights)[: max(int((weights > 0.1).sum()), 1)]
    voters = even[:: max(len(even) // 300, 1)]

    def likeness(among: Array, to: Array) -> Array:
        differences = ratios[among, None] - ratios[to]
        unknown = np.isnan(differences).all(axis=-1) & bool(ratios.size)
        return _bell(np.sqrt(_mean(differences**2)) / ALIKE_WITHIN) * ~unknown

    votes = weights[voters] @ likeness(voters, voters)
    return likeness(np.arange(len(logs)), voters[[votes.argmax()]])[:, 0]
