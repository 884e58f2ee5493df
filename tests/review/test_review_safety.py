import errno
import json
import os
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from programs import dicom_errors, orthanc
from pydicom import dcmread
from runs import files_in, require, results_in
from studies import LUMEN_MM, OUTER_MM, analysis_of, classic, neck_scan, store

from polarwall import InputError, read
from polarwall.core.artery import Verdict
from polarwall.outputs.saved import read_results

require("flask", "filelock")
from reviews import TOKEN, Tab, rows_in  # noqa: E402

JOURNAL = "unfinished-review.jsonl"
SCAN = neck_scan()


@pytest.fixture
def tab(tmp_path):
    analysis_of(SCAN).save(tmp_path)
    return Tab.of(tmp_path, SCAN)


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder)}


def dicom_in(folder):
    return [dcmread(folder / "dicom" / f"{name}.dcm") for name in ("seg", "sr", "overlay001")]


def test_each_review_is_on_record_and_its_dicom_points_to_the_one_before(tmp_path):
    scan, out = read(store(classic(SCAN), tmp_path / "in")), tmp_path / "out"
    analysis_of(scan).save(out)
    began = datetime.now(UTC).replace(microsecond=0)
    for index, reader in enumerate(["First^Reader", "Zoë <b>Second</b>"]):
        old_seg, old_sr, old_overlay = dicom_in(out)
        tab = Tab.of(out, scan, reader)
        tab.drag((1, 1 - index), outer_mm=1)
        tab.post("finish")
        seg, sr, overlay = dicom_in(out)
        assert len({each.SeriesInstanceUID for each in (seg, sr, overlay, old_seg, old_sr, old_overlay)}) == 6
        (series,) = sr.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
        assert series.SeriesInstanceUID == old_sr.SeriesInstanceUID
        assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == old_sr.SOPInstanceUID
        assert seg.RelatedSeriesSequence[0].SeriesInstanceUID == old_seg.SeriesInstanceUID
        assert overlay.RelatedSeriesSequence[0].SeriesInstanceUID == old_overlay.SeriesInstanceUID
        assert (sr.VerificationFlag, sr.VerifyingObserverSequence[0].VerifyingObserverName) == ("VERIFIED", reader)
    kinds = [segment.SegmentAlgorithmType for segment in seg.SegmentSequence]
    assert kinds == ["AUTOMATIC"] * 2 + ["SEMIAUTOMATIC"] * 2 + ["AUTOMATIC"] * 2
    assert "Zoë &lt;b&gt;Second" in (out / "report.html").read_text(encoding="utf-8")

    review = read_results(out).review
    record = [(edit.reader, [(each.artery, each.position_mm) for each in edit.sections]) for edit in review.edits]
    assert record == [("First^Reader", [("ICA", 2)]), (reader, [("ICA", 0)])]
    assert all(began <= datetime.fromisoformat(each.time) <= datetime.now(UTC) for each in (review, *review.edits))
    for section in review.automatic[1].sections:
        assert section.verdict == Verdict.UNREVIEWED
        assert np.linalg.norm(section.outer_mm - section.centre_mm, axis=1) == pytest.approx(OUTER_MM, abs=1e-3)
    assert not [error for name in ("seg", "sr", "overlay001") for error in dicom_errors(out / f"dicom/{name}.dcm")]


