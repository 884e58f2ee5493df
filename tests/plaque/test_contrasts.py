"""An exam's other series: which are used, how they are laid on the outlined one, and what is measured in them."""

import csv
import json
import shutil
from dataclasses import replace

import exams
import highdicom as hd
import nibabel as nib
import numpy as np
import pytest
from exams import BLEEDS, OTHER
from labelling import qvs, write_qvs
from programs import dicom_errors, run
from scipy import ndimage
from studies import classic, oblique_scan, store, tube

from polarwall import InputError, compare, read
from polarwall.core.artery import End, Name, Side
from polarwall.core.components import Cap, Component, Statement
from polarwall.core.contrasts import COMPONENTS_FILE, Contrast
from polarwall.core.scan import Scan
from polarwall.evaluation.components import score_components
from polarwall.evaluation.labels.survey import survey
from polarwall.networks.bundles import shipped_bundle
from polarwall.networks.engine import load_networks
from polarwall.outputs.nifti import nii_gz
from polarwall.outputs.tables import artery_rows, section_rows
from polarwall.pipeline import with_contrasts
from polarwall.plaque.edges import Edges
from polarwall.plaque.flow import Occlusion, beyond_the_bulb
from polarwall.plaque.haemorrhage import haemorrhage_in
from polarwall.plaque.patch import Patch
from polarwall.plaque.rads import plaque_rads
from polarwall.plaque.regions import region_of
from polarwall.plaque.registration import moved
from polarwall.plaque.summary import Amount, PlaqueSummary, remodelling_index
from polarwall.plaque.ulcers import ulcers_in
from polarwall.plaque.views import View
from polarwall.reading.inventory import inspect
from polarwall.simulation.canvas import voxel_centres_mm
from polarwall.web.report.numbers import numbers_html

GRADIENT = {"ScanningSequence": "GR", "MRAcquisitionType": "3D", "EchoTime": 4}
HEADERS = {
    1: {},
    2: {"RepetitionTime": 4000, "EchoTime": 50},
    3: {"RepetitionTime": 4000, "EchoTime": 50},
    4: {"RepetitionTime": 4000},
    5: GRADIENT | {"RepetitionTime": 20, "FlipAngle": 20},
    6: GRADIENT | {"RepetitionTime": 9, "FlipAngle": 15, "InversionTime": 300},
    7: GRADIENT | {"RepetitionTime": 10, "InversionTime": 500, "ImageType": ["ORIGINAL", "PRIMARY", "R"]},
    8: {"ContrastBolusAgent": "Gd"},
    9: GRADIENT | {"RepetitionTime": 9, "InversionTime": 300, "ContrastBolusAgent": "Gd"},
    10: {"RepetitionTime": 4000, "ImageType": ["DERIVED", "SECONDARY", "MPR"]},
}


@pytest.fixture
def small(tmp_path):
    for number, tags in HEADERS.items():
        store(classic(oblique_scan(seed=number), number, **tags), tmp_path / "in" / f"series{number}")
    return tmp_path / "in"


def used(scan):
    return {each.facts.label: each.facts.contrast for each in scan.others if each.scan}


def volume(analysis, side, name="haemorrhage_volume_mm3"):
    return sum(row[name] or 0 for row in artery_rows(analysis) if row["side"] == side)


def bleeding_contrast():
    return next(each for each in exams.analysis().alignment.others if each in ("mprage", "snap"))


def test_each_contrast_is_recognised_and_the_rest_left_out_with_a_reason(small):
    scan = read(small)
    assert used(scan) == {"3": "t2", "4": "pd", "5": "tof", "6": "mprage", "7": "snap", "8": "post"}
    reasons = {each.facts.label: each.facts.left_out for each in scan.others if not each.scan}
    assert "series 3" in reasons["2"]
    assert "contrast is none" in reasons["9"]  # An enhancing wall would pass for haemorrhage.
    assert "derived" in reasons["10"]
    assert {each.label: each.used_as for each in inspect(small).entries if each.used_as} == used(scan)


