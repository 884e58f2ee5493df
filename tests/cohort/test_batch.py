"""A cohort from the command line and from Python: its tables, and what a second run does again."""

import json
import shutil
from dataclasses import replace

import nibabel
import pytest
from browsing import opened
from cohorts import by_study, exam, neck, shared_pool, table
from necks import polarwall as run
from reviews import Tab
from runs import assert_same_outputs, results_in
from studies import PATIENT, classic, new_uid, store

import polarwall
from polarwall import InputError, Scan, Settings
from polarwall.cohort.running import batch
from polarwall.networks.bundles import shipped_bundle
from polarwall.review.batches import worklist_entries
from polarwall.review.reads import begin_read

HOSTILE = '=HYPERLINK("x") <script>alert(1)</script>'

one_pool = pytest.fixture(shared_pool, scope="module", autouse=True, name="one_pool")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """Two visits of one subject, another subject, and three that fail."""
    root = tmp_path_factory.mktemp("cohort")
    exam(root / "a" / "1", StudyDate="20200301")
    thicker = neck(1).affine.copy()
    thicker[:3, :2] *= 1.05
    store(classic(Scan(neck(1).voxels, thicker), StudyDate="20220301"), root / "a" / "2")
    exam(root / "b", seed=2)
    cut = sorted(exam(root / "cut").iterdir())[3]
    cut.write_bytes(cut.read_bytes()[:3000])
    store(classic(Scan(neck(1).voxels * 0 + 7, neck(1).affine)), root / "blank")
    note = HOSTILE.replace('"', '""')
    rows = [
        "a/2;Zoë;second;-3.5;",
        "a\\1;zoë ;first;;",
        f'b;007;first;"{note}";left',
        "cut;c;;;",
        "blank;d;;;",
        "gone;e;;;",
    ]
    (root / "list.csv").write_text("\r\n".join(["My cohort", "Path;Subject;visit;note;side", *rows]), "utf-8-sig")
    return root, run("batch", root / "list.csv", "-o", root / "out", "--workers", 2)


def test_each_study_gets_the_outputs_and_numbers_of_a_single_run(done, tmp_path):
    root, ran = done
    assert ran.returncode == 0, ran.stderr
    assert "6 studies: 3 analysed, 3 failed." in ran.stdout
    polarwall.analyze(polarwall.read(root / "b")).save(tmp_path / "single")
    shutil.copytree(root / "out" / "studies" / "b", tmp_path / "b", ignore=lambda *_: ["input.json"])
    assert_same_outputs(tmp_path / "b", tmp_path / "single")
    rows = [row for row in table(root / "out", "arteries") if row["study"] == "b"]
    arteries = results_in(tmp_path / "single")["arteries"]
    assert [(row["side"], row["artery"]) for row in rows] == [(each["side"], each["artery"]) for each in arteries]
    for row, artery in zip(rows, arteries, strict=True):
        assert float(row["wall_volume_mm3"]) == artery["summary"]["wall_volume_mm3"]
        assert float(row["window_length_mm"]) == artery["summary"]["window"]["length_mm"]


def test_failures_have_their_causes(done):
    out = done[0] / "out"
    assert by_study(out, "failures", "fault") == {"cut": "input refused", "blank": "no artery", "gone": "input refused"}
    causes = by_study(out, "failures", "cause")
    assert "damaged or cut short" in causes["cut"]
    assert "Cannot open" in causes["gone"]
    assert sorted(path.name for path in (out / "studies").iterdir()) == ["a_1", "a_2", "b"]


def test_the_manifests_columns_reach_every_table_as_text(done):
    out = done[0] / "out"
    assert by_study(out, "arteries", "Subject") == {"a_2": "Zoë", "a_1": "zoë", "b": "007"}
    assert by_study(out, "arteries", "note") == {"a_2": "-3.5", "a_1": "", "b": f"'{HOSTILE}"}
    assert by_study(out, "arteries", "manifest_side")["b"] == "left"
    assert by_study(out, "failures", "Subject")["gone"] == "e"
    assert {(row["baseline_visit"], row["visit"]) for row in table(out, "changes")} == {("first", "second")}
    for path in [*out.glob("*.*"), *out.glob("studies/*/input.json")]:
        assert not any(secret in path.read_text("utf-8") + done[1].stderr for secret in PATIENT.values())


