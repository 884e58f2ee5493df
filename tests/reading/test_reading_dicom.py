import csv
import hashlib
import os
import shutil
import zipfile

import nibabel as nib
import numpy as np
import pytest
from programs import run
from pydicom import dcmread, uid
from studies import (
    PATIENT,
    SHARED,
    assert_same_scan,
    classic,
    enhanced,
    needs_shared,
    oblique_scan,
    store,
    store_somehow,
    stripped,
)

from polarwall import InputError, Scan, read
from polarwall.reading import limits

SCAN = oblique_scan()
REFUSALS = {
    "missing-slice": "slice is missing between .*0125.dcm and .*0127.dcm",
    "uneven-spacing-ct": "no MR images.*CT",
    "inconsistent-orientation": "orientation",
    "ge-fmri-4d": "same place",
    "philips-magnitude-and-phase": "several volumes",
}


def public_cases():
    if not SHARED.is_dir():
        return [pytest.param(None, None, marks=needs_shared)]
    with (SHARED / "dicom" / "SOURCES.tsv").open() as table:
        return [(row["case"], row["reader_should"]) for row in csv.DictReader(table, delimiter="\t")]


@pytest.mark.parametrize(("case", "should"), public_cases())
def test_real_scanners_series_load_or_are_refused(case, should):
    folder = SHARED / "dicom" / case
    if should == "refuse":
        with pytest.raises(InputError, match=REFUSALS[case]):
            read(folder / "dicom")
    elif (folder / "expected.nii.gz").exists():
        image = nib.load(folder / "expected.nii.gz")
        expected = Scan(image.get_fdata().squeeze(), np.diag([-1, -1, 1, 1]) @ image.affine)
        assert_same_scan(read(folder / "dicom"), expected, tolerance=1e-3)
    else:
        assert read(folder / "dicom").voxels.shape == (256, 256, 16)


@pytest.mark.parametrize("seed", range(42))
def test_however_a_scan_is_stored_its_voxels_stay_in_place(tmp_path, seed):
    scan = oblique_scan((37, 33, 32 if seed % 7 == 6 else 5), seed=seed)
    found = read(store_somehow(scan, tmp_path / "export", seed))
    assert_same_scan(found, scan)
    assert found.voxels.dtype == np.uint16


def test_geometry_agrees_with_itk(tmp_path):
    itk = pytest.importorskip("itk")
    folder = store(classic(SCAN), tmp_path)
    image = itk.imread([str(path) for path in sorted(folder.iterdir())])
    scan = read(folder)
    assert scan.grid.to_mm([20, 3, 5]) == pytest.approx(list(image.TransformIndexToPhysicalPoint([20, 3, 5])), abs=1e-3)
    assert scan.voxels[20, 3, 5] == image.GetPixel([20, 3, 5])


@pytest.mark.parametrize(("process", "tolerance"), [("+e1", 0), ("+el", 0), ("+eb", 40)])
def test_jpeg_from_another_encoder_is_read(tmp_path, process, tolerance):
    scan = Scan(SCAN.voxels // 4, SCAN.affine) if tolerance else SCAN
    images = classic(scan)
    for image in images if tolerance else ():
        image.set_pixel_data(np.frombuffer(image.PixelData, "<u2").astype("u1").reshape(18, 22), "MONOCHROME2", 8)
    for path in store(images, tmp_path).iterdir():
        run("dcmcjpeg", process, path, path)
    assert_same_scan(read(tmp_path), scan, tolerance)


def test_12_bit_jpeg_is_read_as_another_decoder_reads_it(tmp_path):
    scan = oblique_scan((70, 45, 2))
    store(classic(Scan(4 * scan.voxels, scan.affine), BitsStored=12, HighBit=11), tmp_path / "jpeg")
    (tmp_path / "plain").mkdir()
    for path in (tmp_path / "jpeg").iterdir():
        run("dcmcjpeg", "+ee", path, path)
        run("dcmdjpeg", path, tmp_path / "plain" / path.name)
        assert dcmread(path).file_meta.TransferSyntaxUID == uid.JPEGExtended12Bit
    assert_same_scan(read(tmp_path / "jpeg"), read(tmp_path / "plain"))


def test_a_compression_without_a_decoder_is_named(tmp_path):
    path = store(classic(SCAN)[:1], tmp_path, uid.RLELossless) / "IM0000.dcm"
    image = dcmread(path)
    image.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2.4.53"
    image.save_as(path)
    with pytest.raises(InputError, match="stored as JPEG Spectral Selection"):
        read(path)


@pytest.mark.parametrize("pack", [list, enhanced])
@pytest.mark.parametrize("spare", [bytes(128), bytes(22 * 18 * 2), b"spare!"], ids=["zeros", "a blank frame", "text"])
def test_spare_bytes_after_the_pixels_are_ignored(tmp_path, pack, spare):
    images = pack(classic(SCAN))
    for image in images:
        image.PixelData += spare
    assert_same_scan(read(store(images, tmp_path)), SCAN)


def test_pixels_that_a_wrong_header_leaves_over_are_not_spare(tmp_path):
    with pytest.raises(InputError, match="damaged"):
        read(store(classic(SCAN, Columns=21), tmp_path))


@pytest.mark.parametrize(
    ("kind", "fill", "vr", "stated"),
    [
        ("i2", -2000, "SS", [-2000]),
        ("i2", -2000, "US", [63536]),
        ("u2", 65535, "US", [65535]),
        ("u2", 4000, "US", [4095, 3990]),
    ],
)
def test_stated_padding_is_black(tmp_path, kind, fill, vr, stated):
    outside = np.indices(SCAN.voxels.shape)[:2].sum(axis=0) < 9
    images = classic(Scan(np.where(outside, fill, SCAN.voxels.astype(int)).astype(kind), SCAN.affine))
    for image in images:
        for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), stated, strict=False):
            image.add_new(keyword, vr, value)
    assert_same_scan(read(store(images, tmp_path)), Scan(np.where(outside, 0, SCAN.voxels), SCAN.affine))