def test_a_user_chooses_the_series_and_names_files(small, tmp_path):
    other = oblique_scan(seed=20)
    (tmp_path / "b.nii.gz").write_bytes(nii_gz(other.voxels, other.affine))
    assert not read(small, contrasts="none").others
    for spelling in ("mprage", "MP-RAGE"):
        named = read(small, contrasts=f"2, {spelling}=9,PD={tmp_path / 'b.nii.gz'}")
        assert used(named) == {"2": "t2", "9": "mprage", "": "pd"}
    refused = {"2,3": "two series as t2", "1": "is outlined", "77": "no series 77", "x=2": "does not understand"}
    for wanted, words in (refused | {"9": "State it", str(tmp_path / "b.nii.gz"): "Name it"}).items():
        with pytest.raises(InputError, match=words):
            read(small, contrasts=wanted)


@pytest.mark.parametrize("kept_bytes", [0, 200, -100])
def test_a_broken_file_costs_only_its_own_series(small, kept_bytes):
    path = small / "series6" / "IM0002.dcm"
    path.write_bytes(path.read_bytes()[:kept_bytes])
    scan = read(small)
    assert set(used(scan)) == {"3", "4", "5", "7", "8"}
    assert [each.facts.label for each in scan.others if each.facts.is_broken]


def test_each_side_of_each_series_is_registered():
    analysis = exams.analysis()
    assert len(analysis.alignment.registrations) == 10
    for each in analysis.alignment.registrations:
        wall_mm = np.concatenate([s.outer_mm for a in analysis.arteries if a.side == each.side for s in a.sections])
        errors_mm = moved(each.matrix, wall_mm) - moved(exams.exam().movements[each.side, each.contrast], wall_mm)
        assert np.linalg.norm(errors_mm, axis=1).mean() < 0.4, each


def test_edges_show_how_far_a_registration_is_out_whichever_side_is_bright():
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 50, 50)), (1.5, 3, 3))
    everywhere = np.ones(image.shape, bool)
    shift, agreement = Edges(image, -ndimage.shift(image, (1, -2.5, 0), mode="nearest"), everywhere).best_shift(
        everywhere
    )
    assert shift == pytest.approx([1, -2.5, 0], abs=0.2)
    assert agreement > 0.7
    assert Edges(image, image[:, ::-1], everywhere).best_shift(everywhere)[1] < 0.35


def test_a_lumen_that_takes_in_dark_plaque_does_not_hide_the_stenosis():
    def widened(section):
        rays = section.outer_mm - section.centre_mm
        return replace(section, lumen_mm=section.centre_mm + 0.8 * rays)

    true = exams.analysis()
    (internal,) = (each for each in true.arteries if (each.side, each.name) == (BLEEDS, Name.ICA))
    wide = replace(internal, sections=tuple(map(widened, internal.sections)))
    wrong = replace(true, arteries=tuple(wide if each is internal else each for each in true.arteries))
    expected, found = true.summary(internal), wrong.summary(wide)
    assert expected.stenosis_percent > 25
    assert found.stenosis_percent == pytest.approx(expected.stenosis_percent, abs=7)
    assert (found.stenosis_lumen, found.min_lumen_area_mm2) == ("time of flight", None)
    assert any("It may hold calcium" in warning for warning in wrong.plaque.warnings)
    assert "The lumen is from the time of flight." in numbers_html(wrong)


def test_a_series_that_the_scanner_evened_out_gives_the_same_ratios():
    exam, scan = exams.exam(), exams.only("t2", "pd")
    t2, pd = scan.others
    grid = t2.scan.upright().grid
    own = grid.part(grid.to_index(grid.affine[:3, 3] - exam.study.shift_mm), grid.shape)
    even = Scan(t2.scan.upright().voxels / exam.coil.gain(own, voxel_centres_mm(own)), grid.affine)
    arteries = tuple(each for each in exams.analysis().arteries if each.side == BLEEDS)
    evened = replace(exams.analysis(), scan=replace(scan, others=(replace(t2, scan=even), pd)), arteries=arteries)
    rows = zip(
        section_rows(with_contrasts(evened)), section_rows(replace(exams.analysis(), arteries=arteries)), strict=True
    )
    errors = [own["t2_mean_ratio"] / usual["t2_mean_ratio"] - 1 for own, usual in rows if "t2_mean_ratio" in usual]
    assert np.quantile(np.abs(errors), 0.9) < 0.1


