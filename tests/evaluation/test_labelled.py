"""Labelled data, in each format and layout, against ellipses whose place and area are known."""

import json
import re
import shutil

import nibabel as nib
import numpy as np
import pytest
from labelling import (
    GRID,
    LABELLED,
    LUMEN_MM,
    MAPPING,
    MIDDLES,
    OUTER_MM,
    VALUES,
    cascade_case,
    ellipses,
    label_map,
    mask,
    middle,
    qvs,
    write_nifti,
    write_qvs,
    write_scan,
    write_seg,
    write_seg_nrrd,
)
from pydicom import dcmread
from studies import classic, store

from polarwall import InputError, Scan, read
from polarwall.evaluation.labels.patients import Learned, held_out_patients
from polarwall.evaluation.labels.summary import describe
from polarwall.evaluation.labels.survey import survey
from polarwall.measurement.measures import measure
from polarwall.outputs.labels import rasterise
from polarwall.outputs.nifti import nii_gz
from polarwall.simulation.study import simulate

TRUE_CENTRES_MM = np.array([GRID.to_mm([index, *middle(side, index)]) for side in MIDDLES for index in LABELLED])


def assert_the_ellipses(data, sides=("right", "left")):
    found = survey(data)
    (case,), unusable = found.cases, found.unusable
    assert (unusable, case.notes) == ({}, ())
    runs = sorted(case.runs, key=lambda run: run.sections[0].centre_mm[0])
    assert tuple(run.side for run in runs) == sides
    sections = [section for run in runs for section in run.sections]
    assert np.array([each.centre_mm for each in sections]) == pytest.approx(TRUE_CENTRES_MM, abs=0.06)
    for each in map(measure, sections):
        assert each.lumen_area_mm2 == pytest.approx(np.pi * LUMEN_MM.prod(), rel=0.025)
        assert each.wall_area_mm2 == pytest.approx(np.pi * (OUTER_MM.prod() - LUMEN_MM.prod()), rel=0.035)
        assert each.max_thickness_mm == pytest.approx(1.5, abs=0.2)


def refusal(data):
    with pytest.raises(InputError) as caught:
        survey(data)
    return str(caught.value)


def rewrite(case, change):
    for path in case.rglob("*.QVS"):
        path.write_bytes(change(path.read_text()))


@pytest.mark.parametrize(
    "change",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(' xmlns=""', "").encode(),
        lambda text: re.sub(r'([xy])="(\d+)\.', r'\1="  \2,', text).encode(),
        lambda text: text.replace("Outer Wall", " outer wall\n").replace("S1I", "S101I").encode(),
    ],
)
def test_cascade_contours_land_on_their_pixels_however_they_were_saved(tmp_path, change):
    rewrite(cascade_case(tmp_path / "case"), change)
    assert_the_ellipses(tmp_path)


def test_cascade_image_numbers_are_the_files_own_and_not_their_order(tmp_path):
    case = write_scan(tmp_path / "case")
    for path in sorted((case / "dicom").iterdir()):
        path.rename(case / f"E9S1I{20 - dcmread(path).InstanceNumber}.dcm")
    for side in MIDDLES:
        write_qvs(case, f"ICA{side[0]}", qvs({20 - number: each for number, each in ellipses(side).items()}))
    assert_the_ellipses(case)


def test_a_cascade_project_gives_the_side_of_a_file_in_no_named_folder(tmp_path):
    case = write_scan(tmp_path / "12")
    for number, side in enumerate(MIDDLES):
        (case / f"series{number}.QVS").write_text(qvs(ellipses(side)))
        assert "Nothing says which artery" in refusal(tmp_path)
        listing = f"<QVAS_Loaded_Series_List><QVASSeriesFileName>series{number}.QVS</QVASSeriesFileName>"
        (case / f"12{side[0].upper()}.QVJ").write_text(
            f"<QVAS_Project>{listing}</QVAS_Loaded_Series_List></QVAS_Project>"
        )
    assert_the_ellipses(tmp_path)


