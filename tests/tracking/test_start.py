"""`analyze --start` follows one artery, which need not be a carotid."""

import csv
import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from necks import polarwall, straight_tube
from pydicom import dcmread
from studies import SHARED, classic, needs_shared, store

from polarwall import InputError, NoArteryError, Scan, analyze, read
from polarwall.core.geometry import Grid
from polarwall.simulation.files import write_study
from polarwall.simulation.study import simulate

ALONG_X = np.array([[0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize(
    ("spacing_mm", "tilt_degrees", "turn"),
    [((0.7, 0.6, 0.6), 25, np.eye(4)), ((0.7, 0.6, 0.6), 10, ALONG_X), ((2, 0.5, 0.5), 15, np.eye(4))],
)
def test_a_tube_is_followed_to_both_ends_and_measured(spacing_mm, tilt_degrees, turn):
    scan, middle, along = straight_tube(spacing_mm, tilt_degrees, length_mm=36)
    middle, along = turn[:3, :3] @ middle, turn[:3, :3] @ along
    analysis = analyze(replace(scan, affine=turn @ scan.affine), start=middle + 5 * along + [0, 1.2, 0])
    (artery,) = analysis.arteries
    summary = analysis.summary(artery)
    assert summary.length_mm == pytest.approx(36 / np.cos(np.radians(tilt_degrees)), abs=5)
    assert summary.mean_thickness_mm == pytest.approx(1.3, abs=0.25)
    assert summary.stenosis_percent is None
    assert max(np.linalg.norm(np.cross(each.centre_mm - middle, along)) for each in artery.sections) < 0.7


def test_a_spoiled_slice_is_bridged_and_marked():
    scan, middle, _ = straight_tube((2, 0.5, 0.5), length_mm=30)
    scan.voxels[10] = scan.voxels[10, 5:10, 5:10].mean()
    sections = analyze(scan, start=middle).arteries[0].sections
    assert len(sections) == 15
    assert "interpolated centre" in sections[10].reasons


def test_a_ring_is_followed_once_round():
    grid = Grid.around((0, 0, 0), np.eye(3), (0.7, 0.7, 0.7), (90, 40, 90))
    x, y, z = np.moveaxis(grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    image = np.interp(np.hypot(np.hypot(x, z) - 18, y), [2.6, 3.4, 3.9, 4.7], [0.05, 1, 1, 0.35])
    scan = Scan(np.abs(image + np.random.default_rng(0).normal(0, 0.03, grid.shape)), grid.affine)
    analysis = analyze(scan, start=(18, 0, 0))
    assert analysis.summary(analysis.arteries[0]).length_mm == pytest.approx(2 * np.pi * 18, rel=0.06)


def test_a_limb_has_the_side_on_which_it_lies_unless_told():
    scan, middle, _ = straight_tube((2, 0.5, 0.5))
    shift = np.eye(4)
    shift[0, 3] = -110
    moved = replace(scan, affine=shift @ scan.affine)
    assert analyze(moved, start=middle + shift[:3, 3]).arteries[0].side == "right"
    assert analyze(moved, start=middle + shift[:3, 3], side="left").arteries[0].side == "left"


def test_bad_starts_are_refused_with_their_cause():
    scan, middle, _ = straight_tube((2, 0.5, 0.5))
    with pytest.raises(InputError, match="outside the scan"):
        analyze(scan, start=middle * [-1, -1, 1])
    with pytest.raises(InputError, match="X,Y,Z"):
        analyze(scan, start=middle[:2])
    with pytest.raises(InputError, match="--centres"):
        analyze(scan, "centres.csv", start=middle)
    for image in (scan.voxels, 0 * scan.voxels):
        with pytest.raises(NoArteryError, match="at the start"):
            analyze(replace(scan, voxels=image), start=middle + np.array([12, 14, 0]))


def test_no_output_files_the_artery_as_a_carotid(tmp_path):
    study, out = simulate("2d", 100), tmp_path / "out"
    write_study(study, tmp_path / "study")
    true = next(artery for artery in study.truth if (artery.side, artery.name) == ("right", "CCA"))
    start = ",".join(map(str, true.sections[1].centre_mm))
    done = polarwall("analyze", tmp_path / "study" / "dicom", "-o", out, "--start", start)
    assert done.returncode == 0, done.stderr
    rows = csv.DictReader((out / "sections.csv").read_text("utf-8-sig").splitlines())
    assert {(row["side"], row["artery"]) for row in rows} == {("right", "artery")}
    assert np.unique(nib.load(out / "labels.nii.gz").dataobj).tolist() == [0, 17, 18]
    assert "<title>Artery wall report" in (out / "report.html").read_text("utf-8")
    for path in (out / "dicom").iterdir():
        naming = (element for element in dcmread(path).iterall() if element.VR in ("CS", "LO", "SH"))
        assert not [each for each in naming if "carotid" in str(each.value).lower() and "Study" not in each.keyword]


@needs_shared
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_real_common_carotid_is_followed_through_thick_slices(side):
    folder = SHARED / "neck" / "t2-flow-void"
    points = json.loads((folder / "centres.json").read_text())["points"]
    known = np.array([point["lps_mm"] for point in points if (point["side"], point["vessel"]) == (side, "CCA")])
    (artery,) = analyze(read(folder / "dicom"), start=known[1]).arteries
    centres = np.array([section.centre_mm for section in artery.sections])
    assert artery.side == side
    assert artery.sections[-1].position_mm - artery.sections[0].position_mm >= 40
    assert np.linalg.norm(known[:, None] - centres, axis=2).min(axis=1).max() < 2.5


@pytest.mark.parametrize(
    ("tags", "given", "filed"), [({}, None, None), ({}, "right", "Right"), ({"Laterality": "L"}, None, "Left")]
)
def test_an_archive_is_told_a_side_only_if_the_user_or_the_scanner_stated_it(tmp_path, tags, given, filed):
    tube, middle, _ = straight_tube((2, 0.5, 0.5))
    tube = tube.reordered([2, 1, 0], [1, 1, 1])
    scan = read(store(classic(replace(tube, voxels=(500 * tube.voxels).astype(np.uint16)), **tags), tmp_path / "in"))
    analyze(scan, start=middle, side=given).save(tmp_path / "out")
    for name in ("seg", "sr"):
        texts = [
            str(each.value) for each in dcmread(tmp_path / "out" / "dicom" / f"{name}.dcm").iterall() if each.VR == "LO"
        ]
        assert {word for word in ("Left", "Right") if any(word.lower() in text.lower() for text in texts)} == {
            filed
        } - {None}
