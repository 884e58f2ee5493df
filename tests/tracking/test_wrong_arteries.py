"""No vessel is measured as a carotid that is not one, or under a side or name that is not its own."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from necks import clear_neck, clinical_neck, sections_of, write_centres

from polarwall import InputError, NoArteryError, Scan, analyze, read
from polarwall.core.artery import End, State, Verdict
from polarwall.core.geometry import Grid
from polarwall.outputs.saved import read_results
from polarwall.simulation.other_bodies import draw_other_body
from polarwall.simulation.protocols import PROTOCOLS, draw_axes, draw_clinical_scanner
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.study import simulate


@pytest.fixture(scope="module")
def whole():
    scan, neck = clinical_neck(0)
    return scan, neck, analyze(scan)


def layout(analysis):
    return [(artery.side, artery.name, len(artery.sections)) for artery in analysis.arteries]


def saved_as_nifti(scan, signs, path):
    nib.save(nib.Nifti1Image(scan.voxels, np.diag([*signs, 1]) @ np.diag([-1, -1, 1, 1]) @ scan.affine), path)
    return read(path)


def test_every_section_has_its_state_and_every_artery_its_ends(whole, tmp_path):
    whole[2].save(tmp_path)
    for artery in read_results(tmp_path).arteries:
        ends = (End.EDGE, End.BIFURCATION)
        assert (artery.start, artery.end) == (ends if artery.name == "CCA" else ends[::-1])
        assert artery.sections[len(artery.sections) // 2].state == State.SEEN


@pytest.mark.parametrize("seed", range(3))
def test_an_internal_carotid_filled_with_tissue_is_an_occlusion_with_its_position(seed, tmp_path):
    def filled(neck):
        right, left = neck.carotids
        carotids = right, replace(left, occluded_above_mm=left.apex_mm + 6)
        return replace(neck, carotids=carotids, walls=tuple(replace(wall, thrombus=0.8) for wall in neck.walls))

    scan, neck = clinical_neck(seed, edit=filled, shape=(24, 170, 240))
    analysis = analyze(scan)
    analysis.save(tmp_path)
    arteries = json.loads((tmp_path / "results.json").read_text())["arteries"]
    (occluded,) = (artery for artery in arteries if artery["occluded_at_mm"] is not None)
    assert (occluded["side"], occluded["artery"], occluded["end"]) == ("left", "ICA", "occluded")
    assert occluded["occluded_at_mm"] == pytest.approx(6, abs=3)
    assert occluded["summary"]["stenosis_percent"] is None
    assert max(each.centre_mm[2] for each in sections_of(analysis, "left")) < neck.carotids[1].occluded_above_mm + 2
    assert ["left" in text and "occluded" in text for text in analysis.warnings] == [True]


def test_a_lone_branch_gives_no_stenosis_until_a_reader_has_seen_it():
    def without_external(neck):
        right, left = neck.carotids
        nothing = np.full_like(left.external.lumen_mm, -5)
        external = replace(left.external, lumen_mm=nothing, outer_mm=nothing)
        return replace(neck, carotids=(right, replace(left, external=external)))

    analysis = analyze(clear_neck(5, shape=(44, 170, 240), edit=without_external)[0])
    right, left = (each for each in analysis.arteries if each.name == "ICA")
    assert analysis.summary(right).stenosis_blank_reason is None
    assert analysis.summary(left).stenosis_percent is None
    assert "only one branch" in analysis.summary(left).stenosis_blank_reason
    assert analysis.marked_stretches[0].artery is left

    accepted = replace(left, sections=tuple(replace(each, verdict=Verdict.ACCEPTED) for each in left.sections))
    reviewed = replace(analysis, arteries=tuple(accepted if each is left else each for each in analysis.arteries))
    assert reviewed.summary(accepted).stenosis_percent < 30


@pytest.mark.parametrize("seed", range(4))
def test_nothing_stands_in_for_an_absent_carotid(seed):
    def without_right(neck):
        branches = tuple(branch for branch in neck.branches if branch.points_mm[0, 0] > 0)
        return replace(neck, carotids=neck.carotids[1:], walls=neck.walls[1:], branches=branches)

    assert {artery.side for artery in analyze(clinical_neck(seed, edit=without_right)[0]).arteries} == {"left"}


@pytest.mark.parametrize("seed", range(4))
def test_one_side_under_a_saturation_band_is_whole_and_on_its_own_side_even_in_a_mirror(seed):
    scan, neck = clinical_neck(seed, one_sided=1)
    side = neck.carotids[0].side
    for sign, expected in ((1, side), (-1, "left" if side == "right" else "right")):
        found = analyze(Scan(scan.voxels, np.diag([sign, 1, 1, 1]) @ scan.affine))
        assert [(each.side, each.name) for each in found.arteries] == [(expected, n) for n in ("CCA", "ICA", "ECA")]
        assert len(sections_of(found)) == 16


@pytest.mark.parametrize("seed", range(4))
def test_a_body_with_no_neck_has_no_carotid(seed):
    chance = RandomSource(seed)
    body, (scanner, _) = draw_other_body(chance), draw_clinical_scanner(chance, PROTOCOLS["2d"])
    grid = Grid.around((0, -10, 0), draw_axes(chance), (2, 0.6, 0.65), (16, 200, 220))
    with pytest.raises((NoArteryError, InputError)):
        analyze(Scan(scanner.acquire(body, grid, chance), grid.affine))


def test_empty_slices_lie_outside_the_scan(whole):
    scan, _, analysis = whole
    padded = np.pad(scan.voxels, [(1, 1), (0, 0), (0, 0)])
    assert layout(analyze(Scan(padded, scan.grid.part([-1, 0, 0], padded.shape).affine))) == layout(analysis)


@pytest.mark.parametrize("signs", [(-1, -1, 1), (1, -1, 1), (1, 1, -1), (-1, 1, -1)])
def test_a_volume_whose_affine_contradicts_its_anatomy_is_refused(whole, tmp_path, signs):
    with pytest.raises(InputError, match="orientation"):
        analyze(saved_as_nifti(whole[0], signs, tmp_path / "neck.nii"))


def test_half_a_neck_is_refused_only_if_it_faces_backwards(tmp_path):
    study = simulate("2d", 101, 9)
    (side,) = {artery.side for artery in study.truth}
    assert {each.side for each in analyze(saved_as_nifti(study.scan, (1, 1, 1), tmp_path / "a.nii")).arteries} == {side}
    with pytest.raises(InputError, match="orientation"):
        analyze(saved_as_nifti(study.scan, (-1, -1, 1), tmp_path / "b.nii"))


def test_a_volume_with_a_true_affine_is_not(whole, tmp_path):
    assert layout(analyze(saved_as_nifti(whole[0], (1, 1, 1), tmp_path / "neck.nii"))) == layout(whole[2])


def test_centres_in_bright_blood_are_refused(tmp_path):
    scan, neck = clear_neck(2, bright_blood=1)
    centres = write_centres(tmp_path / "centres.csv", neck.carotids[1].main.centre_at(np.arange(-8.0, 8, 2)))
    with pytest.raises(InputError, match="bright"):
        analyze(scan, centres)


def test_one_sides_centres_under_the_other_sides_name_are_refused(whole, tmp_path):
    scan, neck, _ = whole
    points = neck.carotids[1].main.centre_at(np.arange(-8.0, 8, 2))
    assert analyze(scan, write_centres(tmp_path / "centres.csv", points, "left")).arteries
    with pytest.raises(InputError, match="other side"):
        analyze(scan, write_centres(tmp_path / "centres.csv", points, "right"))


@pytest.mark.parametrize("index", [0, 1])
def test_a_small_crop_round_one_artery_keeps_its_side_and_names(whole, tmp_path, index):
    scan, neck, _ = whole
    carotid = neck.carotids[index]
    _, row, column = (scan.grid.to_index(carotid.main.centre_at(np.array(0.0))).astype(int) - 50).clip(0)
    voxels = scan.voxels[:, row : row + 100, column : column + 100]
    crop = Scan(voxels, scan.grid.part([0, row, column], voxels.shape).affine)
    found = analyze(saved_as_nifti(crop, (1, 1, 1), tmp_path / "crop.nii"))
    assert [(each.side, each.name) for each in found.arteries] == [(carotid.side, n) for n in ("CCA", "ICA", "ECA")]
    assert len(sections_of(found)) == 16
