"""Exams as scanners, archives and anonymisers really send them."""

import json
from copy import deepcopy

import highdicom as hd
import numpy as np
import pytest
from necks import clear_neck
from pydicom import Dataset, dcmread, uid
from studies import SHARED, assert_same_scan, classic, enhanced, needs_shared, new_uid, oblique_scan, store
from typer.testing import CliRunner

from polarwall import InputError, Scan, read
from polarwall.cli import app
from polarwall.reading import read_angiogram
from polarwall.reading.inventory import inspect

SCAN, OTHER = oblique_scan(), oblique_scan(seed=1)
MERGE = {"ScanningSequence": "GR", "MRAcquisitionType": "3D", "EchoTime": 4, "RepetitionTime": 10, "FlipAngle": 6}
TOF = MERGE | {"RepetitionTime": 22, "FlipAngle": 20}
T2 = {"RepetitionTime": 4000, "EchoTime": 50}
GE_PHASE = ("GE MEDICAL SYSTEMS", 0x0043, "GEMS_PARM_01", 0x2F, "SS")
DIXON = {  # Water, fat, in-phase and opposed-phase.
    "Philips": [{"ImageType": ["DERIVED", "PRIMARY", kind, kind, "DERIVED"]} for kind in ("W", "F", "IP", "OP")],
    "Siemens": [
        {"ImageType": [origin, "PRIMARY", "M", kind, "NORM"]}
        for origin, kind in zip(
            ["DERIVED"] * 2 + ["ORIGINAL"] * 2, ("WATER", "FAT", "IN_PHASE", "OPP_PHASE"), strict=True
        )
    ],
    "prefix": [{"SeriesDescription": f"{kind}: Ax T1"} for kind in ("WATER", "FAT", "InPhase", "OutPhase")],
    "suffix": [{"SeriesDescription": f"t1_tse_dixon_{kind}"} for kind in ("W", "F", "in", "opp")],
}


def with_private(images, maker, group, creator, offset, vr, value):
    for image in images:
        image.Manufacturer = maker
        image.private_block(group, creator, create=True).add_new(offset, vr, value)
    return images


def resent(images, **tags):
    copies = deepcopy(images)
    for image in copies:
        image.update({"SOPInstanceUID": new_uid(image.SOPInstanceUID)} | tags)
    return copies


@pytest.mark.parametrize("maker", DIXON)
@pytest.mark.parametrize(("first", "wanted"), [(0, 5), (1, 7)], ids=["water", "in-phase without it"])
def test_of_dixon_images_the_water_is_chosen_and_never_the_opposed_phase(tmp_path, maker, first, wanted):
    series = [classic(oblique_scan(seed=n), 5 + n, **tags) for n, tags in enumerate(DIXON[maker])][first:]
    store([image for images in series for image in images] + classic(OTHER, 20, **T2), tmp_path)
    assert read(tmp_path).source.series_number == wanted


def test_two_reconstructions_of_one_moment_are_not_repeats(tmp_path):
    other = classic(OTHER, 6, SeriesTime="1010", ImageType=["ORIGINAL", "PRIMARY", "M", "UNHEARD_OF"])
    with pytest.raises(InputError, match="equally suitable"):
        read(store(classic(SCAN, SeriesTime="1010") + other, tmp_path))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_an_mprage_that_is_typed_as_a_plain_gradient_echo_is_not_chosen(tmp_path, syntax):
    ge = classic(OTHER, 6, InversionTime=900, **MERGE)
    philips = with_private(classic(OTHER, 7, **MERGE), "Philips", 0x2001, "Philips Imaging DD 001", 0x1C, "CS", "INV")
    assert_same_scan(read(store(classic(SCAN, **T2) + ge + philips, tmp_path, syntax)), SCAN)


def test_the_short_inversion_that_suppresses_fat_leaves_a_merge_black_blood(tmp_path):
    (entry,) = inspect(store(classic(SCAN, InversionTime=30, **MERGE), tmp_path)).entries
    assert entry.drawbacks == ()