def test_an_edit_is_on_record_with_its_sections_before_and_after(tab, tmp_path):
    tab.drag((0, 2), outer_mm=1)
    tab.post("finish")
    (edit,) = read_results(tmp_path).review.edits
    (before,), (after,) = edit.before, edit.sections
    assert (before.verdict, after.verdict) == (Verdict.UNREVIEWED, Verdict.EDITED)
    expected = [np.pi * (radius_mm**2 - LUMEN_MM**2) for radius_mm in (OUTER_MM, OUTER_MM + 1)]
    assert [before.wall_area_mm2, after.wall_area_mm2] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    "alter",
    [
        lambda results: results["arteries"][0]["summary"].update(wall_volume_mm3=1.0),
        lambda results: results["review"].update(reader="Another"),
        lambda results: results["review"].pop("checksum"),
    ],
)
def test_a_finished_result_may_be_laid_out_anew_but_not_altered(tab, tmp_path, alter):
    tab.post("finish")
    results = results_in(tmp_path)
    (tmp_path / "results.json").write_text(json.dumps(results, indent=1, sort_keys=True))
    assert read_results(tmp_path).review.reader == "A Reader"
    alter(results)
    (tmp_path / "results.json").write_text(json.dumps(results))
    with pytest.raises(InputError, match="altered after its review"):
        Tab.of(tmp_path, SCAN)


def test_a_second_tab_cannot_overwrite_the_first(tab, tmp_path):
    other = Tab(tab.app)
    tab.drag((0, 0), outer_mm=1)
    saved = contents(tmp_path)
    assert "another tab" in other.drag((0, 0), outer_mm=-1, status=409)
    assert "another tab" in other.post("undo", 409)
    assert "another tab" in other.post("finish", 409)
    assert contents(tmp_path) == saved
    other = Tab(tab.app)
    other.post("undo")
    other.drag((0, 1), outer_mm=1)
    tab.post("undo", 409)  # As many edits as it last saw, but other ones.
    other.post("finish")
    assert "finished" in other.drag((0, 0), outer_mm=1, status=409)


def test_corrections_are_never_overwritten(tab, tmp_path):
    for act in (lambda: tab.drag((0, 0), outer_mm=1), lambda: tab.post("finish")):
        act()
        saved = contents(tmp_path)
        with pytest.raises(InputError, match="reader's corrections"):
            analysis_of(SCAN).save(tmp_path, overwrite=True)
        assert contents(tmp_path) == saved
    assert not (tmp_path / JOURNAL).exists()


def test_results_that_were_replaced_under_an_open_page_take_no_edit(tab, tmp_path):
    replace(analysis_of(SCAN), warnings=()).save(tmp_path, overwrite=True)
    assert "were replaced" in tab.drag((0, 0), outer_mm=1, status=409)


def test_an_edit_that_a_kill_cut_short_costs_no_other(tab, tmp_path):
    for index in (0, 1):
        tab.drag((0, index), outer_mm=1)
    os.truncate(tmp_path / JOURNAL, (tmp_path / JOURNAL).stat().st_size - 300)
    Tab.of(tmp_path, SCAN).drag((0, 2), outer_mm=1)
    Tab.of(tmp_path, SCAN).post("finish")
    assert [row["verdict"] for row in rows_in(tmp_path)[:3]] == ["edited", "unreviewed", "edited"]


def test_edits_to_other_results_are_refused_and_kept(tab, tmp_path):
    tab.drag((0, 0), outer_mm=1)
    (tmp_path / "results.json").write_text((tmp_path / "results.json").read_text().replace("A warning.", "Other."))
    saved = contents(tmp_path)
    with pytest.raises(InputError, match="made to other results"):
        Tab.of(tmp_path, SCAN)
    assert contents(tmp_path) == saved


def test_edits_whose_file_was_removed_can_still_be_finished(tab, tmp_path):
    tab.drag((0, 0), outer_mm=1)
    (tmp_path / JOURNAL).unlink()
    assert "Finish now" in tab.drag((0, 1), outer_mm=1, status=422)
    tab.post("finish")
    assert rows_in(tmp_path)[0]["verdict"] == "edited"


