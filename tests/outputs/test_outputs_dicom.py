import gzip
import json
import logging
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from highdicom.sr import srread
from programs import dicom_errors, orthanc, run
from pydicom import config, dcmread
from pydicom.sr.codedict import Collection
from pydicom.sr.coding import Code
from scipy import ndimage
from studies import (
    LUMEN_MM,
    OUTER_MM,
    PATIENT,
    SHARED,
    WEIGHTS,
    analysis_of,
    classic,
    enhanced,
    neck_scan,
    needs_shared,
    store,
    stripped,
    turned,
)

from polarwall import Scan, read
from polarwall.analysis import Review
from polarwall.core.artery import Scores, Side
from polarwall.outputs import codes
from polarwall.outputs.succession import instances_of

THICK, THIN = neck_scan(), neck_scan(slice_mm=0.75)
UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
MANGLED = {"PatientSex": "UNKNOWN", "PatientBirthDate": "ANON", "StudyDate": "2024-05-06", "StudyTime": "10:15:00"}
SOURCES = {  # The datasets, and the grid in whose slices the sections lie.
    "classic": lambda: (classic(THICK), THICK),
    "flipped": lambda: (classic(turned(THICK, (1, 0, 2), (1, 0, 1))), THICK),
    "coronal 3D": lambda: (classic(turned(THIN, (0, 2, 1), (0, 1, 0))), THIN),
    "enhanced": lambda: (enhanced(classic(THICK)[::-1]), THICK),
    "enhanced in two files": lambda: (enhanced(classic(THICK)[:5]) + enhanced(classic(THICK)[5:], shared=True), THICK),
    "stripped": lambda: (stripped(classic(THICK)), THICK),
    "mangled": lambda: (classic(THICK, PatientIdentityRemoved="YES", **MANGLED), THICK),
    "unusable UID": lambda: (classic(THICK, FrameOfReferenceUID=["1.2", "3"]), THICK),
    "Cyrillic": lambda: (classic(THICK, SpecificCharacterSet="ISO_IR 144", PatientName="Тест^Имя"), THICK),
    "coarse": lambda: (classic(neck_scan(4)), neck_scan(4)),
    "one slice": lambda: (classic(THICK)[:1], Scan(THICK.voxels[..., :1], THICK.affine)),
}
SR_NAMES = {  # The field of the summary that each title stands for.
    "length covered": "length_mm",
    "length marked for review": "marked_length_mm",
    "contour uncertainty": "uncertainty",
    "lumen volume": "lumen_volume_mm3",
    "minimum lumen area": "min_lumen_area_mm2",
    "wall volume": "wall_volume_mm3",
    "mean wall thickness": "mean_thickness_mm",
    "maximum wall thickness": "max_thickness_mm",
    "position of maximum wall thickness": "max_thickness_position_mm",
    "wall eccentricity where thickest": "eccentricity",
    "normalized wall index": "nwi",
    "length with plaque": "plaque_length_mm",
    "lumen diameter stenosis": "stenosis_percent",
}
NEAR = " near the bifurcation"


@pytest.fixture(scope="module", params=SOURCES)
def case(request, tmp_path_factory):
    """A folder with a source in `in` and its results in `out`."""
    folder = tmp_path_factory.mktemp("case")
    with config.disable_value_validation():
        images, scan = SOURCES[request.param]()
        store(images, folder / "in")
    analysis_of(read(folder / "in"), scan.grid).save(folder / "out")
    return folder


def outputs(folder):
    return sorted((folder / "dicom").iterdir())


def arteries_of(folder):
    return {f"{a['side']} {a['artery']}": a for a in json.loads((folder / "results.json").read_text())["arteries"]}


def assert_seg_matches_labels(out, scratch):
    run("segimage2itkimage", "--inputDICOM", out / "dicom/seg.dcm", "--outputDirectory", scratch, "-t", "nifti")
    image = nib.load(out / "labels.nii.gz")
    rebuilt = np.zeros(image.shape, np.uint8)
    for number, (segment,) in enumerate(json.loads((scratch / "meta.json").read_text())["segmentAttributes"], 1):
        artery, part = segment["SegmentLabel"].rsplit(" ", 1)
        assert segment["AnatomicRegionModifierSequence"]["CodeMeaning"].lower() == artery.split()[0]
        mask = nib.load(scratch / f"{number}.nii.gz")
        indices = nib.affines.apply_affine(np.linalg.inv(image.affine) @ mask.affine, np.argwhere(mask.get_fdata()))
        assert np.abs(indices - indices.round()).max() < 0.01
        rebuilt[*indices.round().astype(int).T] = arteries_of(out)[artery]["labels"][part]
    assert rebuilt.any()
    assert (rebuilt == np.asarray(image.dataobj)).all()


