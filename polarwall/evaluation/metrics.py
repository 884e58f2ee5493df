"""How one found section compares with its label. docs/evaluation.md defines each metric."""

import numpy as np

from polarwall.core.artery import Section
from polarwall.core.geometry import Array, ray_directions
from polarwall.evaluation.labels.drawing import evenly_spaced
from polarwall.measurement.contours import area_mm2, centroid_mm, distances_mm
from polarwall.measurement.dice import in_plane, lumen_outer_and_wall_dice
from polarwall.measurement.measures import measure

SIMILAR_WITHIN_MM = 0.3  # About a pixel of the finest protocols.
SIMILARITY_RAYS = 360
MEASURES = ("max_thickness_mm", "mean_thickness_mm", "lumen_area_mm2", "wall_area_mm2", "nwi")
ZERO_IF_MISSED = ("wall_dice", "lumen_dice", "outer_dice", "lumen_similarity", "outer_similarity", "challenge_score")
DISTANCES = ("centre_distance_mm", "lumen_hausdorff_mm", "outer_hausdorff_mm")
CONFIDENCES = ("lumen_consistency", "wall_consistency", "uncertainty")
COLUMNS = (*ZERO_IF_MISSED, *DISTANCES, *CONFIDENCES, *(f"{x}_{name}" for name in MEASURES for x in ("found", "true")))


def compare(found: Section | None, truth: Section) -> dict[str, float]:
    """Under COLUMNS, with NaN for what a missed section lacks. Both sections are measured as they lie."""
    scores = dict.fromkeys(COLUMNS, np.nan) | dict.fromkeys(ZERO_IF_MISSED, 0.0)
    for source, section in (("true", truth), ("found", found)):
        scores |= {f"{source}_{name}": getattr(measure(section), name) for name in MEASURES if section}
    if found is None:
        return scores
    scores["lumen_dice"], scores["outer_dice"], scores["wall_dice"] = lumen_outer_and_wall_dice(found, truth)
    contours, true_contours = in_plane(found, truth), in_plane(truth, truth)
    scores["centre_distance_mm"] = float(np.linalg.norm(centroid_mm(contours[0]) - centroid_mm(true_contours[0])))
    for boundary, contour, true in zip(("lumen", "outer"), contours, true_contours, strict=True):
        scores[f"{boundary}_similarity"] = similarity(contour, true)
        scores[f"{boundary}_hausdorff_mm"] = hausdorff_mm(contour, true)
    scores["challenge_score"] = _challenge_score(scores, _areas_mm2(contours), _areas_mm2(true_contours))
    return scores | {name: getattr(found.scores, name) for name in CONFIDENCES}


def _areas_mm2(contours: tuple[Array, Array]) -> Array:
    return np.array([area_mm2(contour) for contour in contours])


def _challenge_score(scores: dict[str, float], areas_mm2: Array, true_areas_mm2: Array) -> float:
    """Of the 2021 carotid vessel wall segmentation challenge. Areas are of the lumen, then of the outer boundary."""
    hausdorff = np.array([scores["lumen_hausdorff_mm"], scores["outer_hausdorff_mm"]]) / np.sqrt(true_areas_mm2 / np.pi)
    errors = [*(areas_mm2 / true_areas_mm2 - 1), scores["found_nwi"] / scores["true_nwi"] - 1, *hausdorff]
    return float(0.5 * scores["wall_dice"] + (1 - np.abs(errors)).clip(0) @ [0.1, 0.1, 0.2, 0.05, 0.05])


def radii_mm(contour: Array, rays: int) -> Array:
    """Where rays from the origin first cross a contour [point, 2], or 0 for a ray that misses it."""
    turned = (contour @ [1, 1j]) * (ray_directions(rays) @ [1, -1j])[:, None]
    to_the_left = turned.imag > 0
    ray, edge = np.nonzero(to_the_left != np.roll(to_the_left, -1, axis=1))
    start, end = turned[ray, edge], turned[ray, (edge + 1) % len(contour)]
    along = (start + (end - start) * start.imag / (start - end).imag).real
    radii = np.full(rays, np.inf)
    np.minimum.at(radii, ray[along > 0], along[along > 0])
    return np.where(np.isfinite(radii), radii, 0)


def similarity(contour: Array, truth: Array) -> float:
    """The share of angles about the origin at which the radii agree."""
    found, true = (radii_mm(each, SIMILARITY_RAYS) for each in (contour, truth))
    return float(np.mean((np.abs(found - true) <= SIMILAR_WITHIN_MM) & (found > 0)))


def hausdorff_mm(first: Array, second: Array) -> float:
    """Between two contours as lines, so the furthest place may lie between corners."""
    pairs = ((first, second), (second, first))
    return max(float(distances_mm(np.vstack([one, evenly_spaced(one)]), other).max()) for one, other in pairs)