def test_cascade_images_without_numbers_are_matched_by_their_position(tmp_path):
    case = write_scan(tmp_path / "case")
    for side in MIDDLES:
        contours = {number: {} for number in range(1, 8)} | ellipses(side)
        head, tail = qvs({}).splitlines()[1:]
        images = reversed(qvs(contours).splitlines()[2:-1])
        write_qvs(case, f"ICA{side[0]}", re.sub(r'"EI9S1I\d"', '"slice"', "\n".join([head, *images, tail])))
    assert_the_ellipses(tmp_path)
    (case / "dicom" / "IM0007.dcm").unlink()
    assert "list 7 images with no numbers, and series 1 has 6" in refusal(tmp_path)


def test_the_cascade_canvas_spans_the_longer_side_of_a_portrait_image(tmp_path):
    scan = read(write_scan(tmp_path / "source"))
    store(classic(Scan(scan.voxels.transpose(1, 0, 2), scan.affine[:, [1, 0, 2, 3]]), 1), tmp_path / "case")
    for side in MIDDLES:
        turned = {n: {kind: points[:, ::-1] for kind, points in each.items()} for n, each in ellipses(side).items()}
        write_qvs(tmp_path / "case", f"ICA{side[0]}", qvs(turned, width=90, height=220))
    assert_the_ellipses(tmp_path / "case")


def test_half_drawn_and_crossed_contours_are_left_out_and_counted(tmp_path):
    contours = ellipses("left", range(5))
    del contours[1]["Lumen"]
    contours[2] = {"Lumen": contours[2]["Outer Wall"], "Outer Wall": contours[2]["Lumen"]}
    contours[3] = {kind: np.add(points, [0, 300]) for kind, points in contours[3].items()}
    write_qvs(write_scan(tmp_path / "case"), "ECAL", qvs(contours))
    text = describe(survey(tmp_path))
    assert "left ECA 2\n" in text
    for reason in ("not one lumen and one outer wall", "the lumen is not within the outer wall", "outside the scan"):
        assert f"case: 1 section left out: {reason}." in text


@pytest.mark.parametrize(
    ("values", "mapping", "sides"),
    [
        (VALUES, MAPPING, ("right", "left")),
        ({key: 1 + (key[1] == "wall") for key in VALUES}, "values: {1: Lumen, 2: vessel wall}", (None, None)),
        ({("right", "wall"): 3, ("left", "wall"): 4}, "Values:\r\n 3: R wall\r\n 4: left_wall", ("right", "left")),
    ],
)
def test_a_label_map_follows_its_stated_values(tmp_path, values, mapping, sides):
    write_nifti(write_scan(tmp_path / "case") / "mask.nii.gz", label_map(values))
    assert "Nothing says what the values" in refusal(tmp_path)
    (tmp_path / "labels.yaml").write_text(mapping, "utf-8-sig")
    assert_the_ellipses(tmp_path, sides)


def test_label_maps_among_several_scans_pair_with_them_by_name(tmp_path):
    voxels, data = read(write_scan(tmp_path / "source")).voxels.T, tmp_path / "data"
    data.mkdir()
    for name, content in (("1.nii", np.roll(voxels, 12, 2)), ("10.nii", voxels), ("10_Segmentation.nii", label_map())):
        write_nifti(data / name, content)
    (data / "Labels.YAML").write_text(MAPPING)
    assert_the_ellipses(data)


def test_label_maps_pair_with_images_of_the_same_name(tmp_path):
    voxels = read(write_scan(tmp_path / "source")).voxels.T
    for folder, name, content in (("imagesTr", "neck_0000", voxels), ("labelsTr", "neck", label_map().astype(float))):
        (tmp_path / "data" / folder).mkdir(parents=True)
        write_nifti(tmp_path / "data" / folder / f"{name}.nii.gz", content)
    (tmp_path / "data" / "labels.yaml").write_text(MAPPING)
    assert_the_ellipses(tmp_path / "data")


@pytest.fixture(scope="module")
def voxels(tmp_path_factory):
    return read(write_scan(tmp_path_factory.mktemp("source") / "case")).voxels.T