def test_dciodvfy_finds_no_error(case):
    assert [error for path in outputs(case / "out") for error in dicom_errors(path)] == []


@needs_shared
@pytest.mark.parametrize("name", ["philips-enhanced", "siemens-enhanced", "philips-mprage-slab", "big-endian"])
def test_real_scanners_headers_give_valid_outputs(tmp_path, name):
    analysis_of(read(SHARED / "dicom" / name / "dicom")).save(tmp_path / "out")
    assert [error for path in outputs(tmp_path / "out") for error in dicom_errors(path)] == []
    assert_seg_matches_labels(tmp_path / "out", tmp_path)


def test_dcmqi_reads_the_seg_as_the_voxels_of_the_labels(case, tmp_path):
    assert_seg_matches_labels(case / "out", tmp_path)


def test_a_scan_that_was_turned_after_reading_gets_the_same_seg(tmp_path):
    scan = read(store(classic(THICK), tmp_path / "in"))
    analysis_of(scan.upright(), scan.grid).save(tmp_path / "out")
    assert_seg_matches_labels(tmp_path / "out", tmp_path)
    assert dcmread(tmp_path / "out/dicom/seg.dcm").Rows == 45


def slicers_table(out, scratch):
    """As 3D Slicer makes it from dcmqi's reading: titled after the first group, and filled by position."""
    run("tid1500reader", "--inputDICOM", out / "dicom/sr.dcm", "--outputMetadata", scratch / "sr.json")
    report = json.loads((scratch / "sr.json").read_text())
    assert report["VerificationFlag"] == "UNVERIFIED"
    first = report["Measurements"][0]["measurementItems"]
    titles = [item.get("derivationModifier", item["quantity"])["CodeMeaning"].lower() for item in first]
    assert len(set(titles)) == len(titles)
    table = {}
    for group, segment in zip(report["Measurements"], dcmread(out / "dicom/seg.dcm").SegmentSequence, strict=True):
        assert group["ReferencedSegment"] == segment.SegmentNumber
        assert group["TrackingIdentifier"] == segment.SegmentLabel
        assert group["Laterality"]["CodeMeaning"].lower() == segment.SegmentLabel.split()[0]
        items = group["measurementItems"]
        table[segment.SegmentLabel] = {titles[at]: float(item["value"]) for at, item in enumerate(items)}
    return table


def assert_sr_matches_results(out, scratch):
    table = slicers_table(out, scratch)
    for label, row in table.items():
        name, part = label.rsplit(" ", 1)
        summary = arteries_of(out)[name]["summary"]
        assert row == {title: summary[SR_NAMES[title]] for title in row}
        assert "lumen volume" in row
        if part == "lumen":
            assert not [title for title in row if "wall" in title or "plaque" in title]
        else:
            for title in ("wall volume", "mean wall thickness", "maximum wall thickness", "lumen diameter stenosis"):
                assert row.get(title) == summary[SR_NAMES[title]]
    return table


def test_dcmqi_reads_the_sr_as_the_numbers_of_the_results(case, tmp_path):
    assert_sr_matches_results(case / "out", tmp_path)


def forked(analysis, side):
    """The CCA and ICA on `side`, stretched so that the ICA reaches beyond the bulb, and a carotid on the other."""
    common, internal, other = analysis.arteries

    def placed(artery, first_mm, interval_mm):
        given = {
            "length_mm": 6.0,
            "scores": Scores(lumen_interval_mm=interval_mm, outer_interval_mm=0.4, uncertainty=0.125),
        }
        sections = (replace(s, position_mm=first_mm + 6.0 * i, **given) for i, s in enumerate(artery.sections))
        return replace(artery, side=side, sections=tuple(sections), from_bifurcation=True)

    other = replace(other, side=next(each for each in Side if each != side))
    arteries = sorted((placed(common, -33, 0.3), placed(internal, 3, 0.2), other), key=lambda a: a.side != Side.RIGHT)
    return replace(analysis, arteries=tuple(arteries))


def figures_in(items):
    """By title, each with its interval."""
    figures = {}
    for item in items:
        if item.ValueType == "CONTAINER":
            figures |= figures_in(item.ContentSequence)
        elif item.ValueType == "NUM":
            interval = next((each for each in item.get("ContentSequence", ()) if each.ValueType == "NUM"), None)
            assert interval is None or interval.unit == item.unit
            figures[item.name.meaning.lower()] = (item.value, interval and interval.value)
    return figures


