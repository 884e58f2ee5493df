"""The shipped networks, through `polarwall.analyze`, on arteries whose answer is known."""

from dataclasses import replace
from itertools import product
from unittest.mock import Mock, patch

import numpy as np
import pytest
from necks import UPRIGHT, clear_neck, clinical_neck, sections_of, straight_tube, write_centres
from scipy.spatial.transform import Rotation

from polarwall import InputError, NoArteryError, Scan, Settings, analyze
from polarwall.core.artery import Reason, Verdict
from polarwall.core.geometry import Grid
from polarwall.core.quality import Quality
from polarwall.core.resampling import sample
from polarwall.evaluation.scored import mean_scores
from polarwall.measurement.measures import measure
from polarwall.networks.engine import load_networks
from polarwall.settings import Plane
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.study import draw_subject, scan_neck, simulate
from polarwall.simulation.tube import LEVELS_MM

STACK, CUBES = (2, 0.3, 0.35), (0.5, 0.5, 0.5)


@pytest.fixture(scope="module")
def stack():
    scan, neck = clear_neck(2)
    return scan, neck, analyze(scan)


def off_centreline_mm(analysis, carotid):
    line = carotid.main.centre_at(np.arange(-60, 60, 0.2))
    return np.array([np.linalg.norm(line - s.centre_mm, axis=1).min() for s in sections_of(analysis, carotid.side)])


def centres_of(analysis):
    return np.array([section.centre_mm for section in sections_of(analysis)])


def outlined_tube(tmp_path, spacing_mm, tilt_degrees=0, off_mm=(0, 0, 0), **settings):
    scan, middle, along = straight_tube(spacing_mm, tilt_degrees)
    points = middle + np.outer(np.arange(-5, 6, 2), along / along[2]) + off_mm
    return analyze(scan, write_centres(tmp_path / "centres.csv", points), settings=Settings(**settings)), middle, along


def test_every_simulated_study_is_outlined_well():
    studies = [simulate("2d", 11, case) for case in range(8)]
    scores = [mean_scores(analyze(study.scan).arteries, study.truth) for study in studies]
    assert min(each["wall_dice"] for each in scores) > 0.7
    assert np.mean([each["wall_dice"] for each in scores]) > 0.82
    assert np.mean([each["lumen_dice"] for each in scores]) > 0.92


@pytest.fixture(scope="module")
def volume():
    """A 3D study, its arteries, and how many patches the polar network was asked about."""
    chance, protocol = RandomSource(11), replace(PROTOCOLS["space"], shape=(110, 130, 190))
    neck, scanner, spacing_mm = draw_subject(chance, protocol, Quality.CLINICAL)
    with patch.dict(PROTOCOLS, space=protocol):
        study = scan_neck(neck, "space", scanner, spacing_mm, chance)
    networks = replace(load_networks(), polar=Mock(wraps=load_networks().polar))
    found = analyze(study.scan, bundle=networks).arteries
    return study, found, sum(len(call.args[0]) for call in networks.polar.call_args_list)


def test_one_pass_a_section_measures_a_3d_wall_as_two_do(volume, tmp_path):
    study, found, passes = volume
    assert passes < 1.2 * sum(len(artery.sections) for artery in found)
    common = found[0].sections
    centres = write_centres(tmp_path / "centres.csv", [each.centre_mm for each in common], found[0].side)
    once, twice = (
        np.array([measure(section).mean_thickness_mm for section in sections])
        for sections in (common, sections_of(analyze(study.scan, centres)))
    )
    assert once.mean() == pytest.approx(twice.mean(), rel=0.02)
    assert np.median(np.abs(once - twice)) < 0.03


def test_a_3d_study_is_outlined_well_and_without_bias(volume):
    study, found, _ = volume
    assert mean_scores(found, study.truth)["wall_dice"] > 0.82
    measured, true = (
        np.mean([measure(s).mean_thickness_mm for a in each for s in a.sections]) for each in (found, study.truth)
    )
    assert measured == pytest.approx(true, abs=0.12)