@pytest.mark.parametrize(
    ("scan", "labels"),
    [
        ("a.nii.gz", "labels/final/a.nii.gz"),
        ("a.nii.gz", "labels/a.nii"),
        ("a.nii.gz", "labels/final/a.seg.nrrd"),
        ("a.nii.gz", "a.nii.gz.seg.nrrd"),
        ("a.nii.gz", "a.nii-label.nii.gz"),
        ("imagesTs/a_0000.nii.gz", "labelsTs/a.seg.nrrd"),
    ],
)
def test_labels_pair_with_their_scan_as_other_programs_name_them(tmp_path, voxels, scan, labels):
    shifted = np.roll(voxels, 12, axis=2)
    files = {scan: voxels, scan.replace("a.", "b.").replace("a_", "b_"): shifted, labels: label_map()}
    files |= {"labels/original/a.nii.gz": np.roll(label_map(), 12, axis=2)} if "final" in labels else {}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".nrrd"):
            write_seg_nrrd(tmp_path / name, [("Segment", 0, value, content == value) for value in VALUES.values()])
        else:
            write_nifti(tmp_path / name, content)
    (tmp_path / "labels.yaml").write_text(MAPPING)
    assert_the_ellipses(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_dataset_json_names_the_values(tmp_path, voxels, version):
    for name, content in (("imagesTr/a_0000.nii", voxels), ("labelsTr/a.nii", label_map())):
        (tmp_path / name).parent.mkdir()
        write_nifti(tmp_path / name, content)
    names = {0: "background"} | {value: f"{side}_{part}" for (side, part), value in VALUES.items()}
    labels = names if version == 1 else {name: value for value, name in names.items()}
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    assert_the_ellipses(tmp_path)


@pytest.mark.parametrize(
    ("named", "layers", "values", "mapping"),
    [
        (True, (0, 1, 0, 1), (1, 1, 2, 2), None),
        (True, (0, 0, 0, 0), (4, 3, 2, 1), "values: {1: lumen, 2: wall, 3: lumen, 4: wall}"),
        (False, (0, 1, 0, 1), (1, 2, 7, 5), MAPPING),
        (False, (0, 1, 0, 1), (1, 1, 2, 2), "values: {1: right lumen, 2: right wall, 3: left lumen, 4: left wall}"),
    ],
    ids=["named layers", "names before the mapping", "by value", "by order"],
)
def test_slicers_segments_are_read_by_their_names_and_layers(tmp_path, voxels, named, layers, values, mapping):
    names = [f"{side}ICA_{part.title()}" if named else "Segment" for side, part in VALUES]
    masks = [mask(side, "outer" if layer else part) for (side, part), layer in zip(VALUES, layers, strict=True)]
    write_seg_nrrd(tmp_path / "Segmentation.seg.nrrd", [*zip(names, layers, values, masks, strict=True)])
    write_nifti(tmp_path / "t1.nii", voxels)
    if mapping:
        (tmp_path / "labels.yaml").write_text(mapping)
    assert_the_ellipses(tmp_path)


def test_labels_under_a_scale_factor_are_whole_and_interpolated_ones_are_refused(tmp_path, voxels):
    write_nifti(tmp_path / "t1.nii", voxels)
    (tmp_path / "labels.yaml").write_text(MAPPING)
    scan = nib.load(tmp_path / "t1.nii")
    nib.save(nib.Nifti1Image(label_map().astype(float), scan.affine, scan.header), tmp_path / "labels.nii")
    assert 1 not in nib.load(tmp_path / "labels.nii").get_fdata()
    assert_the_ellipses(tmp_path)
    write_nifti(tmp_path / "labels.nii", (label_map() + np.roll(label_map(), 1, axis=2)) / 2)
    assert "no whole number" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ("values: {1: lumen, 2: wall}", "holds the value 5"),
        ("values: {1: lumen, 1: wall}", "each name once"),
        ("values:\n  1: lumen\n  2: lfet wall", "Line 3"),
        ("1: lumen\n2: wall", "Under `values:`"),
        ("values:\n\t1: lumen", "indent with spaces"),
        (MAPPING.replace("left", "L").replace("right", "left").replace("L ", "right "), "on the patient's right"),
        (MAPPING.replace("right", "left"), "on both sides of the neck"),
    ],
)
def test_a_mapping_that_is_wrong_is_refused_with_its_cause(tmp_path, mapping, cause):
    write_nifti(write_scan(tmp_path / "case") / "labels.nii", label_map())
    (tmp_path / "labels.yaml").write_text(mapping)
    assert cause in refusal(tmp_path)