def test_files_without_a_preamble_or_meta_information_are_read(tmp_path):
    for index, image in enumerate(classic(SCAN)):
        del image.file_meta
        image.save_as(tmp_path / str(index), implicit_vr=True)
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize("pack", [list, enhanced])
def test_each_frame_is_rescaled_by_its_own_values(tmp_path, pack):
    images = classic(SCAN)
    for index, image in enumerate(images):
        image.RescaleSlope, image.RescaleIntercept = 1 + index / 2, -index
    expected = Scan(SCAN.voxels * (1 + np.arange(6) / 2) - np.arange(6), SCAN.affine)
    assert_same_scan(read(store(pack(images), tmp_path)), expected)


def test_monochrome1_is_turned_the_right_way_up(tmp_path):
    images = classic(Scan(4095 - SCAN.voxels, SCAN.affine), PhotometricInterpretation="MONOCHROME1")
    assert_same_scan(read(store(images, tmp_path)), SCAN)


def test_a_single_file_is_a_scan_of_one_slice(tmp_path):
    assert_same_scan(read(store(classic(SCAN), tmp_path) / "IM0000.dcm"), Scan(SCAN.voxels[..., :1], SCAN.affine))


def test_rounded_and_jittering_geometry_is_accepted(tmp_path):
    scan = oblique_scan((8, 6, 120), (0.35, 0.4, 0.35))
    images = classic(scan)
    for index, image in enumerate(images):
        image.ImagePositionPatient = [f"{x:.2f}" for x in image.ImagePositionPatient]
        image.ImageOrientationPatient = [f"{x:.{4 + index % 2}f}" for x in image.ImageOrientationPatient]
    assert_same_scan(read(store(images, tmp_path)), scan, tolerance_mm=0.01)


@pytest.mark.parametrize("same", [True, False])
def test_slices_need_no_uids_of_their_own(tmp_path, same):
    images = classic(SCAN, SOPInstanceUID="1.2.3") if same else stripped(classic(SCAN), ["SeriesInstanceUID"])
    assert_same_scan(read(store(images, tmp_path)), SCAN)


def test_the_source_names_the_series_and_hides_the_patient(tmp_path):
    images = classic(SCAN, SpecificCharacterSet="ISO_IR 100", SeriesDescription="Hals\x1b T1 äö")
    scan = read(store(images, tmp_path))
    source = scan.source
    assert (source.series_uid, source.series_number) == (images[0].SeriesInstanceUID, 5)
    assert (source.description, source.contrast, source.scanner) == ("Hals  T1 äö", "T1", "Maker Model 3T")
    assert not any(secret in repr(scan) for secret in PATIENT.values())


def moved(image, by_mm):
    image.ImagePositionPatient = [f"{x:.5f}" for x in np.array(image.ImagePositionPatient) + by_mm]


def test_a_missing_slice_is_refused_with_its_place(tmp_path):
    (store(classic(SCAN), tmp_path) / "IM0003.dcm").unlink()
    with pytest.raises(InputError, match=r"missing between .*IM0002.dcm and .*IM0004.dcm: they are 4 mm apart"):
        read(tmp_path)