@pytest.mark.parametrize("percent", [30, 50])
def test_a_stenosis_is_measured_from_the_image(percent):
    def narrowed(neck):
        right, left = neck.carotids
        levels, lumen = LEVELS_MM - left.apex_mm, left.main.lumen_mm
        beyond = lumen[(levels > 25) & (levels < 45)].mean()
        bell = np.exp(-0.5 * ((levels[:, None] - 11) / 4) ** 2)
        lumen = np.where(levels[:, None] > 22, beyond, lumen) * (1 - bell) + beyond * (1 - percent / 100) * bell
        tube = replace(left.main, lumen_mm=lumen, outer_mm=np.maximum(left.main.outer_mm, lumen + 0.7))
        return replace(neck, carotids=(right, replace(left, main=tube)))

    analysis = analyze(clinical_neck(0, (48, 170, 240), narrowed)[0])
    (internal,) = (artery for artery in analysis.arteries if (artery.side, artery.name) == ("left", "ICA"))
    assert analysis.summary(internal).stenosis_percent == pytest.approx(percent, abs=10)


@pytest.mark.parametrize(("spacing_mm", "tilt"), [(STACK, 0), (STACK, 30), (CUBES, 0), (CUBES, 45)])
def test_a_tube_measures_the_same_at_any_tilt(tmp_path, spacing_mm, tilt):
    analysis, _, _ = outlined_tube(tmp_path, spacing_mm, tilt)
    for section in sections_of(analysis):
        assert measure(section).mean_thickness_mm == pytest.approx(1.3, abs=0.12)
        assert measure(section).lumen_area_mm2 == pytest.approx(9 * np.pi, rel=0.05)
        assert not section.needs_review
    assert analysis.summary(analysis.arteries[0]).length_mm == pytest.approx(12 / np.cos(np.radians(tilt)), rel=0.02)


@pytest.mark.parametrize("spacing_mm", [STACK, CUBES])
def test_the_acquired_plane_is_not_corrected_for_tilt(tmp_path, spacing_mm):
    analysis, _, _ = outlined_tube(tmp_path, spacing_mm, 35, plane=Plane.ACQUIRED)
    areas = [measure(section).lumen_area_mm2 for section in sections_of(analysis)]
    assert areas == pytest.approx([9 * np.pi / np.cos(np.radians(35))] * 6, rel=0.06)


def test_given_centres_are_recentred(tmp_path):
    analysis, middle, along = outlined_tube(tmp_path, STACK, 15, off_mm=(1.6, -1.1, 0))
    assert np.linalg.norm(np.cross(centres_of(analysis) - middle, along), axis=1).max() < 0.12


def test_a_single_slice_is_outlined_and_marked_where_the_edge_cuts_it(tmp_path):
    scan, middle, _ = straight_tube(STACK, length_mm=2)
    centres = write_centres(tmp_path / "centres.csv", [middle])
    (whole,) = sections_of(analyze(scan, centres))
    assert measure(whole).mean_thickness_mm == pytest.approx(1.3, abs=0.12)
    (cut,) = sections_of(analyze(replace(scan, voxels=scan.voxels[:, :, :75]), centres))
    assert Reason.CUT in cut.reasons
    assert Reason.CUT not in whole.reasons


def test_noise_raises_uncertainty_and_lowers_consistency(tmp_path):
    scan, middle, _ = straight_tube(STACK, length_mm=2)
    centres = write_centres(tmp_path / "centres.csv", [middle])
    noisy = replace(scan, voxels=np.abs(scan.voxels + np.random.default_rng(1).normal(0, 1.5, scan.voxels.shape)))
    (clean,), (poor,) = (sections_of(analyze(each, centres)) for each in (scan, noisy))
    assert Reason.UNCERTAIN in poor.reasons
    assert poor.scores.uncertainty > 2 * clean.scores.uncertainty
    assert poor.scores.wall_consistency < clean.scores.wall_consistency <= 1


