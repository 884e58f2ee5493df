"""A blinded trial with two readers, from the batch's folder to the final reads."""

import csv
import json
import re
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from browsing import TABLET, opened, served
from runs import require, results_in
from studies import LUMEN_MM, OUTER_MM, analysis_of, classic, neck_scan, store
from typer.testing import CliRunner

from polarwall import InputError, read
from polarwall.cli import app

require("flask", "filelock", "playwright")
from playwright.sync_api import expect  # noqa: E402
from reviews import TOKEN, Tab, forked  # noqa: E402

from polarwall.review import server  # noqa: E402

VISITS = {"SubjectA_Screening": "2031-02-03", "SubjectA_MonthSix": "2031-08-09", "SubjectB_Screening": "2031-04-05"}
SECRETS = re.compile("SubjectA|SubjectB|Screening|MonthSix|2031-|Placebo", re.IGNORECASE)
QUERY = f"?token={TOKEN}"


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """As a batch leaves it. Each series' description and each study's warning give the visit away."""
    root, rows = tmp_path_factory.mktemp("trial"), ["path,subject,visit,date,arm"]
    for name, day in VISITS.items():
        scan = read(store(classic(neck_scan(3), SeriesDescription=name), root / name))
        replace(analysis_of(scan), warnings=(f"Of {name}.",)).save(root / "results" / "studies" / name)
        rows.append(",".join([name, *name.split("_"), day, "Placebo"]))
    (root / "list.csv").write_text("\n".join(rows))
    (root / "results" / "batch.json").write_text("{}")
    return root


@pytest.fixture
def root(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "trial")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def review(root, monkeypatch, work, *options):
    """Runs the command, with `work` on its application in the place of a reader."""
    monkeypatch.setattr(server, "serve", lambda make_app, *ignored: work(make_app(TOKEN, None)))
    return run("review", root / "list.csv", "-o", root / "results", *options)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_two_blinded_readers_are_compared_and_one_read_is_made_final(root, monkeypatch):
    heard, studies = [], root / "results" / "studies"

    def reading(outer_mm):
        def work(application):
            application.after_request(lambda reply: heard.append(f"{reply.headers}{reply.get_data(True)}") or reply)
            client = application.test_client()
            while "/studies/" in (address := client.get(f"/next{QUERY}").location):
                tab = Tab(application, address.partition("?")[0])
                assert {section["verdict"] for section in tab.sections()} == {"unreviewed"}
                for index in range(4):
                    tab.drag((0, index), outer_mm=outer_mm)
                tab.post("edit/grade", side="left", quality="poor" if outer_mm == 1 else "good")
                tab.post("finish")
            assert "3 of 3 finished" in client.get(address).text

        return work

    heard.append(review(root, monkeypatch, reading(0.5), "--reader", "First", "--blind", "--independent"))
    assert not any(results_in(studies / name)["review"] for name in VISITS)
    run("final", root / "results", "--reader", "first")
    heard.append(review(root, monkeypatch, reading(1.0), "--reader", "Second", "--blind", "--independent"))
    assert not SECRETS.findall(re.sub(r'"levels":"[^"]*"', "", "".join(heard)))

    run("agreement", root / "results", "-o", root / "agreement")
    found = {row["measure"]: row for row in table(root / "agreement" / "agreement.csv")}["mean_thickness_mm"]
    thickness_mm = np.array([[2, 2.5], [1.5, 1.5], [1.5, 1.5]] * 3)  # Only the right CCA was drawn.
    assert (found["first_reader"], found["arteries"]) == ("First", "9")
    assert float(found["bias"]) == pytest.approx(-0.5 / 3, abs=0.003)
    assert float(found["lower_limit"]) == pytest.approx(-0.5 / 3 - 1.96 * 0.25, abs=0.005)
    cv_percent = 100 * np.sqrt(thickness_mm.var(axis=1, ddof=1).mean()) / thickness_mm.mean()
    assert float(found["cv_percent"]) == pytest.approx(cv_percent, rel=0.01)
    arteries, readers, error = 9 / 32, 1 / 8, 1 / 32  # The mean squares of that table, worked out by hand.
    assert float(found["icc"]) == pytest.approx((arteries - error) / (arteries + error + (readers - error) / 4.5), 0.01)
    grades = {(row["reader"], row["side"], row["image_grade"]) for row in table(root / "agreement" / "reads.csv")}
    assert grades == {
        ("First", "right", ""),
        ("First", "left", "good"),
        ("Second", "right", ""),
        ("Second", "left", "poor"),
    }
    thin, thick = ((OUTER_MM + by_mm) ** 2 - LUMEN_MM**2 for by_mm in (0.5, 1))
    for row in table(root / "agreement" / "overlap.csv"):
        assert float(row["wall_dice"]) == pytest.approx((4 * 2 * thin / (thin + thick) + 10) / 14, abs=0.003)

    run("final", root / "results", "--reader", "Second", "--study", "SubjectA_MonthSix")
    assert [results_in(studies / name)["review"]["reader"] for name in VISITS] == ["First", "Second", "First"]
    assert len(list(studies.glob("*/reads/*/results.json"))) == 6
    assert Tab.of(studies / "SubjectA_MonthSix", read(root / "SubjectA_MonthSix")).sections()[0]["verdict"] == "edited"


