"""The evaluation's metrics, against closed forms and other libraries."""

from dataclasses import replace

import numpy as np
import pytest
from runs import require
from scipy import stats
from scipy.spatial.distance import directed_hausdorff
from skimage.draw import polygon2mask

from polarwall.core.artery import Name, Section, Side
from polarwall.core.geometry import plane_axes, ray_directions, unit
from polarwall.evaluation.labels.case import Run
from polarwall.evaluation.matching import cut, match
from polarwall.evaluation.metrics import compare
from polarwall.evaluation.statistics import by_patient, figures, icc, limits_of_agreement, spearman

NORMAL, ORIGIN = unit(np.array([0.2, -0.3, 1])), np.array([25.0, -14, 60])


def ring(lumen_mm, outer_mm, offset_mm=(0, 0), height_mm=0.0, normal=NORMAL, rays=360):
    centre = ORIGIN + np.dot(offset_mm, plane_axes(NORMAL)) + height_mm * NORMAL
    spokes = ray_directions(rays) @ plane_axes(normal)
    lumen, outer = (centre + np.reshape(radii, (-1, 1)) * spokes for radii in (lumen_mm, outer_mm))
    return Section(0, 1, centre, normal, normal, lumen, outer)


def run_of(sections, side=Side.LEFT, external=False):
    return Run(side, external, (Name.CAROTID,) * len(sections), tuple(sections))


def test_concentric_rings_give_the_closed_form():
    scores = compare(ring(2.8, 4.5), ring(3, 4))
    dice, nwi, true_nwi = 2 * 7 / (7 + 4.5**2 - 2.8**2), 1 - (2.8 / 4.5) ** 2, 7 / 16
    areas = 0.1 * (2.8 / 3) ** 2 + 0.1 * (2 - (4.5 / 4) ** 2)
    challenge = 0.5 * dice + areas + 0.2 * (2 - nwi / true_nwi) + 0.05 * (1 - 0.2 / 3) + 0.05 * (1 - 0.5 / 4)
    expected = {
        "wall_dice": dice,
        "lumen_dice": 2 * 2.8**2 / (2.8**2 + 9),
        "outer_dice": 2 * 16 / (16 + 4.5**2),
        "lumen_similarity": 1,
        "outer_similarity": 0,
        "lumen_hausdorff_mm": 0.2,
        "outer_hausdorff_mm": 0.5,
        "centre_distance_mm": 0,
        "challenge_score": challenge,
        "found_mean_thickness_mm": 1.7,
        "true_nwi": true_nwi,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=0.004)


def test_shifted_circles_give_the_closed_form():
    radius, shift = 3, 0.6
    scores = compare(ring(radius, 5, (0.36, -0.48)), ring(radius, 5))
    lens = 2 * radius**2 * np.arccos(shift / 2 / radius) - shift / 2 * np.sqrt(4 * radius**2 - shift**2)
    low, high = (np.arccos((at**2 + shift**2 - radius**2) / (2 * at * shift)) for at in (radius + 0.3, radius - 0.3))
    assert scores["lumen_dice"] == pytest.approx(lens / (np.pi * radius**2), abs=0.004)
    assert scores["lumen_similarity"] == pytest.approx((high - low) / np.pi, abs=0.01)
    assert (scores["centre_distance_mm"], scores["outer_hausdorff_mm"]) == pytest.approx((shift, shift), abs=0.001)


@pytest.mark.parametrize("seed", range(4))
def test_dice_and_hausdorff_agree_with_monai_and_scipy(seed):
    require("torch", "monai")
    import torch
    from monai.metrics import compute_dice

    generator, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 720, endpoint=False)
    waves = [0.3 * np.cos(generator.integers(1, 5) * angles + generator.uniform(0, 6)) for _ in range(4)]
    found, truth = (ring(3 + a, 4.4 + b, generator.normal(0, 0.3, 2), rays=720) for a, b in (waves[:2], waves[2:]))

    def masks(section):
        flat = ((each - ORIGIN) @ plane_axes(NORMAL).T for each in (section.lumen_mm, section.outer_mm))
        lumen, outer = (polygon2mask((240, 240), each[::4] / 0.05 + 120) for each in flat)
        return torch.from_numpy(np.array([[lumen, outer, outer & ~lumen]]))

    scores = compare(found, truth)
    dice = [scores[f"{part}_dice"] for part in ("lumen", "outer", "wall")]
    assert dice == pytest.approx(compute_dice(masks(found), masks(truth))[0].tolist(), abs=0.005)
    both_ways = ((found.outer_mm, truth.outer_mm), (truth.outer_mm, found.outer_mm))
    assert scores["outer_hausdorff_mm"] == pytest.approx(max(directed_hausdorff(*x)[0] for x in both_ways), abs=0.002)