def test_centres_outside_the_scan_are_refused(tmp_path):
    scan, middle, _ = straight_tube(STACK)
    with pytest.raises(InputError, match="RAS"):
        analyze(scan, write_centres(tmp_path / "centres.csv", [middle * [-1, -1, 1]]))


@pytest.mark.parametrize("spacing_mm", [STACK, CUBES])
@pytest.mark.parametrize("heights", [[-5, -3, -1, 1, -5, -3, -1, 1], [-1, 5, -5, 3, 1]])
def test_centres_pasted_twice_or_shuffled_are_refused(tmp_path, spacing_mm, heights):
    scan, middle, along = straight_tube(spacing_mm)
    with pytest.raises(InputError, match="jump back"):
        analyze(scan, write_centres(tmp_path / "centres.csv", middle + np.outer(heights, along)))


def test_centres_closer_than_the_slices_do_not_inflate_volumes(tmp_path):
    scan, middle, along = straight_tube(STACK)
    points = middle + np.outer(np.arange(-5.75, 6, 0.5), along)
    analysis = analyze(scan, write_centres(tmp_path / "centres.csv", points))
    assert analysis.summary(analysis.arteries[0]).lumen_volume_mm3 == pytest.approx(12 * 9 * np.pi, rel=0.05)


def test_centres_with_swapped_sides_are_refused(tmp_path):
    (tmp_path / "centres.csv").write_text("side,x_mm,y_mm,z_mm\nleft,10,-5,7\nright,30,-5,7\n")
    with pytest.raises(InputError, match="Swap the sides"):
        analyze(straight_tube(STACK)[0], tmp_path / "centres.csv")


def test_each_side_runs_from_the_common_into_the_internal_with_zero_at_the_divider(stack):
    _, neck, analysis = stack
    assert [(a.side, a.name) for a in analysis.arteries] == list(product(("right", "left"), ("CCA", "ICA", "ECA")))
    for carotid in neck.carotids:
        sections = sections_of(analysis, carotid.side)
        assert len(sections) == 16
        assert off_centreline_mm(analysis, carotid)[[0, -1]].max() < 0.6
        zero = np.interp(0, [s.position_mm for s in sections], [s.centre_mm[2] for s in sections])
        assert zero == pytest.approx(carotid.apex_mm, abs=2.5)


def test_sections_in_a_3d_scan_lie_a_millimetre_apart_across_the_artery():
    scan, neck = clear_neck(2, "space", (0.6, 0.6, 0.6), (100, 130, 190))
    analysis = analyze(scan)
    for carotid in neck.carotids:
        sections = sections_of(analysis, carotid.side)
        assert np.diff([s.position_mm for s in sections]) == pytest.approx(1, abs=0.1)  # Chords, at a bend.
        assert np.median(off_centreline_mm(analysis, carotid)) < 0.3
        cosines = [s.normal @ carotid.main.tangent_at(s.centre_mm[2]) for s in sections]
        assert np.median(cosines) > np.cos(np.radians(5))


def test_sections_csv_gives_the_same_sections_as_a_centres_file(stack, tmp_path):
    scan, _, analysis = stack
    analysis.save(tmp_path)
    again = analyze(scan, tmp_path / "sections.csv")
    assert [(a.side, a.name) for a in again.arteries] == [(a.side, a.name) for a in analysis.arteries]
    assert np.median(np.linalg.norm(centres_of(again) - centres_of(analysis), axis=1)) < 0.05
    positions = [[section.position_mm for section in sections_of(each)] for each in (again, analysis)]
    assert positions[0] == pytest.approx(positions[1], abs=0.5)


@pytest.mark.parametrize("rescale", [lambda v: 1e-4 * v, lambda v: 4e4 * v, lambda v: (v - v.mean()) / v.std()])
def test_the_scale_of_intensities_does_not_matter(stack, rescale):
    scan, _, analysis = stack
    found = analyze(replace(scan, voxels=rescale(scan.voxels)))
    assert np.median(np.linalg.norm(centres_of(found) - centres_of(analysis), axis=1)) < 0.02


