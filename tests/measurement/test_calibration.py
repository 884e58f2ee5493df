"""Intervals, their fit, and the marks, on errors whose sizes are known."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from necks import sections_of, straight_tube, write_centres
from rings import forked, ring, summaries
from scipy.stats import norm

import polarwall
from polarwall.core.artery import Name, Reason, Side
from polarwall.core.centreline import Centreline
from polarwall.measurement.calibration import (
    CALIBRATION_FILE,
    Calibration,
    PowerLaw,
    VarianceComponents,
    calibrated,
    save_calibration,
)
from polarwall.measurement.dice import lumen_and_wall_dice
from polarwall.measurement.fitting import fit_calibration
from polarwall.measurement.intervals import change_interval, intervals_of, mean_interval
from polarwall.measurement.measures import measure
from polarwall.networks.bundles import shipped_bundle
from polarwall.networks.engine import load_networks
from polarwall.networks.shapes import RAYS
from polarwall.segmentation.confidence import SectionEvidence, flag_sections
from polarwall.segmentation.rays import Rays
from polarwall.settings import Settings

NEUTRAL = Calibration()


def test_a_sections_intervals_hold_nine_in_ten_errors_of_rings_whose_radii_err():
    lumen, outer = np.random.default_rng(0).normal([3, 4.5], [0.06, 0.1], (20_000, 2)).T
    closed_forms = {
        "lumen_area_interval_mm2": np.pi * lumen**2,
        "wall_area_interval_mm2": np.pi * (outer**2 - lumen**2),
        "mean_thickness_interval_mm": outer - lumen,
        "max_thickness_interval_mm": outer - lumen,
        "nwi_interval": 1 - (lumen / outer) ** 2,
        "min_diameter_interval_mm": 2 * lumen,
    }
    section = ring(3, 1.5, lumen_interval_mm=0.06 * norm.ppf(0.95), outer_interval_mm=0.1 * norm.ppf(0.95))
    for name, interval in vars(intervals_of(section, NEUTRAL)).items():
        errors = closed_forms[name] - np.median(closed_forms[name])
        assert np.mean(np.abs(errors) <= interval) == pytest.approx(0.9, abs=0.01), name


def test_the_interval_of_a_change_holds_nine_in_ten_differences_between_two_noisy_outlines():
    sd_mm, rng = np.array([0.06, 0.1]), np.random.default_rng(1)
    lumen_interval_mm, outer_interval_mm = norm.ppf(0.95) * sd_mm
    held = []
    for errors in rng.normal(0, sd_mm, (600, 2, 2)):
        before, after = (
            ring(
                3 + lumen, 1.5 + outer - lumen, lumen_interval_mm=lumen_interval_mm, outer_interval_mm=outer_interval_mm
            )
            for lumen, outer in errors
        )
        change_mm = np.diff(np.diff(errors), axis=0).item()
        held.append(abs(change_mm) <= change_interval([before], [after], "mean_thickness_mm", NEUTRAL))
    assert np.mean(held) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("stretches", [1, 4, 12])
def test_the_interval_of_a_mean_holds_nine_in_ten_errors_that_a_study_partly_shares(stretches):
    """Sections 8 mm apart err on their own, but for a part that is the same along the whole artery."""
    rng, shared_mm, own_mm = np.random.default_rng(2), 0.06, 0.08
    errors_mm = rng.normal(0, shared_mm, (20_000, 1)) + rng.normal(0, own_mm, (20_000, stretches))
    shared = shared_mm**2 / errors_mm.var()
    calibration = replace(NEUTRAL, components=VarianceComponents(outer_artery=shared, outer_stretch=1 - shared))
    sections = [ring(3, length_mm=8, outer_interval_mm=np.quantile(np.abs(errors_mm), 0.9))] * stretches
    interval_mm = mean_interval(sections, "mean_thickness_mm", calibration)
    assert np.mean(np.abs(errors_mm.mean(axis=1)) <= interval_mm) == pytest.approx(0.9, abs=0.01)


def patient(chance, count):
    """Each contour errs by what the patient shares and by its own. The network thinks half of that, on average."""
    noise = chance.lognormal(0, 0.5)
    errors = noise * (chance.normal(0, 0.1, 2) + chance.normal(0, 0.1, (count, 2))).clip(-0.6, 0.6)
    sd_mm = 0.07 * noise
    thought = {"lumen_sd_mm": sd_mm, "outer_sd_mm": sd_mm, "doubt": sd_mm, "irregularity": chance.lognormal(-3, 0.5)}
    return [
        (ring(3 + lumen, 3 + outer - lumen, height, **thought), ring(3, 3, height))
        for height, (lumen, outer) in enumerate(errors.clip(-1.4, 1.4), 1)
    ]


def test_fitted_intervals_cover_nine_in_ten_errors_of_other_patients():
    chance = np.random.default_rng(0)
    calibration = fit_calibration([patient(chance, 12) for _ in range(80)], NEUTRAL, "On rings.")
    contours, areas, volumes = [], [], []
    for _ in range(150):
        found = [calibrated(section, calibration) for section, _ in patient(chance, 12)]
        true_mm2, (summary,) = measure(ring(3, 3)).wall_area_mm2, summaries(forked(found), calibration=calibration)
        contours += [abs(measure(s).min_diameter_mm / 2 - 3) <= s.scores.lumen_interval_mm for s in found]
        widths = [intervals_of(s, calibration).wall_area_interval_mm2 for s in found]
        areas += [abs(measure(s).wall_area_mm2 - true_mm2) <= width for s, width in zip(found, widths, strict=True)]
        volumes.append(abs(summary.wall_volume_mm3 - 12 * true_mm2) <= summary.wall_volume_interval_mm3)
    assert [np.mean(each) for each in (contours, areas, volumes)] == pytest.approx([0.9] * 3, abs=0.05)
    parts = calibration.components
    assert parts.outer_artery / (parts.outer_artery + parts.outer_stretch) < 0.85**2


def test_two_patients_widen_intervals_readily_and_narrow_them_cautiously():
    def widening(times):
        errors = times * 0.1 * norm.ppf(np.linspace(0, 1, 22)[1:-1])
        thought = {"lumen_sd_mm": 0.1, "outer_sd_mm": 0.1}
        patients = [[(ring(3 + e, 2, h, **thought), ring(3, 2, h)) for h, e in enumerate(errors, 1)]] * 2
        fitted, section = fit_calibration(patients, NEUTRAL, "On rings."), patients[0][0][0]
        return fitted.lumen_interval_mm(section) / NEUTRAL.lumen_interval_mm(section)

    assert widening(3) > 2.2
    assert widening(1) == pytest.approx(1, abs=0.1)
    assert 0.5 < widening(0.1) < 0.9


def test_a_fit_needs_no_more_than_one_pair_and_changes_nothing_without_any():
    (pair,) = patient(np.random.default_rng(2), 1)
    fitted = fit_calibration([[], [pair]], NEUTRAL, "On a ring.")
    assert (fitted.calibrated_on, fitted.components.selection) == ("On a ring.", 0)
    unseen = (replace(pair[0], reasons=(Reason.INTERPOLATED,)), pair[1])
    assert fit_calibration([[], [unseen]], NEUTRAL, "On nothing.") == NEUTRAL


@pytest.fixture
def bundle(tmp_path):
    shutil.copytree(shipped_bundle() / "models", tmp_path / "bundle/models", ignore=shutil.ignore_patterns("*.pt"))
    return tmp_path / "bundle"


def test_a_saved_calibration_sets_the_intervals_and_marks_and_changes_the_hash(bundle, tmp_path):
    calibration = replace(NEUTRAL, review_above=1e-3, outer_interval_mm=PowerLaw.proportional(7.0, "outer_sd_mm"))
    save_calibration(calibration, bundle)
    scan, middle, _ = straight_tube((2, 0.5, 0.5))
    centres = write_centres(tmp_path / "centres.csv", [middle])
    analysis = polarwall.analyze(scan, centres, bundle=bundle)
    assert analysis.weights.calibration == calibration
    assert analysis.weights.sha256 != load_networks().weights.sha256
    (section,) = sections_of(analysis)
    assert (section.scores.outer_interval_mm, section.reasons) == (
        pytest.approx(7 * section.scores.outer_sd_mm),
        (Reason.UNCERTAIN,),
    )
    assert not sections_of(polarwall.analyze(scan, centres, bundle=bundle, settings=Settings(review_above=1)))[
        0
    ].reasons


def test_line_endings_do_not_change_the_hash(bundle):
    path = bundle / CALIBRATION_FILE
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_networks(bundle).weights == load_networks().weights


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda values: "{", "damaged"),
        (lambda values: "[]", "damaged"),
        (lambda values: json.dumps({"components": {}}), "no 'calibrated_on'"),
        (lambda values: json.dumps(values | {"review_above": float("nan")}), "review_above"),
        (lambda values: json.dumps(values | {"components": {"selection": -1}}), "selection"),
    ],
)
def test_a_damaged_calibration_is_refused(bundle, change, cause):
    path = bundle / CALIBRATION_FILE
    path.write_text(change(json.loads(path.read_text())))
    with pytest.raises(polarwall.InputError, match=cause):
        load_networks(bundle)


def judged(outer_mm, noise=0.1, apart_mm=1.0):
    """Sections of a lumen of 3 mm with signal 0.5, off the patch's middle, in a wall with signal 2."""
    count, (rows, columns) = len(outer_mm), (np.indices((96, 96)) - 47.5) * 0.3
    image = np.where(np.hypot(columns - 2, rows + 1) < 3, 0.5, 2.0)
    patches = image + np.random.default_rng(0).normal(0, noise, (count, 7, 96, 96))
    radii = np.stack([np.full((count, RAYS), 3.0), np.outer(outer_mm, np.ones(RAYS))], axis=1)
    rays = Rays(np.tile([2.0, -1], (count, 1)), radii, np.full_like(radii, 0.1), np.ones((count, 2)))
    sections = [ring(3, outer - 3, index * apart_mm) for index, outer in enumerate(outer_mm)]
    scan = straight_tube((2, 0.5, 0.5))[0]
    line = Centreline(Side.LEFT, np.array([each.centre_mm for each in sections]), (Name.CCA,) * count, np.ones(count))
    return flag_sections(sections, SectionEvidence(patches, rays, line), scan, load_networks(), Settings())


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_image_quality_is_contrast_over_noise(noise):
    """Linear interpolation in a plane leaves two thirds of white noise."""
    qualities = [section.scores.image_quality for section in judged([4.5] * 20, noise)]
    assert np.mean(qualities) == pytest.approx(1.5 / (noise * 2 / 3), rel=0.06)


def test_doubt_is_the_dice_that_the_network_expects_to_lose():
    """Against the overlap of rings whose radii err as much as the network thinks."""
    errors_mm = 0.1 * norm.ppf((np.arange(20) + 0.5) / 20)
    found = [
        ring(3 + lumen, 1.5 + outer - lumen) for lumen, outer in zip(errors_mm, np.roll(errors_mm, 7), strict=True)
    ]
    lost = np.mean([1 - lumen_and_wall_dice(each, ring(3, 1.5))[1] for each in found])
    assert [section.scores.doubt for section in judged([4.5] * 3)] == pytest.approx([lost] * 3, rel=0.05)


def test_a_contour_unlike_its_neighbours_is_irregular_unless_they_are_far_away():
    even, odd = judged([4.5] * 21)[10], judged([5.5] * 10 + [4.5] + [5.5] * 10)[10]
    assert even.scores.irregularity < 0.01 < 0.1 < odd.scores.irregularity
    (alone,), far = judged([4.5]), judged([5.5, 4.5, 5.5], apart_mm=30)[1]
    assert (far.scores.irregularity, far.scores.uncertainty) == pytest.approx(
        (alone.scores.doubt, alone.scores.uncertainty), rel=0.01
    )
