import sys
from itertools import permutations

import nibabel as nib
import numpy as np
import pytest
from studies import analysis_of, assert_same_scan, classic, neck_scan, oblique_scan, store, turned

from polarwall import InputError, Scan, read
from polarwall.reading.inventory import inspect

SCAN = oblique_scan()


def nifti(scan=SCAN, kind=nib.Nifti1Image, unit="mm", mm_per_unit=1):
    image = kind(scan.voxels, np.diag([-1 / mm_per_unit, -1 / mm_per_unit, 1 / mm_per_unit, 1]) @ scan.affine)
    image.header.set_xyzt_units(unit)
    return image


def saved(image, path):
    nib.save(image, path)
    return path


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("name", ["scan.nii", "SCAN.NII.GZ"])
def test_nifti_is_read_in_any_axis_order(tmp_path, order, name):
    found = read(saved(nifti(turned(SCAN, order, np.array(order) != 1)), tmp_path / name))
    assert_same_scan(found, SCAN)
    assert found.voxels.dtype == np.uint16


@pytest.mark.parametrize(("unit", "mm_per_unit"), [("meter", 1000), ("micron", 0.001), ("unknown", 1)])
def test_nifti_units_become_millimetres(tmp_path, unit, mm_per_unit):
    assert_same_scan(read(saved(nifti(unit=unit, mm_per_unit=mm_per_unit), tmp_path / "a.nii")), SCAN)


def test_nifti_may_have_a_trailing_axis_or_only_two(tmp_path):
    assert_same_scan(read(saved(nifti(Scan(SCAN.voxels[..., None], SCAN.affine)), tmp_path / "a.nii")), SCAN)
    flat = read(saved(nifti(Scan(SCAN.voxels[..., 0], SCAN.affine)), tmp_path / "b.nii"))
    assert_same_scan(flat, Scan(SCAN.voxels[..., :1], SCAN.affine))


def test_nifti_2_big_endian_and_qform_alone_are_read(tmp_path):
    image = nib.Nifti2Image(SCAN.voxels, None, nib.Nifti2Header(endianness=">"), dtype=np.uint16)
    image.set_qform(nifti().affine, "scanner")
    found = read(saved(image, tmp_path / "a.nii.gz"))
    assert_same_scan(found, SCAN)
    assert found.voxels.dtype.isnative


def test_nifti_is_rescaled(tmp_path):
    image = nifti()
    image.header.set_slope_inter(0.5, 3)
    assert_same_scan(read(saved(image, tmp_path / "a.nii")), Scan(SCAN.voxels * 0.5 + 3, SCAN.affine))


def test_masked_voxels_are_dark(tmp_path):
    masked = Scan(np.where(SCAN.voxels == 0, np.nan, SCAN.voxels), SCAN.affine)
    assert_same_scan(read(saved(nifti(masked), tmp_path / "a.nii")), SCAN)


def test_nifti_whose_sides_are_in_doubt_is_refused(tmp_path):
    with pytest.raises(InputError, match="no orientation"):
        read(saved(nib.Nifti1Image(SCAN.voxels, None), tmp_path / "a.nii"))
    image = nifti()
    image.set_qform(image.affine @ np.diag([-1, 1, 1, 1]), "scanner", update_affine=False)
    with pytest.raises(InputError, match="disagree on left and right"):
        read(saved(image, tmp_path / "b.nii"))


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        (Scan(np.stack([SCAN.voxels] * 2, axis=-1), SCAN.affine), "several volumes"),
        (Scan(SCAN.voxels.astype(np.complex64), SCAN.affine), "complex"),
        (Scan(SCAN.voxels, SCAN.affine @ (np.eye(4) + 0.2 * np.eye(4, k=2))), "sheared"),
        (Scan(SCAN.voxels, np.diag([0.001, 0.001, 0.001, 1]) @ SCAN.affine), "size or unit"),
    ],
)
def test_nifti_that_is_not_one_plain_volume_is_refused(tmp_path, scan, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(nifti(scan), tmp_path / "a.nii"))