@pytest.mark.parametrize(("kind", "wall"), [("BINARY", "outer"), ("FRACTIONAL", "wall"), ("LABELMAP", "wall")])
def test_a_segmentation_from_another_program_is_read_by_its_segments_names(tmp_path, kind, wall):
    masks = {f"{side} {part}": mask(side, part) for side in MIDDLES for part in ("lumen", wall)}
    write_seg(write_scan(tmp_path / "case"), masks, kind)
    (tmp_path / "labels.yaml").write_text("values: polarwall")  # For other cases' label maps.
    assert_the_ellipses(tmp_path)


def test_unnamed_segments_need_a_stated_mapping(tmp_path):
    write_seg(write_scan(tmp_path / "case"), {f"Segment_{value}": mask(*key) for key, value in VALUES.items()})
    assert "is named as a wall" in refusal(tmp_path)
    (tmp_path / "labels.yaml").write_text("values: {1: right lumen, 2: right wall, 3: left lumen, 4: left wall}")
    assert_the_ellipses(tmp_path)


def test_each_case_that_cannot_be_used_is_named_with_its_reason(tmp_path):
    cascade_case(tmp_path / "good")
    write_scan(tmp_path / "bare")
    shutil.rmtree(cascade_case(tmp_path / "no scan") / "dicom")
    rewrite(cascade_case(tmp_path / "cut"), lambda text: text[:500].encode())
    rewrite(cascade_case(tmp_path / "longer"), lambda text: text.replace("S1I6", "S1I60").encode())
    write_nifti(write_scan(tmp_path / "shifted") / "labels.nii", np.roll(label_map(), 12, axis=2))
    (tmp_path / "labels.yaml").write_text(MAPPING)
    found = survey(tmp_path)
    causes = {
        "bare": "no labels",
        "no scan": "no scan",
        "cut": "damaged",
        "longer": "Image 60",
        "shifted": "dark lumens",
    }
    assert ([case.name for case in found.cases], set(found.unusable)) == (["good"], set(causes))
    assert all(re.search(f"{name} cannot be used.*{cause}", describe(found)) for name, cause in causes.items())


def test_a_patients_scans_stay_on_one_side_of_the_split(tmp_path):
    for name in ("a1", "a2", "b1", "b2", "c1"):
        cascade_case(tmp_path / name[0] / name, patient=f"ID-{name[0]}")
    (tmp_path / "copy").mkdir()
    write_nifti(tmp_path / "copy" / "neck.nii", read(tmp_path / "c" / "c1").voxels.T)
    write_nifti(tmp_path / "copy" / "labels.nii", label_map())
    (tmp_path / "labels.yaml").write_text(MAPPING)
    cases = survey(tmp_path).cases
    assert [case.patient for case in cases] == [1, 1, 2, 2, 3, 3]
    assert len(held_out_patients(cases, Learned())) == 1
    assert held_out_patients(cases, Learned().adding([cases[0], cases[4]])) == {2}
    assert held_out_patients(cases[:2], Learned()) == set()

    (tmp_path / "a" / "a2" / "labels.yaml").write_text("patient: 007")
    assert survey(tmp_path).patient_count == 4


def test_labels_that_were_saved_with_their_slices_reversed_are_refused(tmp_path):
    study = simulate("2d", 100, 1)
    labels = rasterise(study.truth, study.scan)
    (tmp_path / "labels.yaml").write_text("values: polarwall")
    for name, painted in (("right", labels), ("reversed", labels[::-1])):
        (tmp_path / name).mkdir()
        (tmp_path / name / "neck.nii.gz").write_bytes(nii_gz(study.scan.voxels, study.scan.affine))
        (tmp_path / name / "labels.nii.gz").write_bytes(nii_gz(painted, study.scan.affine))
    found = survey(tmp_path)
    assert [case.name for case in found.cases] == ["right"]
    assert "slices reversed" in found.unusable["reversed"]