def test_ratios_are_free_of_the_coil():
    """The truth is the image over the simulator's own coil and muscle."""
    exam, analysis, errors = exams.exam(), exams.analysis(), []
    grid = exam.study.scan.grid
    own = grid.part(grid.to_index(grid.affine[:3, 3] - exam.study.shift_mm), grid.shape)
    even = Scan(exam.study.scan.voxels / exam.coil.gain(own, voxel_centres_mm(own)) / exam.muscle["t1"], grid.affine)
    sections = [section for artery in analysis.arteries for section in artery.sections]
    for section, row in zip(sections, section_rows(analysis), strict=True):
        patch = Patch.of(section)
        errors.append(row["t1_mean_ratio"] / View(even, np.eye(4)).at(patch.points_mm)[patch.wall].mean() - 1)
    assert np.quantile(np.abs(errors), 0.9) < 0.1


def test_haemorrhage_is_found_on_its_side_and_follows_the_setting():
    analysis = exams.analysis()
    assert volume(analysis, BLEEDS) == pytest.approx(exams.true_volume_mm3(BLEEDS, Component.HAEMORRHAGE), rel=0.2)
    assert volume(analysis, OTHER) == 0
    assert analysis.plaque.rads[BLEEDS].category == "4a"
    strict = replace(analysis, arteries=analysis.arteries[:2], settings=replace(analysis.settings, haemorrhage_ratio=9))
    assert volume(strict, BLEEDS) == 0


def test_a_series_that_cannot_be_registered_gives_blanks_and_a_reason():
    scan = exams.only(bleeding_contrast())
    (series,) = scan.others
    mirrored = replace(series, scan=replace(series.scan, voxels=series.scan.voxels[::-1, ::-1, ::-1]))
    analysis = exams.analysed(replace(scan, others=(mirrored,)))
    for row in section_rows(analysis):
        assert "haemorrhage_area_mm2" not in row
        assert "registration failed" in row["contrast_blank_reason"]
        assert row["t1_mean_ratio"] > 0
    assert sum("registration failed" in warning for warning in analysis.warnings) == 2
    assert "haemorrhage not assessed" in analysis.plaque.rads[BLEEDS].evidence


def test_other_series_change_no_number_of_the_wall_and_one_series_gives_blanks():
    alone = exams.analysed(exams.only())
    assert (alone.alignment, alone.warnings) == (None, ())
    for own, whole in zip(section_rows(alone), section_rows(exams.analysis()), strict=True):
        assert own.items() <= whole.items()
        assert "haemorrhage_area_mm2" not in own
    assert {row["haemorrhage_volume_mm3"] for row in artery_rows(alone)} == {None}


def thick_section(outer_mm=6.0):
    (section,) = tube(Side.LEFT, Name.ICA, [[3, -2, 5]], [0.1, 0.2, 1]).sections
    return replace(section, outer_mm=section.centre_mm + (section.outer_mm - section.centre_mm) * outer_mm / 4.5)


@pytest.mark.parametrize(("from_mm", "to_mm", "is_found"), [(3.6, 5.4, True), (5.7, 12, False), (0, 3.4, False)])
def test_what_is_bright_beside_the_wall_is_not_haemorrhage(from_mm, to_mm, is_found):
    """Fat and slow blood reach a little over their contour, as blur makes them."""
    patch = Patch.of(thick_section())
    offsets_mm = patch.points_mm - patch.section.centre_mm
    radii_mm = np.linalg.norm(offsets_mm, axis=-1)
    patch.ratios[Contrast.MPRAGE] = 1 + 2.5 * ((from_mm < radii_mm) & (radii_mm < to_mm) & (offsets_mm[..., 0] > 0))
    area_mm2 = patch.region(haemorrhage_in(patch, Contrast.MPRAGE, 2.0)).area
    assert area_mm2 == pytest.approx(is_found * np.pi * (to_mm**2 - from_mm**2) / 2, rel=0.15)


def test_a_faint_haemorrhage_is_not_shrunk_to_what_passes_the_ratio():
    patch = Patch.of(thick_section())
    offsets_mm = patch.points_mm - patch.section.centre_mm
    true = (np.abs(np.linalg.norm(offsets_mm, axis=-1) - 4.5) < 0.9) & (offsets_mm[..., 0] > 0)
    patch.ratios[Contrast.MPRAGE] = ndimage.gaussian_filter(1.1 + 1.2 * true, 1.2)
    assert haemorrhage_in(patch, Contrast.MPRAGE, 2.0).sum() == pytest.approx(true.sum(), rel=0.15)