def test_a_header_that_claims_a_huge_volume_is_refused(tmp_path):
    header = nifti().header
    header.set_data_shape((30_000, 30_000, 30_000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path / "a.nii")


def test_a_volume_has_no_series_to_choose(tmp_path):
    path = saved(nifti(), tmp_path / "a.nii")
    assert [entry.chosen for entry in inspect(path).entries] == [True]
    with pytest.raises(InputError, match="--series"):
        read(path, 3)


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_nrrd_and_metaimage_are_read_and_refused_when_cut_short(tmp_path, suffix):
    itk = pytest.importorskip("itk")
    path = tmp_path / "converted" / f"a{suffix}"
    path.parent.mkdir()
    itk.imwrite(itk.imread(str(saved(nifti(turned(SCAN, (2, 0, 1), (1, 0, 0))), tmp_path / "a.nii"))), str(path))
    assert_same_scan(read(path), SCAN)
    data = max(path.parent.iterdir(), key=lambda file: file.stat().st_size)
    data.write_bytes(data.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_compressed_nrrd_and_metaimage_are_checked_against_their_checksums(tmp_path, suffix):
    itk = pytest.importorskip("itk")
    path = tmp_path / "converted" / f"a{suffix}"
    path.parent.mkdir()
    itk.imwrite(itk.imread(str(saved(nifti(), tmp_path / "a.nii"))), str(path), compression=True)
    assert_same_scan(read(path), SCAN)
    data = max(path.parent.iterdir(), key=lambda file: file.stat().st_size)
    whole = data.read_bytes()
    for back in range(20, 2000, 100):
        data.write_bytes(whole[:-back] + bytes([whole[-back] ^ 4]) + whole[1 - back :])
        with pytest.raises(InputError, match="damaged"):
            read(path)


def write_nrrd(path, *geometry):
    lines = ["NRRD0004", "type: uint16", "dimension: 3", "sizes: 22 18 6", "endian: little", "encoding: raw", *geometry]
    path.write_bytes("\n".join([*lines, "", ""]).encode() + SCAN.voxels.tobytes("F"))
    return path


def directions_of(affine):
    *directions, origin = ("({},{},{})".format(*column) for column in affine[:3].T)
    return f"space directions: {' '.join(directions)}", f"space origin: {origin}"


def write_metaimage(path, *geometry):
    lines = ["NDims = 3", "DimSize = 22 18 6", "ElementType = MET_USHORT", *geometry, "ElementDataFile = LOCAL", ""]
    path.write_bytes("\n".join(lines).encode() + SCAN.voxels.tobytes("F"))
    return path


@pytest.mark.parametrize(("space", "signs"), [("right-anterior-superior", [-1, -1, 1]), ("LAS", [1, -1, 1])])
@pytest.mark.parametrize(("unit", "mm_per_unit"), [("mm", 1), ("cm", 10), ("microns", 0.001)])
def test_nrrd_keeps_its_sides_and_its_size_in_any_space_and_unit(tmp_path, space, signs, unit, mm_per_unit):
    pytest.importorskip("itk")
    affine = np.diag([*signs, 1]) @ SCAN.affine / mm_per_unit
    units = f'space units: "{unit}" "{unit}" "{unit}"'
    assert_same_scan(read(write_nrrd(tmp_path / "a.nrrd", f"space: {space}", *directions_of(affine), units)), SCAN)


def test_metaimage_units_become_millimetres_and_an_unknown_unit_is_refused(tmp_path):
    pytest.importorskip("itk")
    geometry = "TransformMatrix = 1 0 0 0 1 0 0 0 1", "ElementSpacing = 0.06 0.07 0.2"
    scan = read(write_metaimage(tmp_path / "a.mha", *geometry, "DistanceUnits = cm"))
    assert scan.grid.spacing_mm == pytest.approx([0.6, 0.7, 2])
    with pytest.raises(InputError, match="units of 'pixel'"):
        read(
            write_nrrd(tmp_path / "a.nrrd", "space: LPS", *directions_of(SCAN.affine), "space units:" + ' "pixel"' * 3)
        )


@pytest.mark.parametrize(
    ("name", "geometry"),
    [
        ("a.nrrd", ["spacings: 0.6 0.7 2"]),
        *(
            ("a.nrrd", [space, *directions_of(SCAN.affine)])
            for space in ("space: scanner-xyz", "space: 3D-right-handed", "space dimension: 3")
        ),
        ("a.mha", []),
        ("a.mha", ["TransformMatrix = 1 0 0 0 1 0 0 0 1", "AnatomicalOrientation = ???"]),
        ("a.mha", ["TransformMatrix = 1 0 0 0 1 0 0 0 1", "AnatomicalOrientation = LPI"]),
    ],
)
def test_nrrd_and_metaimage_without_an_orientation_are_refused(tmp_path, name, geometry):
    pytest.importorskip("itk")
    write = write_nrrd if name == "a.nrrd" else write_metaimage
    with pytest.raises(InputError, match="no orientation"):
        read(write(tmp_path / name, *geometry))


def test_without_itk_the_install_line_is_given(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "itk", None)
    with pytest.raises(InputError, match=r"pip install .*\[itk\]"):
        read(write_nrrd(tmp_path / "a.nrrd"))


@pytest.mark.parametrize(("sform_code", "qform_code", "unit"), [(2, 1, "mm"), (0, 1, "meter"), (4, 0, "unknown")])
def test_the_labels_keep_both_spaces_of_a_nifti_scan(tmp_path, sform_code, qform_code, unit):
    image = nifti(neck_scan(), unit=unit, mm_per_unit=1000 if unit == "meter" else 1)
    original = image.affine.copy()
    registered = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.1), [4, -30, 40]) @ original
    image.set_qform(original, qform_code)
    image.set_sform(registered, sform_code)
    scan = nib.load(saved(image, tmp_path / "a.nii"))
    analysis_of(read(tmp_path / "a.nii")).save(tmp_path / "out")
    labels = nib.load(tmp_path / "out" / "labels.nii.gz")
    for form in ("get_sform", "get_qform"):
        (found, found_code), (stated, stated_code) = (getattr(each, form)(coded=True) for each in (labels, scan))
        assert found_code == stated_code
        assert not stated_code or found == pytest.approx(stated, rel=1e-5, abs=1e-7)
    assert labels.header.get_xyzt_units()[0] == unit


def test_the_source_says_whether_a_program_wrote_the_affine(tmp_path):
    assert read(saved(nifti(), tmp_path / "a.nii")).source.is_converted
    assert not read(store(classic(SCAN), tmp_path / "dicom")).source.is_converted
    assert not SCAN.source.is_converted


def test_a_folder_that_holds_one_volume_is_that_volume(tmp_path):
    saved(nifti(), tmp_path / "t1.nii.gz")
    saved(nifti(oblique_scan(seed=1)), tmp_path / "labels.nii.gz")
    (tmp_path / "t1.json").write_text("{}")
    (tmp_path / "._t1.nii.gz").write_bytes(bytes(99))
    assert_same_scan(read(tmp_path), SCAN)
    assert [entry.description for entry in inspect(tmp_path).entries] == ["t1.nii.gz"]
    saved(nifti(), tmp_path / "t2.nii")
    with pytest.raises(InputError, match=r"2 volumes, among them t1\.nii\.gz and t2\.nii"):
        read(tmp_path)
    store(classic(oblique_scan(seed=2)), tmp_path / "dicom")
    assert_same_scan(read(tmp_path), oblique_scan(seed=2))
