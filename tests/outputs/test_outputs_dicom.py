import gzip
import json
import logging
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from highdicom.seg import Segmentation, segread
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
from polarwall.outputs import codes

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
SR_COLUMNS = {  # The concept of each figure, for a whole artery and within the window, and its derivation.
    "lumen_volume_mm3": ("122372", "W_LUMEN_VOLUME", None),
    "min_lumen_area_mm2": ("397415007", "W_LUMEN_AREA", "Minimum"),
    "stenosis_percent": ("408715008", "W_STENOSIS", None),
    "wall_volume_mm3": ("122446", "W_WALL_VOLUME", None),
    "mean_thickness_mm": ("122445", "W_THICKNESS", "Mean"),
    "max_thickness_mm": ("122445", "W_THICKNESS", "Maximum"),
    "max_thickness_position_mm": ("THICKEST_AT", "W_THICKEST_AT", None),
    "eccentricity": ("ECCENTRICITY", "W_ECCENTRICITY", None),
    "nwi": ("NWI", "W_NWI", None),
    "plaque_length_mm": ("PLAQUE_LENGTH", "W_PLAQUE_LENGTH", None),
    "uncertainty": ("UNCERTAINTY", None, None),
    "length_mm": ("LENGTH", "W_LENGTH", None),
    "marked_length_mm": ("MARKED_LENGTH", "W_MARKED_LENGTH", None),
}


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


def assert_sr_matches_results(out, scratch):
    run("tid1500reader", "--inputDICOM", out / "dicom/sr.dcm", "--outputMetadata", scratch / "sr.json")
    report = json.loads((scratch / "sr.json").read_text())
    assert report["VerificationFlag"] == "UNVERIFIED"
    columns = set()
    for group, segment in zip(report["Measurements"], dcmread(out / "dicom/seg.dcm").SegmentSequence, strict=True):
        assert group["ReferencedSegment"] == segment.SegmentNumber
        assert group["TrackingIdentifier"] == segment.SegmentLabel
        artery = arteries_of(out)[segment.SegmentLabel.rsplit(" ", 1)[0]]
        assert group["Laterality"]["CodeMeaning"].lower() == artery["side"]
        found = {
            (m["quantity"]["CodeValue"], m.get("derivationModifier", {}).get("CodeMeaning")): m["value"]
            for m in group["measurementItems"]
        }
        columns.add(tuple(found))
        assert {column: float(value) for column, value in found.items()} == {
            (concept, derivation): artery["summary"][name]
            for name, (concept, _, derivation) in SR_COLUMNS.items()
            if name != "stenosis_percent" and artery["summary"][name] is not None
        }
    assert len(columns) == 1  # 3D Slicer fills its table by position.


def test_dcmqi_reads_the_sr_as_the_numbers_of_the_results(case, tmp_path):
    assert_sr_matches_results(case / "out", tmp_path)


def test_the_sr_has_stenosis_the_window_and_intervals_and_says_why_a_stenosis_is_blank(tmp_path):
    scan = read(store(classic(THICK), tmp_path / "in"))
    analysis = analysis_of(scan, THICK.grid)
    common, internal, other = analysis.arteries

    def placed(artery, first_mm, interval_mm):
        """Stretched, so that the short internal carotid reaches beyond the bulb."""
        given = {"length_mm": 6.0, "lumen_interval_mm": interval_mm, "outer_interval_mm": 0.4}
        sections = (replace(s, position_mm=first_mm + 6.0 * i, **given) for i, s in enumerate(artery.sections))
        return replace(artery, sections=tuple(sections), from_bifurcation=True)

    replace(analysis, arteries=(placed(common, -33, 0.3), placed(internal, 3, 0.2), other)).save(tmp_path / "out")
    assert dicom_errors(tmp_path / "out/dicom/sr.dcm") == []
    assert_sr_matches_results(tmp_path / "out", tmp_path)
    report = srread(tmp_path / "out/dicom/sr.dcm")
    groups, derived = (item.ContentSequence for item in report.ContentSequence if item.ValueType == "CONTAINER")
    common, internal = (arteries_of(tmp_path / "out")[f"right {name}"]["summary"] for name in ("CCA", "ICA"))
    assert (common["stenosis_percent"], common["window"]["length_mm"]) == pytest.approx((0, 10), abs=0.1)

    def expected(summary, index, names=SR_COLUMNS):
        """Each figure's interval is named after it."""
        widths = {name.replace("_interval", ""): value for name, value in summary.items() if "_interval" in name}
        known = {name: SR_COLUMNS[name] for name in names if SR_COLUMNS[name][index]}
        return {(row[index], row[2]): (summary[name], widths.get(name)) for name, row in known.items()}

    def found(items, site=None):
        numbers = {}
        for item in (item for item in items if item.ValueType == "NUM"):
            about = {child.name.value: child for child in item.get("ContentSequence", ())}
            derivation, interval, place = (about.get(code) for code in ("121401", "371884006", "363698007"))
            assert interval is None or interval.unit == item.unit
            if site is None or (place.value.value, place.ContentSequence[0].value.meaning) == (site, "Right"):
                key = (item.name.value, derivation and derivation.value.meaning)
                numbers[key] = (item.value, interval and interval.value)
        return numbers

    assert found(groups[0].ContentSequence) == expected(common, 0, SR_COLUMNS.keys() - {"stenosis_percent"})
    for site, summary in (("32062004", common), ("86117002", internal)):
        assert found(derived, site) == expected(summary, 0, ["stenosis_percent"]) | expected(summary["window"], 1)
    comments = [item.TextValue for item in report.ContentSequence if item.ValueType == "TEXT"]
    assert comments[-1] == "No stenosis is given for the left carotid: bifurcation not in view."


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
    used += [quantity.concept for quantity in codes.MEASUREMENTS.values()]
    for scheme in ("SCT", "DCM"):
        collection = Collection(scheme)
        known = {(code.value, code.meaning.lower()) for code in map(collection.__getattr__, collection.dir())}
        assert {(code.value, code.meaning.lower()) for code in used if code.scheme_designator == scheme} <= known


def test_the_frames_are_those_that_highdicom_makes_even_if_they_do_not_fill_whole_bytes(tmp_path):
    columns, rows = (count - 1 + count % 2 for count in THICK.voxels.shape[:2])
    scan = Scan(THICK.voxels[:columns, :rows], THICK.affine)
    assert scan.voxels[..., 0].size % 8
    scan = read(store(classic(scan), tmp_path / "in"))
    analysis_of(scan, scan.grid).save(tmp_path / "out")
    labels = np.asarray(nib.load(tmp_path / "out" / "labels.nii.gz").dataobj).T
    numbers = np.searchsorted(np.unique(labels), labels).astype(np.uint8)
    found = segread(tmp_path / "out" / "dicom" / "seg.dcm")
    filing = (found.SeriesInstanceUID, 1, found.SOPInstanceUID, 1, "x", "x", "1", "1")
    expected = Segmentation(scan.source.images, numbers, "BINARY", found.SegmentSequence, *filing)
    assert found.PixelData[:-1] == expected.PixelData[:-1]  # The last byte pads it.
    assert found.NumberOfFrames == expected.NumberOfFrames
    assert found.PerFrameFunctionalGroupsSequence == expected.PerFrameFunctionalGroupsSequence
