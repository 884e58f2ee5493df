"""The contrasts in the report and the editor, in Chromium."""

import shutil

import exams
import nibabel as nib
import numpy as np
import pytest
from browsing import chromium, on_screen, opened, served
from exams import BLEEDS
from runs import require, results_in

from polarwall import InputError

require("flask", "filelock", "playwright")
from playwright.sync_api import expect  # noqa: E402
from reviews import TOKEN, Tab, rows_in  # noqa: E402

from polarwall.review.routes import study_app  # noqa: E402
from polarwall.review.session import Session  # noqa: E402
from polarwall.review.start import analysed_scan  # noqa: E402

browser = pytest.fixture(chromium, scope="module", name="browser")
T2 = '.tile[data-contrast="t2"]'


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(exams.result(), tmp_path / "out")


def drag(page, tile, *points_mm):
    page.hover(tile)  # This waits for the page to stop gliding towards a finding.
    first, *others = (on_screen(page, tile, *point) for point in points_mm)
    page.mouse.move(*first)
    page.mouse.down()
    for point in others:
        page.mouse.move(*point)
    page.mouse.up()


def test_the_report_shows_every_contrast_at_one_place_and_zoom(browser):
    with opened(browser, (exams.result() / "report.html").as_uri()) as page:
        expect(page.locator(".tile .outer")).to_have_count(6)
        expect(page.locator(".tile circle.muscle")).to_have_count(6)
        expect(page.locator(f"#{BLEEDS} .plaque")).to_contain_text("Plaque-RADS at least 4a")
        expect(page.locator("#series")).to_contain_text("(T2 TSE) is the T2")
        page.click(f"#{BLEEDS} .finding")
        page.keyboard.press("ArrowRight")
        page.locator("#zoom").fill("1.1")
        boxes = page.locator(".tile svg, #section svg").evaluate_all(
            "all => all.map(each => each.getAttribute('viewBox'))"
        )
        assert len(set(boxes)) == 1
        assert float(boxes[0].split(",")[2]) == pytest.approx(32 / 1.1)
        expect(page.locator(".tile .haemorrhage.counted")).to_have_count(6)
        expect(page.locator(".state-plaque").first).to_be_hidden()


def test_a_reader_marks_nudges_samples_and_states(browser, folder):
    session = Session(folder, analysed_scan(exams.source(), folder), None, "A Reader")
    with (
        served(study_app(session, TOKEN, lambda: None)) as address,
        opened(browser, f"{address}?token={TOKEN}") as page,
    ):

        def saved(count):
            expect(page.locator("#saving")).to_contain_text(f"{count} edit")

        page.click(f"#{BLEEDS} .finding")
        page.select_option("#component", "core")
        page.keyboard.press("Home")
        page.keyboard.press("Shift+End")
        page.click("#mark-accept")
        saved(1)
        page.click(f"#{BLEEDS} .finding")
        page.select_option("#component", "ulcer")
        page.click("button[data-tool=draw]")
        drag(page, T2, (-1, -1), (1, -1), (1, 1), (-1, 1))
        saved(2)
        page.click("button[data-tool=erase]")
        drag(page, T2, (0, -2), (2, -2), (2, 2), (0, 2))
        saved(3)
        page.click("button[data-tool=nudge]")
        drag(page, T2, (0, 0), (1, 0))
        saved(4)
        page.click("button[data-tool=muscle]")
        page.mouse.click(*on_screen(page, T2, 0, 9))
        saved(5)
        page.click(f"#{BLEEDS} .state-plaque")
        page.select_option("#stating select", "ruptured")
        page.click("#stating .main")
        expect(page.locator(f"#{BLEEDS} .plaque b")).to_have_text("Plaque-RADS 4b")
        page.click("#finish")
        page.click("#finishing .main")
        expect(page.locator("#saving")).to_contain_text("Finished")

    pairs = [pair for pair in zip(rows_in(exams.result()), rows_in(folder), strict=True) if pair[0]["side"] == BLEEDS]
    proposed = sum(float(before["core_proposed_area_mm2"] or 0) for before, _ in pairs)
    assert sum(float(after["core_area_mm2"] or 0) for _, after in pairs) == pytest.approx(proposed, rel=0.1)
    ((before, after),) = (pair for pair in pairs if pair[1]["ulcer_area_mm2"])
    assert float(after["ulcer_area_mm2"]) - float(before["ulcer_proposed_area_mm2"]) == pytest.approx(2, abs=0.3)
    assert after["t1_mean_ratio"] != before["t1_mean_ratio"]
    assert {1, 3, 4} <= set(np.unique(nib.load(folder / "components.nii.gz").dataobj))

    results = results_in(folder)
    (nudged,) = results["review"]["plaque"]["registrations"]
    automatic = exams.analysis().plaque.composer.registration(BLEEDS, "t2").matrix
    assert np.linalg.solve(automatic, nudged["matrix"])[:3, 3] == pytest.approx([-1, 0, 0], abs=0.25)
    assert {each["plaque"]["plaque_rads_category"] for each in results["arteries"] if each["side"] == BLEEDS} == {"4b"}
    assert Session(folder, session.before.scan, None, "Another").analysis.plaque.rads[BLEEDS].category == "4b"


def test_plaque_edits_resume_undo_and_refuse_nonsense(folder):
    scan = exams.analysis().scan
    Tab.of(folder, scan).post("edit/plaque", side=BLEEDS, cap="thin", ulcer=False, thrombus=True)
    tab = Tab.of(folder, scan)
    assert [each["thrombus"] for each in tab.state["statements"]] == [True]
    assert "at most" in tab.post("edit/nudge", 422, section=[0, 0], contrast="t2", by_mm=[40, 0, 0])
    assert "no other series" in tab.post("edit/nudge", 422, section=[0, 0], contrast="t1", by_mm=[1, 0, 0])
    assert "loop" in tab.post("edit/mark", 422, sections=[[0, 0]], component="core", action="draw", outline_mm=[1, 2])
    tab.post("undo")
    assert "at least 4a" in tab.state["numbers"]
    with pytest.raises(InputError, match="the input lacks"):
        analysed_scan(exams.source(), folder, contrasts="3")