def test_blood_that_runs_on_is_a_branch_and_no_ulcer():
    section = replace(thick_section(), position_mm=-2.0)
    rays = section.lumen_mm - section.centre_mm
    lumen = region_of(section, section.lumen_mm)
    flow = region_of(section, section.centre_mm + rays * np.where(np.arange(len(rays)) < 5, 1.65, 1)[:, None])
    assert ulcers_in(section, flow, onward=lumen).area > 1.5
    assert ulcers_in(section, flow, onward=flow.convex_hull).is_empty


def test_a_pocket_is_proposed_as_an_ulcer_and_an_oval_lumen_is_not():
    section = thick_section()
    rays = section.lumen_mm - section.centre_mm
    pocket = np.where(np.arange(len(rays)) < 5, 1.65, 1)[:, None]
    assert ulcers_in(replace(section, lumen_mm=section.centre_mm + rays * pocket)).area > 1.5
    assert ulcers_in(replace(section, lumen_mm=section.centre_mm + rays * [1.2, 0.8, 1])).is_empty


def test_the_remodelling_index_is_against_the_nearest_wall_without_plaque():
    sections = [
        replace(thick_section(outer), position_mm=2.0 * at, length_mm=2.0) for at, outer in enumerate([4, 4.5, 4.5, 6])
    ]
    assert remodelling_index(sections, 2.0) == pytest.approx((6 / 4.5) ** 2)
    assert remodelling_index(sections[:3], 2.0) is None
    assert remodelling_index(sections[2:], 2.0) is None


@pytest.mark.parametrize(
    ("thickest_mm", "haemorrhage_mm3", "stated", "expected"),
    [
        (1.2, 0, None, "at least 1"),
        (2.5, 0, (Cap.NO_CORE, False, False), "2"),
        (3.0, 0, None, "at least 3"),
        (4.0, 0, (Cap.THICK, False, False), "3a"),
        (4.0, None, (Cap.THIN, False, False), "at least 3b"),
        (2.5, 0, (Cap.THIN, True, False), "3c"),
        (2.2, 30, None, "at least 4a"),
        (4.0, 30, (Cap.RUPTURED, True, False), "4b"),
        (4.0, None, (Cap.THIN, False, True), "4c"),
    ],
)
def test_plaque_rads_is_a_least_category_until_all_is_assessed(thickest_mm, haemorrhage_mm3, stated, expected):
    summaries = [PlaqueSummary(haemorrhage=Amount(haemorrhage_mm3))]
    assert str(plaque_rads(thickest_mm, 2.0, summaries, stated and Statement(Side.LEFT, *stated))) == expected


@pytest.mark.parametrize(
    ("flows_to_mm", "end", "occlusion"),
    [(50, None, None), (50, "occluded", "contradicted"), (9, "occluded", "confirmed")],
)
def test_the_time_of_flight_is_followed_beyond_the_last_section(flows_to_mm, end, occlusion):
    grid = oblique_scan((60, 60, 90), (0.5, 0.5, 1.0)).grid
    x, y, z = voxel_centres_mm(grid)
    lumen = (0.5 + (2.5 - np.hypot(x, y)) / 0.5).clip(0, 1) * (z < flows_to_mm)
    artery = tube(Side.LEFT, Name.ICA, [[0, 0, level] for level in range(9)], [0, 0, 1])
    artery = replace(artery, from_bifurcation=True, end=end and End(end))
    found = beyond_the_bulb(View(Scan(100 + 400 * lumen, grid.affine), np.eye(4)), [artery])
    assert found.occlusion == (occlusion and Occlusion(occlusion))
    assert found.reference_diameter_mm == (None if end else pytest.approx(5.0, abs=0.25))