@pytest.mark.parametrize(("side", "other"), [(Side.RIGHT, Side.LEFT), (Side.LEFT, Side.RIGHT)])
def test_the_sr_has_stenosis_the_window_and_intervals_and_says_why_a_stenosis_is_blank(tmp_path, side, other):
    forked(analysis_of(read(store(classic(THICK), tmp_path / "in")), THICK.grid), side).save(out := tmp_path / "out")
    assert dicom_errors(out / "dicom/sr.dcm") == []
    table = assert_sr_matches_results(out, tmp_path)
    assert table[f"{side} CCA wall"]["lumen diameter stenosis"] == pytest.approx(0, abs=0.1)
    report = srread(out / "dicom/sr.dcm")
    groups = {group.tracking_identifier: group for group in report.content.get_volumetric_roi_measurement_groups()}
    for name in (f"{side} CCA", f"{side} ICA"):
        summary, expected = arteries_of(out)[name]["summary"], {}
        assert summary["window"]["length_mm"] == pytest.approx(10)
        for stretch, ending in ((summary, ""), (summary["window"], NEAR)):
            widths = {name.replace("_interval", ""): value for name, value in stretch.items() if "_interval" in name}
            expected |= {title + ending: (stretch[field], widths.get(field)) for title, field in SR_NAMES.items()}
        del expected[f"contour uncertainty{NEAR}"]
        assert figures_in(groups[f"{name} wall"][0].ContentSequence) == expected
    comments = [item.TextValue for item in report.ContentSequence if item.ValueType == "TEXT"]
    assert f"No stenosis is given for the {other} carotid: bifurcation not in view." in comments


def test_each_seg_frame_refers_to_the_source_frame_that_it_lies_on(case):
    sources = {image.SOPInstanceUID: image for image in map(dcmread, (case / "in").iterdir())}
    seg = dcmread(case / "out/dicom/seg.dcm")
    assert (seg.SegmentationType, seg.file_meta.TransferSyntaxUID.is_compressed) == ("BINARY", False)
    assert {item.ReferencedSOPInstanceUID for item in seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence} == {
        *sources
    }
    for frame in seg.PerFrameFunctionalGroupsSequence:
        reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[reference.ReferencedSOPInstanceUID]
        assert (reference.ReferencedSOPClassUID, seg.Rows) == (source.SOPClassUID, source.Rows)
        if isinstance(source.get("FrameOfReferenceUID"), str):
            assert seg.FrameOfReferenceUID == source.FrameOfReferenceUID
        if "NumberOfFrames" in source:
            source = source.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1].PlanePositionSequence[
                0
            ]
        assert list(frame.PlanePositionSequence[0].ImagePositionPatient) == pytest.approx(source.ImagePositionPatient)


def test_orthanc_files_the_outputs_under_the_source_study_and_a_retry_adds_nothing(case, tmp_path):
    with orthanc(tmp_path) as request:
        sent = [request("/instances", path.read_bytes()) for path in (*(case / "in").iterdir(), *outputs(case / "out"))]
        assert {reply["Status"] for reply in sent} == {"Success"}
        assert request("/instances", (case / "out/dicom/seg.dcm").read_bytes())["Status"] == "AlreadyStored"
        (study,) = request("/studies?expand")
        modalities = [request(f"/series/{series}")["MainDicomTags"]["Modality"] for series in study["Series"]]
    assert sorted(modalities) == ["MR", "OT", "SEG", "SR"]


def test_the_patients_name_survives_in_every_output(case):
    name = dcmread(next((case / "in").iterdir())).get("PatientName", "")
    assert {str(dcmread(path).PatientName) for path in outputs(case / "out")} == {str(name)}


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田\u3000太郎"),  # An ideographic space.
        ("ISO_IR 100", "De\xa0Vries^Jan"),  # A no-break space.
        ("ISO_IR 192", "\u0639\u0644\u06cc\u200c\u0632\u0627\u062f\u0647^\ue000"),  # A non-joiner, and a site's glyph.
    ],
)
def test_a_name_keeps_every_kind_of_space_and_letter(tmp_path, charset, name):
    images = classic(neck_scan(8), SpecificCharacterSet=charset, PatientName=name)
    analysis_of(read(store(images, tmp_path / "in"))).save(tmp_path / "out")
    assert {str(dcmread(path).PatientName) for path in outputs(tmp_path / "out")} == {name}


@pytest.mark.filterwarnings("error")
def test_the_patient_appears_only_in_the_dicom_outputs(tmp_path, caplog, capfd):
    caplog.set_level(logging.INFO)
    analysis_of(read(store(classic(THICK, PatientName="SecretName"), tmp_path / "in"))).save(out := tmp_path / "out")
    texts = [(out / name).read_text() for name in ("results.json", "sections.csv")]
    texts += [gzip.decompress((out / "labels.nii.gz").read_bytes()).decode("latin-1"), caplog.text, *capfd.readouterr()]
    assert not any(secret in text for text in texts for secret in ("SecretName", *PATIENT.values()))