def test_a_missing_slice_does_not_split_interleaved_passes(tmp_path):
    images = classic(oblique_scan((8, 6, 11)))
    for index, image in enumerate(images):
        image.AcquisitionNumber = index % 2
    with pytest.raises(InputError, match="missing"):
        read(store(images[:9] + images[10:], tmp_path))


def test_uneven_spacing_is_refused_with_its_place(tmp_path):
    images = classic(SCAN)
    for image in images[4:]:
        moved(image, 0.4 * SCAN.grid.axes[2])
    with pytest.raises(InputError, match=r"uneven between .*IM0003.dcm and .*IM0004.dcm"):
        read(store(images, tmp_path))


def test_a_sheared_stack_is_refused(tmp_path):
    images = classic(SCAN)
    for index, image in enumerate(images):
        moved(image, 0.1 * index * SCAN.grid.axes[0])
    with pytest.raises(InputError, match=r"sheared: .*IM0001.dcm"):
        read(store(images, tmp_path))


@pytest.mark.parametrize("index", [0, 2, 5])
def test_one_tilted_slice_is_refused_and_not_dropped(tmp_path, index):
    images = classic(SCAN)
    images[index] = classic(oblique_scan(degrees=(13, -5, 12)))[index]
    with pytest.raises(InputError, match=f"IM000{index}.dcm has another orientation"):
        read(store(images, tmp_path))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("keep", [0, 100, 140, 170, 400, 700, 1000, -20])
def test_a_truncated_last_slice_is_refused_by_name(tmp_path, syntax, keep):
    path = store(classic(SCAN), tmp_path, syntax) / "IM0005.dcm"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"IM0005\.dcm"):
        read(tmp_path)


def test_what_holds_no_images_is_refused_by_name(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("No images here.")
    (tmp_path / "broken.zip").write_text("No zip here.")
    for name in ("empty", "notes.txt", "broken.zip", "absent", "absent.zip", "absent.nii.gz"):
        with pytest.raises(InputError, match=name):
            read(tmp_path / name)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_pipes_and_circular_links_do_not_hang(tmp_path):
    store(classic(SCAN), tmp_path / "elsewhere")
    (export := tmp_path / "export").mkdir()
    (export / "series").symlink_to(tmp_path / "elsewhere")
    (export / "circle").symlink_to(export)
    (export / "dangling").symlink_to(tmp_path / "absent")
    os.mkfifo(export / "pipe")
    assert_same_scan(read(export), SCAN)
    with pytest.raises(InputError, match="pipe"):
        read(export / "pipe")


def test_reading_a_zip_writes_nothing_and_changes_nothing(tmp_path):
    archive = tmp_path / "inner" / "exam.zip"
    archive.parent.mkdir()
    with zipfile.ZipFile(archive, "w") as packing:
        for path in store(classic(SCAN), tmp_path / "series").iterdir():
            packing.writestr(f"../{path.name}", path.read_bytes())
    before = sorted(tmp_path.rglob("*")), hashlib.sha256(archive.read_bytes()).digest()
    assert_same_scan(read(archive), SCAN)
    assert (sorted(tmp_path.rglob("*")), hashlib.sha256(archive.read_bytes()).digest()) == before


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("MAX_FILES", 0),
        ("MAX_STACKS", 0),
        ("MAX_VOXELS", 2000),
        ("MAX_FRAMES", 5),
        ("MAX_UNPACKED_BYTES", 99),
        ("MAX_FILE_BYTES", 99),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value):
    archive = shutil.make_archive(tmp_path / "exam", "zip", store(enhanced(classic(SCAN)), tmp_path / "exam"))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit of"):
        read(archive)


def test_a_deflated_file_is_measured_before_it_is_inflated(tmp_path, monkeypatch):
    blank = Scan(np.zeros((400, 300, 1), np.uint16), SCAN.affine)
    store(classic(blank), tmp_path, uid.DeflatedExplicitVRLittleEndian)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(InputError, match="limit of"):
        read(tmp_path)


def test_small_files_that_claim_a_huge_volume_are_refused(tmp_path):
    for path in store(classic(SCAN), tmp_path, uid.RLELossless).iterdir():
        image = dcmread(path)
        image.Rows = image.Columns = 60_000
        image.save_as(path)
    with pytest.raises(InputError, match="over the limit of 600,000,000"):
        read(tmp_path)