@needs_shared
@pytest.mark.parametrize("case", ["ge-classic-implicit", "philips-mprage-slab"])
def test_real_mprage_headers_are_not_black_blood(case):
    (entry,) = inspect(SHARED / "dicom" / case / "dicom").entries
    assert "not a black-blood sequence" in entry.drawbacks


def test_where_headers_leave_doubt_the_pixels_decide(tmp_path):
    scan, _ = clear_neck(3, shape=(8, 170, 240))
    dark = Scan((scan.voxels.T / scan.voxels.max() * 1000).astype(np.uint16), scan.affine[:, [2, 1, 0, 3]])
    voxels = clear_neck(3, shape=(8, 170, 240), bright_blood=1)[0].voxels
    bright = Scan((voxels.T / voxels.max() * 1000).astype(np.uint16), dark.affine)
    store(classic(dark, 5, **T2) + classic(bright, 6, **MERGE), tmp_path / "mprage")
    assert read(tmp_path / "mprage").source.series_number == 5
    assert "Chosen: series 5" in CliRunner().invoke(app, ["inspect", str(tmp_path / "mprage")]).output
    store(classic(dark, 5, **T2) + classic(dark, 6, **MERGE), tmp_path / "merge")
    assert read(tmp_path / "merge").source.series_number == 6


def test_legacy_converted_files_are_chosen_by_the_sequence_in_their_converted_attributes(tmp_path):
    for number, (scan, tags) in enumerate([(SCAN, {}), (OTHER, T2), (OTHER, TOF), (OTHER, DIXON["Philips"][3])], 5):
        images = classic(scan, number, ReferringPhysicianName="", **tags)
        images = [dcmread(path) for path in sorted(store(images, tmp_path / "classic" / str(number)).iterdir())]
        converted = hd.legacy.LegacyConvertedEnhancedMRImage(images, new_uid(number), number, new_uid(number, 1), 1)
        assert "ScanningSequence" not in converted
        store([converted], tmp_path / "exam", name=f"{number}.dcm")
    assert_same_scan(read(tmp_path / "exam"), SCAN)


@pytest.mark.parametrize("number", [5, 6], ids=["in the same series", "in the next"])
def test_a_phase_image_that_only_a_private_element_marks_is_not_chosen(tmp_path, number):
    images = with_private(classic(SCAN), *GE_PHASE, 0) + with_private(resent(classic(OTHER, number)), *GE_PHASE, 1)
    assert_same_scan(read(store(images, tmp_path, uid.ImplicitVRLittleEndian)), SCAN)


@pytest.mark.parametrize(
    ("keyword", "values"),
    [("FlipAngle", (90, 120)), ("SequenceName", ("a", "b")), ("ScanOptions", ("FS", "")), ("PixelBandwidth", (1, 2))],
)
def test_volumes_under_one_uid_are_split_by_any_attribute(tmp_path, keyword, values):
    scans = SCAN, OTHER
    store(
        [image for scan, value in zip(scans, values, strict=True) for image in classic(scan, **{keyword: value})],
        tmp_path,
    )
    with pytest.raises(InputError, match=r"equally suitable.*5\.1, 5\.2"):
        read(tmp_path)
    found = {read(tmp_path, label).voxels.tobytes() for label in ("5.1", "5.2")}
    assert found == {scan.voxels.tobytes() for scan in scans}