def test_yearly_change_is_that_of_compare_over_the_years_between_the_scans(done, tmp_path):
    out = done[0] / "out"
    assert run("compare", out / "studies" / "a_1", out / "studies" / "a_2", "-o", tmp_path).returncode == 0
    expected = [row for row in table(tmp_path, "changes") if row["stretch"] == "artery"]
    rows = table(out, "changes")
    assert len(rows) == len(expected) >= 4
    for row, whole in zip(rows, expected, strict=True):
        assert float(row["years"]) == pytest.approx(730 / 365.25, abs=1e-4)
        change = float(whole["lumen_volume_mm3_change"])
        assert float(row["lumen_volume_mm3_per_year"]) == pytest.approx(change * 365.25 / 730, abs=1e-3)
    assert sum(float(row["lumen_volume_mm3_per_year"]) for row in rows) > 0  # The later neck is 5% wider.


def test_the_index_sorts_by_need_of_review_links_to_reports_and_filters(browser, done):
    out = done[0] / "out"
    need = {}
    for name in ("a_1", "a_2", "b"):
        results = results_in(out / "studies" / name)
        lengths = ("marked_length_mm", "unseen_length_mm", "length_mm")
        marked, unseen, length = (sum(a["summary"][k] for a in results["arteries"]) for k in lengths)
        need[name] = (
            bool(results["warnings"]),
            (marked + unseen) / (length + unseen),
            max(a["summary"]["uncertainty"] for a in results["arteries"]),
        )
    with opened(browser, (out / "index.html").as_uri()) as page:
        links = page.locator("#studies tbody a")
        assert links.all_inner_texts() == sorted(need, key=need.get, reverse=True)
        assert all((out / link.get_attribute("href")).is_file() for link in links.all())
        assert HOSTILE in page.inner_text("#studies")
        page.fill("input", "007")
        assert page.locator("tbody tr:visible").count() == 1


def fresh(root, **options):
    result = batch(root / "in", root / "out", **options)
    assert not result.failures
    return [study.name for study, outcome in result.outcomes if outcome.fresh]


def test_only_what_changed_is_done_again_and_corrections_go_stale_instead(tmp_path):
    for name in "bc":
        exam(tmp_path / "in" / name)
    studies = tmp_path / "out" / "studies"
    assert fresh(tmp_path) == ["b", "c"]
    Tab.of(studies / "c", polarwall.read(tmp_path / "in" / "c")).post("finish")
    corrected = (studies / "c" / "results.json").read_bytes()

    for path in (tmp_path / "in").rglob("*"):
        path.touch()
    (tmp_path / "in" / "c" / "Thumbs.db").write_text("x")
    (studies / "b" / "report.html").unlink()
    exam(tmp_path / "in" / "d")
    assert fresh(tmp_path) == ["b", "d"]
    assert by_study(tmp_path / "out", "arteries", "status")["c"] == "reviewed"

    (tmp_path / "in" / "c").rename(tmp_path / "in" / "moved")
    fresh(tmp_path)
    assert {(row["study"], row["status"]) for row in table(tmp_path / "out", "arteries") if row["path"] == "moved"} == {
        ("c", "reviewed")
    }
    (tmp_path / "in" / "moved").rename(tmp_path / "in" / "c")

    for name in "bc":
        shutil.rmtree(tmp_path / "in" / name)
        exam(tmp_path / "in" / name, seed=2)
    assert fresh(tmp_path) == ["b"]
    assert by_study(tmp_path / "out", "arteries", "outdated") == {"b": "", "c": "input", "d": ""}

    shutil.rmtree(tmp_path / "in" / "d")
    settings = replace(Settings(), window_mm=8)
    assert fresh(tmp_path, settings=settings) == ["b"]
    bundle = shutil.copytree(shipped_bundle() / "models", tmp_path / "bundle" / "models").parent
    calibration = json.loads((bundle / "models" / "calibration.json").read_text())
    (bundle / "models" / "calibration.json").write_text(json.dumps(calibration | {"review_above": 0.5}))
    assert fresh(tmp_path, settings=settings, bundle=bundle) == ["b"]
    assert fresh(tmp_path, settings=settings, bundle=bundle, overwrite=True) == ["b"]
    assert by_study(tmp_path / "out", "arteries", "status") == {"b": "automatic", "c": "stale"}
    assert by_study(tmp_path / "out", "arteries", "outdated")["c"] == "input weights settings"
    assert (studies / "c" / "results.json").read_bytes() == corrected


def test_an_independent_read_follows_its_scan_and_the_worklist_follows_the_read(tmp_path):
    scan, out = polarwall.read(exam(tmp_path / "in" / "a")), tmp_path / "out"
    fresh(tmp_path)
    Tab.of(begin_read(out / "studies" / "a", scan, "A Reader"), scan).post("finish")
    (tmp_path / "in" / "a").rename(tmp_path / "in" / "moved")
    fresh(tmp_path)
    assert by_study(out, "arteries", "path") == {"a": "moved"}
    (entry,) = worklist_entries(out, None)
    assert (entry.source, entry.folder) == (tmp_path / "in" / "moved", out / "studies" / "a")