def test_the_sr_says_what_it_may_be_used_for(case):
    comments = [
        item.TextValue for item in dcmread(case / "out/dicom/sr.dcm").ContentSequence if item.ValueType == "TEXT"
    ]
    assert {WEIGHTS.trained_on, "A warning."} < set(comments)
    assert any("research use only" in comment for comment in comments)


@pytest.mark.parametrize("keywords", [(), (*UIDS, "FrameOfReferenceUID")], ids=["whole", "no UIDs"])
def test_a_retry_repeats_every_uid_and_another_result_gets_new_ones(tmp_path, keywords):
    for path in store(classic(THICK), tmp_path / "in").iterdir():
        stripped([dcmread(path)], keywords)[0].save_as(path)

    def uids(name, **changes):
        replace(analysis_of(read(tmp_path / "in")), **changes).save(tmp_path / name)
        return [[e.value for e in dcmread(path).iterall() if e.VR == "UI"] for path in outputs(tmp_path / name)]

    assert uids("first") == uids("retry")
    uids("weights", weights=replace(WEIGHTS, sha256="cd" * 32))
    uids("contours", arteries=analysis_of(THICK).arteries[:2])
    segs = [dcmread(tmp_path / name / "dicom/seg.dcm") for name in ("first", "weights", "contours")]
    assert len({seg[keyword].value for seg in segs for keyword in UIDS[:2]}) == 6


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((1, 0, 2), (1, 0, 1)), ((0, 1, 2), (1, 1, 0))])
def test_overlays_lie_on_the_anatomy_with_the_patients_right_on_the_left(tmp_path, order, flips):
    """The right artery's wall is painted bright and the left one's grey."""
    points_mm = THICK.grid.to_mm(np.moveaxis(np.indices(THICK.voxels.shape), 0, -1))
    voxels = np.zeros(THICK.voxels.shape, np.uint16)
    for artery, brightness in zip(analysis_of(THICK).arteries[1:], (1000, 500), strict=True):
        radius_mm = np.linalg.norm(np.cross(points_mm - artery.sections[0].centre_mm, THICK.grid.axes[2]), axis=-1)
        voxels[(radius_mm > LUMEN_MM) & (radius_mm < OUTER_MM)] = brightness
    scan = read(store(classic(turned(Scan(voxels, THICK.affine), order, flips)), tmp_path / "in"))
    analysis_of(scan, THICK.grid).save(tmp_path / "out")
    pictures = [dcmread(path).pixel_array[:110].astype(int) for path in outputs(tmp_path / "out")[:-2]]
    assert [(picture == (255, 220, 0)).all(axis=-1).any() for picture in pictures] == [i == 7 for i in range(12)]
    picture = pictures[3]
    outer, lumen = (ndimage.binary_fill_holes((picture == codes.COLOURS[p]).all(axis=-1)) for p in ("wall", "lumen"))
    walls, count = ndimage.label(ndimage.binary_erosion(outer & ~lumen, iterations=2))
    left_to_right = sorted(range(1, count + 1), key=lambda wall: np.nonzero(walls == wall)[1].mean())
    assert ndimage.mean(picture[..., 0], walls, left_to_right) == pytest.approx([255, 128], abs=12)
    assert picture[ndimage.binary_erosion(lumen, iterations=3)].mean() < 3


def test_standard_codes_are_in_the_dicom_dictionary():
    used = [*codes.ARTERIES.values(), *codes.SIDES.values(), *codes.PARTS.values()]
    used += [code for code in vars(codes).values() if isinstance(code, Code)]
    used += [quantity.concept for quantity in codes.MEASUREMENTS]
    for scheme in ("SCT", "DCM"):
        collection = Collection(scheme)
        known = {(code.value, code.meaning.lower()) for code in map(collection.__getattr__, collection.dir())}
        assert {(code.value, code.meaning.lower()) for code in used if code.scheme_designator == scheme} <= known


def test_a_reviewed_seg_names_the_one_it_replaces_but_not_as_a_source(tmp_path):
    analysis = analysis_of(read(store(classic(THICK), tmp_path / "in")))
    analysis.save(tmp_path / "first")
    earlier = instances_of(analysis.scan.source, (tmp_path / "first" / "results.json").read_text())
    review = Review("A^Reader", "2024-05-06T10:00:00+00:00", (), earlier, analysis.arteries)
    replace(analysis, review=review).save(tmp_path / "second")
    old, new = (dcmread(tmp_path / name / "dicom/seg.dcm") for name in ("first", "second"))
    assert new.RelatedSeriesSequence[0].SeriesInstanceUID == old.SeriesInstanceUID
    referenced = {each.value for each in new.iterall() if each.keyword == "ReferencedSOPInstanceUID"}
    assert referenced == {image.SOPInstanceUID for image in analysis.scan.source.images}