def test_a_missed_section_scores_zero_and_stays_out_of_the_agreement():
    pairs = [(ring(r, r + 1.2), ring(r, r + 1)) for r in (2, 3, 4)] + [(None, ring(3, 9))]
    rows = [compare(*pair) | {"missed": float(not pair[0]), "false_centre": np.nan} for pair in pairs]
    result = figures({name: np.array([row[name] for row in rows]) for name in rows[0]})
    assert rows[-1]["challenge_score"] == 0
    assert (result["lumen_dice"], result["missed"], result["lumen_area_mm2_icc"]) == pytest.approx((0.75, 0.25, 1))
    assert (result["max_thickness_mm_mad"], result["mean_thickness_mm_bias"]) == pytest.approx((0.2, 0.2), abs=0.001)


def test_icc_gives_shrout_and_fleiss_example_and_counts_a_bias():
    judged = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(judged) == pytest.approx(0.2898, abs=0.0001)
    values = np.arange(10.0)
    assert icc(np.stack([values, values + 2], axis=1)) == pytest.approx(values.var(ddof=1) / (values.var(ddof=1) + 2))


def test_spearman_and_limits_of_agreement_agree_with_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 50)).cumsum(axis=0).round(1)
    assert spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)
    assert limits_of_agreement(first)[::2] == pytest.approx(
        stats.norm.interval(0.95, first.mean(), stats.tstd(first)), 1e-4
    )


def test_intervals_resample_patients_and_not_sections():
    def interval(values, patients):
        estimate = by_patient(lambda columns: {"x": columns["x"].mean()}, {"x": values}, patients)["x"]
        return estimate.low, estimate.high

    values = np.random.default_rng(1).normal(size=40)
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    assert interval(values.repeat(25), np.arange(40).repeat(25)) == pytest.approx(tuple(expected), abs=0.03)
    assert interval(values, np.zeros(40)) == (None, None)


def test_a_tilted_cone_is_cut_in_the_labels_plane():
    along = unit(NORMAL + 0.6 * plane_axes(NORMAL)[0])
    offsets = [(step + 0.4) * along for step in range(-6, 7)]
    sections = [
        ring(2 + 0.1 * (x @ along), 3 + 0.1 * (x @ along), plane_axes(NORMAL) @ x, x @ NORMAL, along, 64)
        for x in offsets
    ]
    found = cut(sections, 6, ring(2, 3))
    for contour, radius in ((found.lumen_mm - ORIGIN, 2), (found.outer_mm - ORIGIN, 3)):
        assert contour @ NORMAL == pytest.approx(0, abs=1e-6)
        assert np.linalg.norm(np.cross(contour, along), axis=1) == pytest.approx(radius + 0.1 * contour @ along)


def test_centres_are_found_missed_or_false_only_where_there_is_a_label():
    labels = run_of([ring(3, 4, height_mm=height) for height in (0, 4, 8)])
    found = [run_of([ring(3, 4, (0.5, 0)), ring(3, 4, (15, 0), 2), ring(3, 4, (15, 0), 4)])]
    found += [run_of([ring(2, 3, (0, 9))], external=True), run_of([ring(3, 4, height_mm=8)], Side.RIGHT)]
    assert [(bool(x.found), x.false_centre) for x in match(labels, found)] == [
        (True, False),
        (False, True),
        (False, False),
    ]
    unsided = replace(labels, side=None)
    assert [(bool(x.found), x.false_centre) for x in match(unsided, found)] == [
        (True, None),
        (False, None),
        (True, None),
    ]