def test_a_tree_is_split_into_exams_however_they_are_stored(tmp_path):
    root = tmp_path / "in"
    exam(root / "p1" / "2020" / "wall", study="one", PatientID="P1", StudyDate="20200101")
    exam(
        root / "p1" / "2020" / "tof",
        study="one",
        number=6,
        PatientID="P1",
        StudyDate="20200101",
        SeriesDescription="TOF",
    )
    exam(root / "p1" / "2021" / "dicom", PatientID="P1", StudyDate="20210101")
    exam(root / "site" / "x", PatientID="ANON", StudyDate="20200101")
    shutil.copytree(root / "site" / "x", root / "site" / "copy")
    shutil.make_archive(root / "z", "zip", exam(tmp_path / "packed", PatientID="ANON", StudyDate="20230101"))
    for name in ("v.nii.gz", "v_labels.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(neck(1).voxels, neck(1).affine * [[-1], [-1], [1], [1]]), root / name)
    polarwall.analyze(polarwall.read(root / "site" / "x")).save(root / "site" / "x")
    (root / "p1" / "2022.tar").touch()
    (root / "p1" / "2023").symlink_to(tmp_path / "gone")
    (root / "empty").mkdir()
    (root / "loop").symlink_to(root)
    mixed = [image for each in "ab" for image in classic(neck(1), StudyInstanceUID=new_uid(each))]
    store(mixed, root / "mixed")
    for _ in range(2):  # The second time, the results lie inside the cohort.
        result = batch(root, root / "results")
        assert {visit.study.name for visit in result.measured} == {
            "p1_2020",
            "p1_2021",
            "site_x",
            "site_copy",
            "z",
            "v",
        }
        assert {study.name for study, _ in result.failures} == {"empty", "mixed", "p1_2022.tar", "p1_2023"}
    assert by_study(root / "results", "changes", "baseline_study") == {"p1_2021": "p1_2020"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"subject\nx\n", "no header with the column path"),
        (b"path,subject\n", "has no studies"),
        (b"path,subject\na,b,c\n", "Line 2 of"),
        (b"path,Subject,subject\na,b,c\n", "two columns named subject"),
        (b'path,subject\na,"b\nc,d\ne,f\n', "Close the quote"),
        ("path\nZoë\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_bad_manifest_is_refused_before_anything_is_written(tmp_path, text, words):
    (tmp_path / "list.csv").write_bytes(text)
    with pytest.raises(InputError, match=words):
        batch(tmp_path / "list.csv", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_files_that_a_batch_did_not_write_are_left_alone(tmp_path):
    exam(tmp_path / "in" / "a")
    mine = tmp_path / "out" / "index.html"
    polarwall.analyze(neck(2)).save(tmp_path / "out" / "studies" / "a")
    before = results_in(tmp_path / "out" / "studies" / "a")
    mine.write_text("mine")
    with pytest.raises(InputError, match="not part of an earlier result"):
        batch(tmp_path / "in", tmp_path / "out")
    assert mine.read_text() == "mine"
    mine.unlink()
    ran = run("batch", tmp_path / "in", "-o", tmp_path / "out")
    assert ran.returncode == 3
    assert "--overwrite" in by_study(tmp_path / "out", "failures", "cause")["a"]
    assert results_in(tmp_path / "out" / "studies" / "a") == before


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["P,base,2024-10-15", "P,m24,2026-10-15", "P,m12,2025/9/1"], [("a", "c", "0.8789"), ("c", "b", "1.1198")]),
        (["P,base,20240301", "P,later,20250301", "P,later,20260301"], [("a", "b", "0.9993"), ("b", "c", "0.9993")]),
        (["P,base,01/03/2024", "P,6 months,13/09/2024", "P,1 year,"], [("a", "b", "0.5366"), ("b", "c", "0.0")]),
        (["P,v10,", "P,v2,", "P,Baseline,"], [("c", "b", "0.0"), ("b", "a", "0.0")]),
        (["#N/A,1,", "#N/A,2,", "Q,1,"], []),
    ],
)
def test_visits_are_ordered_and_dated_as_the_manifest_means(three, rows, expected):
    lines = [f"{name},{row},NA" for name, row in zip("abc", rows, strict=True)]
    (three / "list.csv").write_text("\n".join(["path,subject,visit,date,series", *lines]))
    assert not batch(three / "list.csv", three / "out", workers=1).failures
    pairs = [(row["baseline_study"], row["study"], row["years"]) for row in table(three / "out", "changes")]
    assert list(dict.fromkeys(pairs)) == expected


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    root = tmp_path_factory.mktemp("three")
    for name in "abc":
        exam(root / name)
    return root