def test_only_what_counts_is_in_the_label_map_the_seg_and_the_sr(tmp_path):
    folder, expected_mm3 = exams.result(), volume(exams.analysis(), BLEEDS)
    rows = list(csv.DictReader((folder / "sections.csv").read_text().splitlines()))
    assert sum(float(row["haemorrhage_area_mm2"] or 0) * float(row["length_mm"]) for row in rows) == pytest.approx(
        expected_mm3, abs=0.1
    )
    assert any(float(row["core_proposed_area_mm2"] or 0) for row in rows)
    assert not any(row["core_area_mm2"] for row in rows)

    labels = nib.load(folder / "components.nii.gz")
    assert set(np.unique(labels.dataobj)) == {0, 1}
    assert np.sum(labels.dataobj) * np.prod(labels.header.get_zooms()) == pytest.approx(expected_mm3, rel=0.1)
    seg = folder / "dicom" / "plaque-seg.dcm"
    assert hd.seg.segread(seg).get_segment_description(1).segmented_property_type.value == "50960005"
    run("segimage2itkimage", "--inputDICOM", seg, "--outputDirectory", tmp_path, "-t", "nifti")
    assert np.count_nonzero(nib.load(tmp_path / "1.nii.gz").dataobj) == np.sum(labels.dataobj)

    sr = folder / "dicom" / "sr.dcm"
    assert dicom_errors(seg) == dicom_errors(sr) == []
    run("tid1500reader", "--inputDICOM", sr, "--outputMetadata", tmp_path / "sr.json")
    found = hd.sr.utils.find_content_items(hd.sr.srread(sr), hd.sr.CodedConcept("50960005", "SCT", "-"), recursive=True)
    assert sum(each.ContentSequence[0].value for each in found) == pytest.approx(expected_mm3, abs=0.1)


def test_a_comparison_gives_the_change_in_each_known_component(tmp_path):
    results = json.loads((exams.result() / "results.json").read_text())
    results["scan"]["fingerprint"] = "0" * 64
    for row in (row for artery in results["arteries"] for row in artery["sections"] if "haemorrhage_area_mm2" in row):
        row["haemorrhage_area_mm2"] *= 1.5
    (tmp_path / "results.json").write_text(json.dumps(results))
    compare(exams.result(), tmp_path, tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out" / "changes.csv").read_text("utf-8-sig").splitlines()))
    changes = [
        row["haemorrhage_volume_mm3_change"] for row in rows if (row["side"], row["stretch"]) == (BLEEDS, "artery")
    ]
    assert sum(float(each or 0) for each in changes) == pytest.approx(volume(exams.analysis(), BLEEDS) / 2, rel=0.1)
    assert not any(row["core_volume_mm3_change"] for row in rows)
    assert "Haemorrhage, mm³" in (tmp_path / "out" / "comparison.html").read_text()


def test_a_sites_labels_of_components_are_scored_and_learned(tmp_path):
    pytest.importorskip("torch")
    from polarwall.training.components import encoded, tuned

    shutil.copytree(exams.source().parent, tmp_path / "case")
    truth = json.loads((tmp_path / "case" / "truth.json").read_text())
    truth["arteries"] = [each for each in truth["arteries"] if each["side"] == BLEEDS and each["artery"] != "ECA"]
    (tmp_path / "case" / "truth.json").write_text(json.dumps(truth))
    cases = survey(tmp_path).cases
    before = score_components(cases, None)
    assert before[Component.HAEMORRHAGE].dice > 0.8
    bundle = shutil.copytree(shipped_bundle() / "models", tmp_path / "bundle" / "models").parent
    (bundle / COMPONENTS_FILE).write_bytes(encoded(tuned(cases, None)))
    networks = load_networks(bundle)
    assert networks.weights.sha256 != load_networks().weights.sha256
    assert score_components(cases, networks.components)[Component.CORE].dice > before[Component.CORE].dice > 0.6


def test_cascades_contours_of_components_are_read(tmp_path):
    """Its readers draw a core around the haemorrhage in it."""
    shutil.copytree(exams.source(), tmp_path / "case")
    truth = json.loads((exams.source().parent / "truth.json").read_text())
    grid, images = read(exams.source(), contrasts="none").grid, {}
    for artery in (each for each in truth["arteries"] if each["side"] == BLEEDS and each["artery"] != "ECA"):
        for row in artery["sections"]:
            contours = {"Lumen": row["lumen_mm"], "Outer Wall": row["outer_mm"]}
            if rings := row["components_mm"]["haemorrhage"]:
                contours |= dict.fromkeys(("Hemorrhage", "Lipid Core"), max(rings, key=len))
            number = round(grid.to_index(row["lumen_mm"][0])[2]) + 1
            images[number] = {kind: grid.to_index(points)[:, 1::-1] for kind, points in contours.items()}
    write_qvs(tmp_path / "case", "ICAR", qvs(images, *grid.shape[:2]))
    scores = score_components(survey(tmp_path).cases, None)
    assert scores[Component.HAEMORRHAGE].dice > 0.8
    assert (scores[Component.CORE].labelled_mm3, scores[Component.CALCIUM].labelled_mm3) == (0, 0)
    assert Component.ULCER not in scores
