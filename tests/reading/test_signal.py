"""Scans whose values or size an export has changed."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from necks import sections_of, straight_tube, write_centres
from scipy.ndimage import gaussian_filter
from studies import SHARED, needs_shared

from polarwall import InputError, Scan, analyze, read
from polarwall.measurement.measures import measure
from polarwall.pipeline import prepare

TUBE, MIDDLE, ALONG = straight_tube((2, 0.4, 0.4), length_mm=10)
SCAN = replace(TUBE, voxels=(1000 * TUBE.voxels).astype(np.int16))  # The wall is about 1000, the muscle 350.
_, ROWS, COLUMNS = np.indices(SCAN.voxels.shape)
CORNERS = np.hypot(ROWS - 65, COLUMNS - 57) > 66


def thickness_mm(voxels, tmp_path):
    centres = write_centres(tmp_path / "centres.csv", MIDDLE + np.outer([-2, 0, 2], ALONG))
    sections = sections_of(analyze(replace(SCAN, voxels=voxels), centres))
    return np.mean([measure(section).mean_thickness_mm for section in sections])


def in_8_bits(black, white):
    return (255 * ((SCAN.voxels - black) / (white - black)).clip(0, 1)).round().astype(np.uint8)


@pytest.mark.parametrize("offset", [0, 1024, -1024, 20_000])
@pytest.mark.parametrize("fill", [None, 0, -2000, 32_767])
def test_an_offset_and_a_fill_leave_the_signal_as_it_was(offset, fill):
    voxels = SCAN.voxels + np.int16(offset)
    if fill is not None:
        voxels[CORNERS] = fill
    prepared = prepare(replace(SCAN, voxels=voxels))
    assert np.abs(prepared.voxels - SCAN.voxels)[~CORNERS].max() < 25
    assert prepared.voxels.min() >= 0
    assert prepared.voxels.max() < 1.5 * SCAN.voxels.max()
    assert np.array_equal(prepare(prepared).voxels, prepared.voxels)


def test_a_negative_fill_may_be_blurred_or_lie_within_the_scan():
    blurred = gaussian_filter(CORNERS.astype(float), (0, 0.4, 0.4), radius=1)
    inner = np.hypot(ROWS - 30, COLUMNS - 30) < 12
    for share in (blurred, inner):
        prepared = prepare(replace(SCAN, voxels=(1 - share) * SCAN.voxels - 2000.0 * share))
        assert np.abs(prepared.voxels - SCAN.voxels)[share == 0].max() < 25


def test_an_ordinary_scan_is_not_copied():
    assert np.shares_memory(prepare(SCAN).voxels, SCAN.voxels)


@needs_shared
def test_real_necks_keep_their_black_level():
    for path in sorted(SHARED.glob("neck/*/*.nii.gz")):
        scan = read(path).upright()
        assert np.abs(prepare(scan).voxels - scan.voxels.astype(float)).max() <= 0.01 * scan.voxels.max(), path.name


def test_8_bits_are_refused_only_if_the_wall_is_clipped(tmp_path):
    bright_fat = np.where(CORNERS, 255, in_8_bits(0, 1300)).astype(np.uint8)
    assert thickness_mm(bright_fat, tmp_path) == pytest.approx(thickness_mm(SCAN.voxels, tmp_path), abs=0.03)
    with pytest.raises(InputError, match=r"clipped: \d+% of the left wall"):
        thickness_mm(in_8_bits(0, 700), tmp_path)


def figure(white, slices):
    """A crop of 16 mm in 8 bits, with a saturated node that touches the wall and runs out of the picture."""
    voxels = np.where(np.hypot(ROWS - 65, COLUMNS - 77) < 8, 255, in_8_bits(0, white)).astype(np.uint8)
    corner = (2 - slices // 2, 45, 37)
    crop = voxels[corner[0] : corner[0] + slices, 45:85, 37:77]
    return Scan(crop, SCAN.grid.part(corner, crop.shape, (1, 1, 1)).affine)


@pytest.mark.parametrize("slices", [1, 3])
def test_a_crop_from_a_figure_is_measured_in_spite_of_its_highlights(tmp_path, slices):
    (section,) = sections_of(analyze(figure(1100, slices), write_centres(tmp_path / "centres.csv", [MIDDLE])))
    assert measure(section).lumen_area_mm2 == pytest.approx(np.pi * 3**2, rel=0.15)


def test_white_tissue_is_not_taken_for_a_fill_and_made_black(tmp_path):
    scan = figure(300, slices=1)
    assert (prepare(scan).voxels[scan.voxels == 255] > 200).all()
    with pytest.raises(InputError, match="clipped"):
        analyze(scan, write_centres(tmp_path / "centres.csv", [MIDDLE]))


def test_a_wall_is_refused_if_all_around_it_is_white(tmp_path):
    beyond_wall = np.hypot(ROWS - 65, COLUMNS - 57) > 12
    with pytest.raises(InputError, match="of what surrounds the left wall is pure white"):
        thickness_mm(np.where(beyond_wall, 255, in_8_bits(0, 1500)).astype(np.uint8), tmp_path)


def test_clipping_is_named_where_it_hides_the_arteries():
    noise = np.random.default_rng(0).normal(230, 60, SCAN.voxels.shape).clip(0, 255).astype(np.uint8)
    with pytest.raises(InputError, match="clipped"):
        analyze(replace(SCAN, voxels=noise))


@pytest.mark.parametrize("scale", [1, 255, 1.000015])
def test_a_label_map_is_not_measured_as_a_scan(scale):
    with pytest.raises(InputError, match="only 3 values: it is a label map"):
        analyze(replace(SCAN, voxels=scale * np.select([SCAN.voxels < 150, SCAN.voxels > 700], [1, 2])))


@pytest.mark.parametrize("sides_mm", [(32, 3072, 3072), (700, 100, 100), (450, 450, 450)])
def test_a_field_of_view_past_the_limit_is_refused(sides_mm):
    affine = np.diag([*np.divide(sides_mm, SCAN.voxels.shape), 1])
    with pytest.raises(InputError, match="over the limit of 600 mm a side and 64 litres"):
        analyze(Scan(SCAN.voxels, affine))


def test_a_file_whose_affine_is_a_placeholder_is_refused(tmp_path):
    nib.save(nib.Nifti1Image(SCAN.voxels, np.eye(4)), tmp_path / "a.nii")
    with pytest.raises(InputError, match="no orientation"):
        analyze(read(tmp_path / "a.nii"))