def test_frames_of_one_file_are_split_by_any_attribute(tmp_path):
    (image,) = enhanced(classic(SCAN) + classic(OTHER))
    for index, groups in enumerate(image.PerFrameFunctionalGroupsSequence):
        groups.private_block(0x2005, "Maker", create=True).add_new(0x11, "CS", "AB"[index // 6])
    assert_same_scan(read(store([image], tmp_path), "5.2"), OTHER)


def test_two_contrasts_end_to_end_are_not_one_volume_but_gated_slices_are(tmp_path):
    scan = oblique_scan((8, 6, 12))
    for name, times_ms in {"two": [800] * 6 + [4000] * 6, "gated": [800] * 6 + [930] * 6}.items():
        images = classic(scan)
        for image, time_ms in zip(images, times_ms, strict=True):
            image.RepetitionTime = time_ms
        store(images, tmp_path / name)
    assert_same_scan(read(tmp_path / "two"), Scan(scan.voxels[..., :6], scan.affine))
    assert_same_scan(read(tmp_path / "gated"), scan)


@pytest.mark.parametrize("packages", ["111222", "121212", "111223"])
def test_packages_that_make_one_even_volume_are_joined(tmp_path, packages):
    (image,) = enhanced(classic(SCAN))
    for groups, package in zip(image.PerFrameFunctionalGroupsSequence, packages, strict=True):
        groups.FrameContentSequence = [Dataset()]
        groups.FrameContentSequence[0].StackID = package
    assert_same_scan(read(store([image], tmp_path)), SCAN)


@pytest.mark.parametrize("tags", [{}, {"InstanceNumber": 99}, {"AcquisitionNumber": 2}, {"SeriesInstanceUID": "1.2"}])
def test_slices_that_were_sent_twice_are_copies(tmp_path, tags):
    store(classic(SCAN), tmp_path)
    store(resent(classic(SCAN), **tags), tmp_path / "again", uid.RLELossless)
    assert_same_scan(read(tmp_path), SCAN)


def test_a_slice_that_comes_twice_is_a_copy_only_with_the_same_pixels(tmp_path):
    assert_same_scan(read(store(classic(SCAN) + resent(classic(SCAN)[2:4]), tmp_path / "same")), SCAN)
    with pytest.raises(InputError, match="same place"):
        read(store(classic(SCAN) + resent(classic(SCAN)[2:4] + classic(OTHER)[:1]), tmp_path / "other"))


def test_slices_with_a_series_uid_each_are_one_series(tmp_path):
    images = classic(SCAN)
    for index, image in enumerate(images):
        image.SeriesInstanceUID = new_uid("own", index)
    scan = read(store(images, tmp_path))
    assert_same_scan(scan, SCAN)
    assert_same_scan(read(tmp_path, scan.source.series_uid), SCAN)


@pytest.mark.parametrize("tags", [TOF, {"ScanningSequence": "", "SeriesDescription": "3D_TOF_neck"}])
def test_the_angiogram_of_an_exam_is_not_its_t1_its_projection_or_its_mprage(tmp_path, tags):
    projection = classic(OTHER, 3, ImageType=["DERIVED", "SECONDARY", "MIP"], **tags)
    store(classic(OTHER) + classic(OTHER, 6, InversionTime=900, **MERGE) + projection, tmp_path)
    assert_same_scan(read_angiogram(store(classic(SCAN, 2, **tags), tmp_path / "tof").parent), SCAN)


def test_trace_takes_the_angiogram_and_says_which_series(tmp_path):
    grid = oblique_scan((40, 36, 32), (0.5, 0.5, 0.5))
    rows, columns, _ = np.indices(grid.voxels.shape)
    vessel = Scan((grid.voxels // 20 + 400 * (np.hypot(rows - 20, columns - 17) < 3.5)).astype("u2"), grid.affine)
    exam = store(classic(SCAN) + classic(vessel, 2, SeriesDescription="inflow", **TOF), tmp_path / "exam")
    done = CliRunner().invoke(app, ["trace", str(exam), "-o", str(tmp_path / "tree")])
    assert "Series 2: inflow" in done.output
    assert json.loads((tmp_path / "tree" / "trace.json").read_text())["series_number"] == 2


@pytest.mark.parametrize(
    "words", ["analyze x -o y --series 4 --series 5", "trace x -o y --series=4 --series=5", "analyze x -o y -o z"]
)
def test_an_option_that_is_given_twice_is_refused(words):
    done = CliRunner().invoke(app, words.split())
    assert done.exit_code == 2
    assert "was given 2 times" in done.output