def test_a_full_disk_refuses_the_change_and_loses_no_edit(tab, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    tab.drag((0, 0), outer_mm=1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space" in tab.drag((0, 1), outer_mm=1, status=422)
        assert "No space" in tab.post("finish", 422)
    assert results_in(tmp_path)["review"] is None
    tab.post("finish")
    assert [row["verdict"] for row in rows_in(tmp_path)[:2]] == ["edited", "unreviewed"]


@pytest.mark.parametrize(
    ("token", "headers", "status"),
    [
        ("", {}, 403),
        ("wrong-é", {}, 403),
        (TOKEN, {"Origin": "http://elsewhere.invalid"}, 403),
        (TOKEN, {"Origin": "http://localhost:81"}, 403),
        (TOKEN, {"Origin": "null"}, 403),
        (TOKEN, {"Host": "elsewhere.invalid"}, 400),
    ],
)
def test_strangers_get_nothing_and_change_nothing(tab, tmp_path, token, headers, status):
    saved, query = contents(tmp_path), {"token": token, "revision": tab.state["revision"]}
    for method, route in (("GET", "/"), ("POST", "/edit/judge"), ("POST", "/undo"), ("POST", "/finish")):
        body = {"sections": [(0, 0)], "accept": False}
        reply = tab.client.open(route, method=method, query_string=query, headers=headers, json=body)
        assert (reply.status_code, list(reply.json)) == (status, ["error"])
        assert "Access-Control-Allow-Origin" not in reply.headers
    assert contents(tmp_path) == saved


@pytest.mark.parametrize("route", ["results.json", "../results.json", "static/../server.py", "assets/review.css"])
def test_no_file_is_served(tab, route):
    assert tab.client.get(f"/{route}?token={TOKEN}").status_code == 404


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("edit/paint", {}, 400),
        ("edit/judge", {"sections": [(0, 0)]}, 400),
        ("edit/judge", {"sections": [(0, -1)], "accept": True}, 422),
        ("edit/judge", {"sections": [(9, 0)], "accept": True}, 422),
        ("edit/judge", {"sections": [(0, 0)] * 300_000, "accept": True}, 413),
        ("edit/rename", {"section": (0, 0), "side": "right", "name": "<b>"}, 400),
        ("edit/drag", {"section": (0, 0), "lumen_moves_mm": [[0, 0]], "outer_moves_mm": [[0, 0]]}, 422),
        ("edit/centre", {"section": (0, 0), "centre_mm": [0, None, 0]}, 400),
    ],
)
def test_a_bad_request_gets_a_message_and_changes_nothing(tab, tmp_path, route, body, status):
    assert tab.post(route, status, **body)
    assert not (tmp_path / JOURNAL).exists()


def test_an_archive_keeps_each_review_beside_the_result_that_it_replaces(tmp_path):
    scan, out = read(store(classic(SCAN), tmp_path / "in")), tmp_path / "out"
    analysis_of(scan).save(out)
    with orthanc(tmp_path) as request:

        def send(folder):
            replies = {path.stem: request("/instances", path.read_bytes()) for path in folder.iterdir()}
            assert {reply["Status"] for reply in replies.values()} == {"Success"}
            return {name: request(f"/instances/{reply['ID']}/simplified-tags") for name, reply in replies.items()}

        send(tmp_path / "in")
        earlier = send(out / "dicom")
        for reader in ("First^Reader", "Zoë"):
            tab = Tab.of(out, scan, reader)
            tab.drag((1, 1), outer_mm=0.5)
            tab.post("finish")
            filed = send(out / "dicom")
            (series,) = filed["sr"]["PredecessorDocumentsSequence"][0]["ReferencedSeriesSequence"]
            assert series["ReferencedSOPSequence"][0]["ReferencedSOPInstanceUID"] == earlier["sr"]["SOPInstanceUID"]
            assert filed["sr"]["VerifyingObserverSequence"][0]["VerifyingObserverName"] == reader
            assert filed["seg"]["RelatedSeriesSequence"][0]["SeriesInstanceUID"] == earlier["seg"]["SeriesInstanceUID"]
            earlier = filed
        (study,) = request("/studies?expand")
        series = [request(f"/series/{each}")["MainDicomTags"] for each in study["Series"]]
    reviewed = [each["Modality"] for each in series if each["SeriesDescription"].endswith("reviewed")]
    assert (len(series), sorted(reviewed)) == (10, ["OT", "OT", "SEG", "SEG", "SR", "SR"])