def test_a_scan_turned_in_its_plane_gives_the_same_arteries(stack):
    scan, neck, _ = stack
    axes = Rotation.from_rotvec(0.7 * scan.grid.axes[0]).apply(scan.grid.axes)
    grid = Grid.around(scan.grid.middle_mm, axes, (2, 0.4, 0.4), (16, 330, 330))
    analysis = analyze(Scan(sample(scan.voxels, scan.grid, grid, beyond="grid-constant"), grid.affine))
    for carotid in neck.carotids:
        assert np.median(off_centreline_mm(analysis, carotid)) < 0.5


@pytest.mark.parametrize("kept", [0, 1])
def test_one_artery_is_given_its_side_by_anatomy_and_the_other_is_reported(kept):
    def one_sided(neck):
        return replace(neck, carotids=neck.carotids[kept : kept + 1], walls=neck.walls[kept : kept + 1])

    scan, neck = clear_neck(2, edit=one_sided)
    affine = scan.affine.copy()
    affine[0, 3] += 100 if kept == 0 else -100  # The right artery at positive x, or the left at negative.
    analysis = analyze(Scan(scan.voxels, affine))
    assert {artery.side for artery in analysis.arteries} == {neck.carotids[0].side}
    assert analysis.warnings == (f"No {('left', 'right')[kept]} carotid was found.",)


def test_a_gap_is_bridged_and_marked():
    scan, neck = clear_neck(2, shape=(36, 170, 240))
    voxels = scan.voxels.copy()
    voxels[4:8] = np.abs(np.random.default_rng(0).normal(0.6, 0.05, voxels[4:8].shape))
    analysis = analyze(replace(scan, voxels=voxels))
    for carotid in neck.carotids:
        sections = sections_of(analysis, carotid.side)
        assert len(sections) == 36
        assert all(section.needs_review for section in sections[5:7])
        assert not sections[1].needs_review


def test_bright_blood_is_refused():
    with pytest.raises(InputError, match="bright"):
        analyze(clear_neck(2, bright_blood=1)[0])


@pytest.mark.parametrize("shape", [(16, 200, 220), (1, 40, 30), (3, 2, 2)])
@pytest.mark.parametrize("strength", [0, 50])
def test_noise_and_blank_scans_have_no_artery(shape, strength):
    voxels = np.random.default_rng(0).rayleigh(strength, shape)
    with pytest.raises(NoArteryError):
        analyze(Scan(voxels, Grid.around((0, 0, 0), UPRIGHT, STACK, shape).affine))


def test_thick_slices_along_the_neck_are_refused(stack):
    scan = stack[0]
    with pytest.raises(InputError, match="along the neck"):
        analyze(Scan(scan.voxels, scan.affine[[2, 1, 0, 3]]))


def test_sections_csv_keeps_its_bifurcation_and_its_doubts_when_rows_are_rejected(stack, tmp_path):
    scan, _, analysis = stack
    common, internal, *others = analysis.arteries
    common = replace(common, sections=(*common.sections[:-1], replace(common.sections[-1], verdict=Verdict.REJECTED)))
    unseen = replace(internal.sections[1], reasons=(Reason.INTERPOLATED,))
    internal = replace(internal, sections=(internal.sections[0], unseen, *internal.sections[2:]))
    replace(analysis, arteries=(common, internal, *others)).save(tmp_path)
    again = analyze(scan, tmp_path / "sections.csv").arteries
    assert len(again[0].sections) == len(common.sections) - 1
    assert again[0].sections[0].position_mm == pytest.approx(common.sections[0].position_mm, abs=0.5)
    assert Reason.INTERPOLATED in again[1].sections[1].reasons


@pytest.mark.parametrize("name", ["labels.nii.gz", "sections.csv", "report.html"])
def test_overwriting_spares_a_file_that_no_earlier_result_wrote(stack, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not part of an earlier result"):
        stack[2].save(tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "mine"
