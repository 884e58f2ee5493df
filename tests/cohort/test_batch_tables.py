"""What a batch keeps and tabulates, from planted results with exact contours, which it takes for up to date."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cohorts import by_study, shared_pool, table
from necks import polarwall as run
from runs import files_in, require
from stored import unpacked
from studies import LUMEN_MM, OUTER_MM, analysis_of, classic, neck_scan, new_uid, store

import polarwall
from polarwall import InputError, Scan, Settings
from polarwall.cohort.stamps import Input, write_stamp
from polarwall.networks.engine import load_networks
from polarwall.outputs.tables import fingerprint

SCAN = neck_scan()
GROWTH_MM = 0.3
STUDIES = {  # The DICOM study date, the manifest's date, how much thicker the wall is, and a warning.
    "a1": ("20200301", "1 Mar 2020", 0, "The first scan is noisy."),
    "a2": ("20220301", "25/03/2022", GROWTH_MM, "The second scan is cut short."),
    "a3": ("20230301", "", GROWTH_MM, "The third scan is fine."),
}


one_pool = pytest.fixture(shared_pool, scope="module", autouse=True, name="one_pool")


def plant(source, folder, growth_mm, warning):
    """A right CCA and ICA that reach 12 mm from their bifurcation, and a left carotid with none."""
    given = Input(source, None, Settings(), folder.parents[1])
    analysis = analysis_of(given.scan)

    def placed(section, first_mm):
        outer_mm = section.centre_mm + (section.outer_mm - section.centre_mm) * (1 + growth_mm / OUTER_MM)
        scores = replace(section.scores, lumen_interval_mm=0.1, outer_interval_mm=0.1)
        return replace(section, position_mm=section.position_mm + first_mm, outer_mm=outer_mm, scores=scores)

    forked = (
        replace(artery, sections=tuple(placed(each, first_mm) for each in artery.sections), from_bifurcation=True)
        for artery, first_mm in zip(analysis.arteries, (-11, 1), strict=False)
    )
    arteries = (*forked, analysis.arteries[2])
    replace(analysis, arteries=arteries, weights=load_networks().weights, warnings=(warning,)).save(folder)
    digests = {"listing": given.listing, "contents": given.contents, "fingerprint": fingerprint(given.scan)}
    write_stamp(folder, digests | {"places": [given.place]})


@pytest.fixture(scope="module")
def done(tmp_path_factory, one_pool):
    root, lines = tmp_path_factory.mktemp("site"), ["path,subject,date,status"]
    for name, (filed, typed, *result) in STUDIES.items():
        source = store(classic(SCAN, StudyDate=filed, StudyInstanceUID=new_uid(name)), root / "in" / name)
        plant(source, root / "out" / "studies" / name, *result)
        lines.append(f"{name},P01,{typed},mine")
    (root / "in" / "list.csv").write_text("\n".join(lines))
    assert not any(visit.measured.fresh for visit in polarwall.batch(root / "in/list.csv", root / "out").measured)
    return root


@pytest.fixture
def copied(done, tmp_path):
    return shutil.copytree(done, tmp_path / "copy")


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder) if name.name != "input.json"}


def test_a_change_has_both_studies_warnings_and_says_which_dates_it_rests_on(done):
    rows = {row["study"]: row for row in table(done / "out", "changes")}
    assert (rows["a2"]["dates_from"], float(rows["a2"]["years"])) == ("manifest", pytest.approx(754 / 365.25, abs=1e-4))
    assert (rows["a3"]["dates_from"], float(rows["a3"]["years"])) == ("DICOM", pytest.approx(365 / 365.25, abs=1e-4))
    for words in ("are 754 days apart, but the DICOM study dates 730", STUDIES["a1"][-1], STUDIES["a2"][-1]):
        assert words in rows["a2"]["warnings"]
    assert "the DICOM study dates are used" in rows["a3"]["warnings"]
    assert (rows["a2"]["baseline_manifest_status"], rows["a2"]["baseline_status"]) == ("mine", "automatic")


def test_endpoints_are_of_each_sides_window_over_common_and_internal_together(done):
    right, left = (row for row in table(done / "out", "endpoints") if row["study"] == "a2")
    assert (right["subject"], right["side"], right["window_is_covered"]) == ("P01", "right", "true")
    gained_mm3 = 20 * np.pi * ((OUTER_MM + GROWTH_MM) ** 2 - OUTER_MM**2)
    expected = {
        "from_mm": -10,
        "to_mm": 10,
        "lumen_volume_mm3_baseline": 20 * np.pi * LUMEN_MM**2,
        "wall_volume_mm3_change": gained_mm3,
        "mean_thickness_mm_per_year": GROWTH_MM * 365.25 / 754,
    }
    assert {name: float(right[name]) for name in expected} == pytest.approx(expected, rel=0.003)
    assert (left["side"], left["window_is_covered"], left["wall_volume_mm3_change"]) == ("left", "false", "")
    assert "left side is not compared" in left["warnings"]


def test_a_window_that_is_covered_only_in_part_has_means_but_no_volumes(copied):
    for path in copied.glob("out/studies/*/results.json"):
        path.write_text(path.read_text().replace('"window_mm": 10.0', '"window_mm": 16.0'))
    polarwall.batch(copied / "in/list.csv", copied / "out", settings=Settings(window_mm=16))
    row = table(copied / "out", "endpoints")[0]
    assert (row["window_is_covered"], row["length_mm"], row["wall_volume_mm3_change"]) == ("false", "24.0", "")
    assert float(row["mean_thickness_mm_change"]) == pytest.approx(GROWTH_MM, rel=0.003)


def test_the_table_of_sections_holds_every_studys_own(done):
    rows = table(done / "out", "sections")
    for name in STUDIES:
        own = table(done / "out" / "studies" / name, "sections")
        assert [{column: row[column] for column in own[0]} for row in rows if row["study"] == name] == own


def header(path):
    return path.read_text().splitlines()[0].split(",")


def test_the_dictionary_explains_every_column(done):
    entries = table(done / "out", "dictionary")
    for path in set((done / "out").glob("*.csv")) - {done / "out" / "dictionary.csv"}:
        assert [entry["column"] for entry in entries if entry["table"] == path.name] == header(path)
    assert [entry["column"] for entry in entries if not entry["meaning"]] == []
    units = {entry["column"]: entry["unit"] for entry in entries}
    assert [units[name] for name in ("wall_volume_mm3_per_year", "stenosis_percent", "nwi")] == ["mm3/year", "%", ""]


def test_the_columns_are_the_same_even_if_nothing_could_be_measured(done, tmp_path):
    shutil.copy(done / "in" / "list.csv", tmp_path)
    assert not polarwall.batch(tmp_path / "list.csv", tmp_path / "out").measured
    for path in (done / "out").glob("*.csv"):
        assert header(tmp_path / "out" / path.name) == header(path)


def test_a_run_in_which_every_study_fails_keeps_the_tables(copied):
    before = contents(copied / "out")
    for name in STUDIES:
        shutil.rmtree(copied / "in" / name)
    ran = run("batch", copied / "in" / "list.csv", "-o", copied / "out", "--workers", 1)
    assert (ran.returncode, "earlier tables were kept" in ran.stderr) == (3, True)
    assert set(by_study(copied / "out", "failures", "cause")) == set(STUDIES)
    assert [str(name) for name, content in contents(copied / "out").items() if content != before[name]] == [
        "failures.csv"
    ]


def test_another_sites_study_of_the_same_name_is_refused_but_a_moved_one_is_not(copied):
    before = contents(copied / "out")
    for name in ("a1", "b1"):
        store(classic(Scan(SCAN.voxels[::-1], SCAN.affine)), copied / "other" / name)
    with pytest.raises(InputError, match=r"another scan.*--overwrite"):
        polarwall.batch(copied / "other", copied / "out")
    assert contents(copied / "out") == before
    assert not any(visit.measured.fresh for visit in polarwall.batch(copied / "in/list.csv", copied / "out").measured)
    after, record = contents(copied / "out"), Path("batch.json")
    assert json.loads(after.pop(record)) == json.loads(before.pop(record)) | {"cohort": str(copied / "in/list.csv")}
    assert after == before


def test_results_of_another_version_are_not_taken_over(copied):
    for name, reviewed in (("a1", False), ("a2", True)):
        folder = copied / "out" / "studies" / name
        (folder / ".polarwall-results.json").unlink()
        results = json.loads((folder / "results.json").read_text())
        (folder / "results.json").write_text(json.dumps(results | {"version": "0.0.1"}))
        if reviewed:
            (folder / "unfinished-review.jsonl").write_text("")
    polarwall.batch(copied / "in/list.csv", copied / "out")
    standing = {
        row["study"]: (row["status"], row["version"], row["outdated"]) for row in table(copied / "out", "arteries")
    }
    assert standing["a2"] == ("stale", "0.0.1", "version")
    assert standing.get("a1") in (None, ("automatic", polarwall.__version__, ""))  # Noise may show no artery.


def test_a_batch_of_the_first_release_resumes_and_keeps_its_corrections(tmp_path):
    root = unpacked(tmp_path)
    shutil.copy(root / "unfinished" / "unfinished-review.jsonl", root / "batch" / "studies" / "first")
    studies, earlier = contents(root / "batch" / "studies"), table(root / "batch", "arteries")
    assert not polarwall.batch(root / "scans" / "list.csv", root / "batch").failures
    assert contents(root / "batch" / "studies") == studies
    rows = table(root / "batch", "arteries")
    kept = earlier[0].keys() - {"status", "outdated"}
    assert [{name: row[name] for name in kept} for row in rows] == [
        {name: row[name] for name in kept} for row in earlier
    ]
    assert not any("input" in row["outdated"] or "settings" in row["outdated"] for row in rows)
    assert {row["years"] for row in table(root / "batch", "changes")} == {"1.9986"}


def test_a_finished_review_that_was_altered_is_refused(copied):
    require("flask", "filelock")
    from reviews import Tab

    folder = copied / "out" / "studies" / "a1"
    Tab.of(folder, polarwall.read(copied / "in" / "a1")).post("finish")
    altered = (folder / "results.json").read_text().replace("A Reader", "Another")
    (folder / "results.json").write_text(altered)
    ((study, failure),) = polarwall.batch(copied / "in" / "list.csv", copied / "out").failures
    assert (study.name, "checksum" in failure.cause) == ("a1", True)
    assert (folder / "results.json").read_text() == altered


def test_a_readers_grades_reach_the_tables_once_the_review_is_finished(copied):
    require("flask", "filelock")
    from reviews import Tab

    for name in ("a1", "a3"):
        tab = Tab.of(copied / "out" / "studies" / name, polarwall.read(copied / "in" / name))
        tab.post("edit/grade", side="right", quality="good")
        tab.post("edit/grade", side="left", quality="unreadable", reason="=motion")
        if name == "a1":
            tab.post("finish")
    polarwall.batch(copied / "in" / "list.csv", copied / "out")

    def columns(name, *names):
        return [tuple(row[column] for column in names) for row in table(copied / "out", name)]

    assert columns("grades", "study", "side", "image_grade", "reason") == [
        ("a1", "right", "good", ""),
        ("a1", "left", "unreadable", "'=motion"),
    ]
    assert columns("arteries", "image_grade") == [("good",), ("good",), ("unreadable",), *[("",)] * 6]
    assert columns("endpoints", "baseline_image_grade", "image_grade")[:2] == [("good", ""), ("unreadable", "")]
    assert columns("changes", "baseline_image_grade")[0] == ("good",)