def test_a_final_read_replaces_no_other_review_and_a_blinded_fault_names_no_visit(root, monkeypatch):
    study, scan = root / "results" / "studies" / "SubjectB_Screening", read(root / "SubjectB_Screening")
    shutil.rmtree(root / "SubjectA_MonthSix")

    def work(application):
        codes, client = json.loads((root / "results" / "blinding.json").read_text()), application.test_client()
        listed = client.get(f"/studies/{codes['SubjectA_MonthSix']}/{QUERY}", follow_redirects=True).text
        assert "cannot be opened" in listed and not SECRETS.search(listed)
        assert client.get(f"/studies/SubjectB_Screening/{QUERY}").status_code == 404
        tab = Tab(application, f"/studies/{codes['SubjectB_Screening']}/")
        tab.drag((0, 0), outer_mm=1)
        next(study.glob("reads/*/unfinished-review.jsonl")).unlink()
        assert not SECRETS.search(tab.drag((0, 1), outer_mm=1, status=422))
        tab.post("finish")

    review(root, monkeypatch, work, "--reader", "First", "--blind", "--independent")
    Tab.of(study, scan, "Second").post("finish")
    for options, message in ((["--study", study.name], "never overwritten"), ([], "has not finished")):
        with pytest.raises(InputError, match=message):
            run("final", root / "results", "--reader", "First", *options)
    with pytest.raises(InputError, match="two finished reads"):
        run("agreement", root / "results", "-o", root / "agreement")
    assert results_in(study)["review"]["reader"] == "Second"


def test_the_trial_has_the_studies_of_the_last_batch_and_finds_its_cohort(root, monkeypatch):
    """SubjectB has been withdrawn, and one of SubjectA's scans has moved since it was analysed."""
    (root / "SubjectA_MonthSix").rename(root / "moved")
    (root / "now.csv").write_text("path\nSubjectA_Screening\nmoved")
    folders = {"SubjectA_Screening": "SubjectA_Screening", "moved": "SubjectA_MonthSix"}
    (root / "results" / "batch.json").write_text(json.dumps({"cohort": str(root / "now.csv"), "folders": folders}))

    def finish_all(make_app, *ignored):
        application = make_app(TOKEN, None)
        while "/studies/" in (address := application.test_client().get(f"/next{QUERY}").location):
            Tab(application, address.partition("?")[0]).post("finish")

    monkeypatch.setattr(server, "serve", finish_all)
    run("review", root / "results", "--reader", "First", "--independent")
    assert "final in 2 of 2 studies" in run("final", root / "results", "--reader", "First")
    assert [bool(results_in(root / "results" / "studies" / name)["review"]) for name in VISITS] == [True, True, False]
    (root / "now.csv").unlink()
    with pytest.raises(InputError, match="Say where it is now"):
        run("review", root / "results")
    assert "Missing option" in run("review", root / "moved")


def test_a_worklist_goes_from_study_to_study(browser, root, monkeypatch):
    def work(application):
        with served(application) as address, opened(browser, address + QUERY) as page:
            codes = page.locator("td:first-child a").all_inner_texts()
            page.click("#next")
            expect(page.locator("h1")).to_have_text(f"{codes[0]} · Carotid wall review")
            page.wait_for_load_state()
            page.click("#finish")
            page.click("#finishing .main")
            expect(page.locator("h1")).to_have_text(f"{codes[1]} · Carotid wall review")
            page.wait_for_load_state()
            page.click("text=← Worklist")
            expect(page.locator(".facts")).to_contain_text("1 of 3 finished")

    review(root, monkeypatch, work, "--reader", "First", "--blind")


def test_two_visits_lie_side_by_side_in_hidden_order_and_step_together(browser, root, monkeypatch):
    for name in ("SubjectA_Screening", "SubjectA_MonthSix"):
        forked(read(root / name)).save(root / "results" / "studies" / name, overwrite=True)

    def work(application):
        with served(application) as address, opened(browser, address + QUERY, viewport=TABLET) as page:
            codes = page.locator("tr:has(a[href^=pair]) td:first-child a").all_inner_texts()
            page.click("a[href^=pair] >> nth=-1")
            page.wait_for_url("**/pair/**")
            first, second = frames = [page.frame_locator(f"iframe >> nth={index}") for index in (0, 1)]
            for frame, button in product(frames, ("#finish", "#reject")):
                expect(frame.locator(button)).to_be_in_viewport(ratio=0.99)
            second.locator("#on").click()
            page.keyboard.press("t")
            second.locator("#first").click()
            second.locator("#on").click()
            expect(second.locator("#place")).to_contain_text("Right CCA")
            expect(first.locator("#place")).to_have_text(second.locator("#place").text_content())
            page.uncheck("#together")
            first.locator("#last").click()
            expect(first.locator("#place")).to_contain_text("Right ICA")
            expect(second.locator("#place")).to_contain_text("Right CCA")
            for frame, code in zip(frames, codes, strict=True):
                expect(frame.locator("h1")).to_contain_text(code)
                frame.locator("#reject").click()
                expect(frame.locator("#saving")).to_contain_text("1 edit saved")

    review(root, monkeypatch, work, "--reader", "First", "--blind", "--paired")
