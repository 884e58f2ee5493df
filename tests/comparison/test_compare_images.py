"""Change as it is measured in the images, on tubes that are drawn without the simulator."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from necks import straight_tube
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from polarwall import InputError, analyze, compare
from polarwall.core.artery import Verdict

POSITIONS_MM = np.arange(-19, 20, 2)
GROWN = np.abs(POSITIONS_MM - 9) < 5


def visit(folder, seed, grown=GROWN, turn_degrees=0, gain=1.0, **change):
    """The slices that are `grown` come from a tube with the `change`."""
    (scan, middle, _), (other, _, _) = (straight_tube((2, 0.4, 0.4), length_mm=40, **each) for each in ({}, change))
    voxels = np.where(np.reshape(grown, (-1, 1, 1)), other.voxels, scan.voxels)
    tissue = gaussian_filter(np.random.default_rng(1).normal(size=voxels.shape), (0.7, 3, 3))
    voxels = voxels * (1 + 0.15 * tissue / tissue.std())  # Without it, one level of a tube is like any other.
    voxels = gain * np.abs(voxels + np.random.default_rng(seed).normal(0, 0.05, voxels.shape))
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.from_euler("x", turn_degrees, degrees=True).as_matrix(), [3 * seed, -seed, 7]])
    points = (middle + np.outer(POSITIONS_MM, [0, 0, 1])) @ pose[:3, :3].T + pose[:3, 3]
    rows = (
        f"left,{'ICA' if at > 0 else 'CCA'},{x},{y},{z}\n" for at, (x, y, z) in zip(POSITIONS_MM, points, strict=True)
    )
    folder.mkdir()
    (folder / "centres.csv").write_text("".join(["side,artery,x_mm,y_mm,z_mm\n", *rows]))
    return analyze(replace(scan, voxels=voxels, affine=pose @ scan.affine), folder / "centres.csv")


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visit") / "baseline"
    visit(folder, 1).save(folder)
    return folder


def profile_in(folder):
    rows = list(csv.DictReader((folder / "sections.csv").read_text().splitlines()))
    return [[float(row[name]) for row in rows] for name in ("position_mm", "mean_thickness_mm")]


def against(baseline, analysis, folder):
    analysis.save(folder / "later")
    return compare(baseline, folder / "later", folder / "out")


def test_a_rescan_in_another_pose_and_at_another_gain_is_quiet(baseline, tmp_path):
    comparison = against(baseline, visit(tmp_path / "later", 2, turn_degrees=8, gain=250), tmp_path)
    assert not comparison.findings
    for stretch in comparison.stretches:
        assert stretch.image_length_mm == stretch.length_mm
        assert abs(stretch.thickness.change) < 0.03
    assert "data:image/jpeg" in (tmp_path / "out" / "comparison.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("lumen_mm", "wall_mm", "within"), [(3, 1.6, 0.1), (3, 1.0, 0.1), (2.5, 1.8, 0.1), (3, 2.5, 0.2)]
)
def test_a_change_is_found_at_its_size(baseline, tmp_path, lumen_mm, wall_mm, within):
    """The largest is one that the outlines miss almost wholly, taking the new wall for fat."""
    later = visit(tmp_path / "later", 3, turn_degrees=-5, lumen_mm=lumen_mm, wall_mm=wall_mm)
    comparison = against(baseline, later, tmp_path)
    (found,) = comparison.findings
    assert (found.from_mm, found.to_mm) == pytest.approx((4, 14), abs=2)
    assert found.thickness.change == pytest.approx(wall_mm - 1.3, rel=within)
    assert found.changes["lumen_volume_mm3"].change == pytest.approx(10 * np.pi * (lumen_mm**2 - 9), abs=10)


def test_a_new_plaque_on_one_side_is_measured_whole(baseline, tmp_path):
    """It adds 2.5 mm times the square of a raised cosine, whose fourth power has a mean of 35/128."""
    later = visit(tmp_path / "later", 4, plaque_mm=2.5, plaque_sd_mm=1e3)
    (found,) = against(baseline, later, tmp_path).findings
    added_mm2 = np.pi * (2 * 4.3 * 2.5 * 3 / 8 + 2.5**2 * 35 / 128)
    assert found.changes["wall_volume_mm3"].change == pytest.approx(10 * added_mm2, rel=0.12)


def test_a_readers_contours_count_whatever_the_images_show(baseline, tmp_path):
    later = visit(tmp_path / "later", 2)
    common, internal = later.arteries
    wider = (
        replace(each, outer_mm=each.centre_mm + 1.2 * (each.outer_mm - each.centre_mm), verdict=Verdict.EDITED)
        for each in internal.sections
    )
    comparison = against(baseline, replace(later, arteries=(common, replace(internal, sections=(*wider,)))), tmp_path)
    below, above = (stretch for stretch in comparison.stretches if stretch.whole)
    assert below.image_length_mm > above.image_length_mm == 0
    assert (below.thickness.change, above.thickness.change) == pytest.approx((0, 0.2 * 4.3), abs=0.08)


def test_without_images_the_outlines_are_compared_and_damaged_ones_are_refused(baseline, tmp_path):
    visit(tmp_path / "later", 3, wall_mm=2.0).save(tmp_path / "later")
    images = tmp_path / "later" / "straightened.npz"
    for content in (images.read_bytes()[:5000], b"", (baseline / images.name).read_bytes()):
        images.write_bytes(content)
        with pytest.raises(InputError, match=r"straightened\.npz is damaged"):
            compare(baseline, images.parent, tmp_path / "out")
    images.unlink()
    (found,) = compare(baseline, images.parent, tmp_path / "out").findings
    before, after = (
        np.interp(np.arange(found.from_mm + 1, found.to_mm, 2) - shift_mm, *profile_in(folder)).mean()
        for folder, shift_mm in ((baseline, 0), (images.parent, found.pair.shift_mm))
    )
    assert (found.image_length_mm, found.thickness.change) == (0, pytest.approx(after - before, abs=0.03))
