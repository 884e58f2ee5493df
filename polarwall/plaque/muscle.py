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

LATTICE_SHAPE, LATTICE_MM = (7, 51, 51), (2.0, 1.0, 1.0)
NEAR_MM = 15.0  # The weight of muscle falls off as a bell of this width.
EVEN_WITHIN = 0.06  # The change of the signal's logarithm in a millimetre.
ALIKE_WITHIN = 0.1  # Of the logarithms of two ratios.
TOLERANCES = (0.4, 0.25, 0.15, 0.1, 0.08, 0.06, 0.06)  # Of the fit, pass by pass, so that it settles on one tissue.
DARKER_SHARE = 0.6  # Of the tolerance. Streaks of suppressed fat and small vessels only ever darken muscle.
FEWEST_POINTS = 3.0  # By weight.
STIFFNESS = 0.002
SAMPLE_RADIUS_MM = 2.0


def sample_muscle(
    side: Side, origin_mm: Array, views: dict[Contrast, View], trusted: Collection[Contrast], walls: Sequence[Section]
) -> MuscleSample | None:
    """Only the `trusted` series decide what is muscle. The first of `views` is the outlined one."""
    lattice = Grid.around(origin_mm, next(iter(views.values())).scan.grid.axes, LATTICE_MM, LATTICE_SHAPE)
    points_mm = lattice.to_mm(np.moveaxis(np.indices(LATTICE_SHAPE), 0, -1))
    logs, slopes = np.stack([_smooth_log(view.at(points_mm)) for view in views.values()], axis=-1)[:, :, ::2, ::2]
    points_mm, shape = points_mm[:, ::2, ::2].reshape(-1, 3), logs.shape[:3]
    logs, slopes = logs.reshape(len(points_mm), -1), slopes.reshape(len(points_mm), -1)
    deciding = [contrast in trusted for contrast in views]
    distances_mm = np.linalg.norm(points_mm - origin_mm, axis=1)
    prior = _bell(_mean(slopes[:, deciding]) / EVEN_WITHIN) * np.isfinite(logs[:, 0])
    for section in walls:  # Fibrous plaque is much like muscle.
        offsets_mm = points_mm - section.centre_mm
        level = np.flatnonzero(np.abs(offsets_mm @ section.normal) <= max(section.length_mm, 1))
        if len(level):
            prior[level[holds(section, region_of(section, section.outer_mm), points_mm[level])]] = 0
    terms = _terms(points_mm - origin_mm)

    near = prior * _bell(distances_mm / NEAR_MM)
    likeness = _commonest_tissue(logs[:, deciding], near)
    for tolerance in TOLERANCES:
        if (near * likeness).sum() < FEWEST_POINTS:
            return None
        errors = logs[:, deciding] - terms @ _fitted(terms, logs[:, deciding], near * likeness)
        shared = _mean(errors)
        likeness = _bell(shared / np.where(shared < 0, DARKER_SHARE * tolerance, tolerance)) * _bell(
            np.sqrt(_mean((errors - shared[:, None]) ** 2)) / ALIKE_WITHIN
        )
    weights = near * likeness
    fields = zip(views, _fitted(terms, logs, weights).T, weights @ np.isfinite(logs), strict=True)
    kept = {contrast: field for contrast, field, count in fields if count >= FEWEST_POINTS}
    middle = shape[0] // 2
    purity = gaussian_filter(np.reshape(prior * likeness, shape)[middle], 0.8, mode="constant")
    best = (purity * _bell(distances_mm.reshape(shape)[middle] / NEAR_MM)).argmax()
    return MuscleSample(side, origin_mm, points_mm.reshape(shape[0], -1, 3)[middle, best], kept)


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
    return np.exp(-0.5 * np.square(values))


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
    """[term, series]."""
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
