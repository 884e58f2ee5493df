"""What users stored with version 0.1.0 opens whole, and its folders can be replaced without loss."""

import json
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from necks import clear_neck
from pydicom import dcmread
from reviews import Tab, rows_in
from runs import files_in, require, results_in
from stored import unpacked
from studies import LUMEN_MM, OUTER_MM, analysis_of

from polarwall import InputError, Settings, analyze, read
from polarwall.comparison import compare
from polarwall.core.artery import Reason, Verdict
from polarwall.core.folder import Folder
from polarwall.networks import shapes
from polarwall.networks.engine import load_networks
from polarwall.outputs.saved import read_results

require("flask")

VERDICTS = {1: "edited", 5: "accepted", 8: "rejected"}  # By the row of sections.csv.
DRAGGED_WALL_MM = OUTER_MM - LUMEN_MM + 1


@pytest.fixture
def root(tmp_path):
    return unpacked(tmp_path)


def assert_corrected(folder):
    rows = rows_in(folder)
    assert {at: row["verdict"] for at, row in enumerate(rows) if row["verdict"] != "unreviewed"} == VERDICTS
    assert float(rows[1]["mean_thickness_mm"]) == pytest.approx(DRAGGED_WALL_MM, abs=0.01)


def test_results_open_with_every_contour_mark_and_setting(root):
    stored, saved = results_in(root / "results"), read_results(root / "results")
    assert (saved.settings, saved.warnings, saved.review) == (Settings(), ("A warning.",), None)
    assert saved.weights.sha256 == stored["weights"]["sha256"]
    assert saved.arteries[1].sections[1].reasons == (Reason.UNCERTAIN, Reason.CUT)
    analysis = saved.analysis(read(root / "scans" / "first"))
    assert analysis.version == "0.1.0"
    for artery, expected in zip(analysis.arteries, stored["arteries"], strict=True):
        assert (artery.side, artery.name) == (expected["side"], expected["artery"])
        for name in ("lumen_mm", "outer_mm", "position_mm", "uncertainty", "outer_interval_mm"):
            found = [(vars(s) | vars(s.scores))[name] for s in artery.sections]
            assert np.array_equal(found, [s[name] for s in expected["sections"]])
        volume_mm3 = analysis.summary(artery).wall_volume_mm3
        assert volume_mm3 == pytest.approx(expected["summary"]["wall_volume_mm3"], rel=1e-3)
        for name in ("lumen_volume_interval_mm3", "wall_volume_interval_mm3", "max_thickness_interval_mm"):
            assert getattr(analysis.summary(artery), name) == pytest.approx(expected["summary"][name], rel=0.15)


def test_a_finished_review_opens_and_can_be_reviewed_again(root):
    review = read_results(root / "finished").review
    assert [edit.action for edit in review.edits] == ["moved a contour", "accepted", "rejected"]
    assert review.reader == "First^Reader"
    assert {section.verdict for artery in review.automatic for section in artery.sections} == {Verdict.UNREVIEWED}
    scan, earlier = read(root / "scans" / "first"), dcmread(root / "finished" / "dicom" / "sr.dcm")
    with pytest.raises(InputError, match="reader's corrections"):
        analysis_of(scan).save(root / "finished", overwrite=True)
    Tab.of(root / "finished", scan).post("finish")
    assert_corrected(root / "finished")
    (series,) = dcmread(root / "finished" / "dicom" / "sr.dcm").PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == earlier.SOPInstanceUID


def test_an_unfinished_review_resumes_with_its_edits(root):
    Tab.of(root / "unfinished", read(root / "scans" / "first")).post("finish")
    assert_corrected(root / "unfinished")
    assert [edit.reader for edit in read_results(root / "unfinished").review.edits] == ["First^Reader"] * 3
    assert not (root / "unfinished" / "unfinished-review.jsonl").exists()


def test_a_bundle_analyses_with_its_own_contours(root):
    scan, _ = clear_neck(2)
    own, shipped = analyze(scan, bundle=root / "bundle"), analyze(scan)
    assert {artery.side for artery in own.arteries} == {"left", "right"}
    assert own.weights.trained_on == "The weights are random."
    assert np.abs(own.arteries[0].sections[0].outer_mm - shipped.arteries[0].sections[0].outer_mm).mean() > 0.3


def test_a_bundle_loads_and_runs(root):
    networks = load_networks(root / "bundle", "cpu")
    assert networks.weights.trained_on == "The weights are random."
    patches = np.ones((2, shapes.PATCH_CONTEXT, shapes.PATCH_PIXELS, shapes.PATCH_PIXELS), np.float32)
    assert np.isfinite(networks.polar(patches, np.zeros((2, 3), np.float32))).all()
    for target in re.findall(
        r"_target_: (polarwall[\w.]+)", (root / "bundle" / "configs" / "inference.yaml").read_text()
    ):
        assert callable(pkgutil.resolve_name(target))


@pytest.mark.parametrize(
    ("name", "marker", "copied", "mine"),
    [
        (
            "results",
            "results.json",
            "dicom/overlay001.dcm",
            ["dicom/overlay01 - annotated.dcm", "dicom/overlay099.dcm"],
        ),
        ("simulated", "truth.json", "dicom/IM0001.dcm", ["dicom/IM9999.dcm"]),
        ("bundle", "training.json", "models/polar.pt", ["models/mine.pt", "configs/mine.yaml"]),
        ("comparison", "changes.csv", "changes.csv", ["changes - Copy.csv"]),
        ("batch", "batch.json", "arteries.csv", ["mine.csv"]),
    ],
)
def test_replacing_a_folder_removes_all_that_was_written_there_and_nothing_else(root, name, marker, copied, mine):
    folder = root / name
    for each in mine:
        shutil.copy(folder / copied, folder / each)
    with pytest.raises(InputError, match="--overwrite"):
        Folder(folder, (marker,)).check(overwrite=False)
    Folder(folder, (marker,)).publish({marker: json.dumps("new").encode()}, lambda: None)
    assert {path for path in files_in(folder) if path.parts[0] != "studies"} == set(map(Path, [marker, *mine]))


def test_a_comparison_replaces_its_own_table_but_not_a_cohorts(root):
    visits = root / "batch" / "studies" / "first", root / "batch" / "studies" / "second"
    assert compare(*visits, root / "comparison", overwrite=True).stretches
    table = (root / "batch" / "changes.csv").read_bytes()
    with pytest.raises(InputError, match="not part of an earlier result"):
        compare(*visits, root / "batch", overwrite=True)
    assert (root / "batch" / "changes.csv").read_bytes() == table
