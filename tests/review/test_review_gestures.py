"""A reader's gestures in a browser, on one small study, and what they leave in the outputs."""

import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from browsing import on_screen, opened, served
from pydicom import dcmread
from runs import require, results_in
from studies import LUMEN_MM, OUTER_MM, classic, neck_scan, store

from polarwall import read
from polarwall.core.artery import Verdict

require("flask", "filelock", "playwright")
from flask import request  # noqa: E402
from playwright.sync_api import expect  # noqa: E402
from reviews import TOKEN, Tab, centres, forked, round_session  # noqa: E402

from polarwall.review.routes import study_app  # noqa: E402


class Reader:
    def __init__(self, page, session, link):
        self.page, self.session, self.link = page, session, link

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def saved(self, count):
        """The arteries, once the page says that so many edits are saved."""
        expect(self.page.locator("#saving")).to_contain_text(f"✓ {count} edit")
        return self.session.analysis.arteries

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def pull(self, from_mm, to_mm):
        self.drag(on_screen(self.page, "#section", *from_mm), on_screen(self.page, "#section", *to_mm))

    def click_lumen(self, lumen, index):
        """In the open dialog's slices."""
        (point,) = centres(neck_scan(), lumen, [index])
        to_index = self.page.evaluate("JSON.parse(document.getElementById('data').textContent).neck.to_index")
        picture, row, column = np.array(to_index) @ [*point, 1]
        self.page.fill("#slice", str(round(picture)))
        self.page.mouse.click(*on_screen(self.page, "#slices", column + 0.5, row + 0.5))

    def add(self, lumen, slices, name=None):
        self.page.click("#add")
        for index in slices:
            self.click_lumen(lumen, index)
        self.page.select_option("#adding [name=side]", "left" if lumen == "left" else "right")
        if name:
            self.page.select_option("#adding [name=name]", name)
        self.page.click("#adding .main")

    def finish(self):
        self.page.click("#finish")
        self.page.click("#finishing .main")
        expect(self.page.locator("#saving")).to_contain_text("Finished")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    scan = read(store(classic(neck_scan()), root / "in"))
    forked(scan).save(root / "out")
    return scan, root / "out"


@contextmanager
def reading(browser, scan, out, name="A Reader", **device):
    """While its `link` is cleared, no answer reaches the page."""
    session, link = round_session(out, scan, name), threading.Event()
    app = study_app(session, TOKEN, on_finish=lambda: None)
    app.after_request(lambda response: (request.method == "GET" or link.wait(30)) and response)
    link.set()
    with served(app) as address, opened(browser, f"{address}?token={TOKEN}", ["422", "428"], **device) as page:
        reader = Reader(page, session, link)
        reader.press("End", "n")  # From the doubtful left carotid, where the page opens, to the marked ICA section.
        yield reader


@pytest.fixture
def open_review(browser, study, tmp_path):
    shutil.copytree(study[1], tmp_path, dirs_exist_ok=True)
    return partial(reading, browser, study[0], tmp_path)


@pytest.fixture
def reader(open_review):
    with open_review() as reader:
        yield reader


def verdicts(artery):
    return "".join(section.verdict[0] for section in artery.sections)


def radii_mm(section, boundary="outer_mm"):
    return np.linalg.norm(getattr(section, boundary) - section.centre_mm, axis=1)


def test_an_artery_that_is_added_over_another_counts_no_stretch_twice(reader):
    before = reader.session.analysis
    for count, name in enumerate(["ICA", None], 1):  # The second has the default name.
        reader.add("internal", [0, 5, 6, 11], name)
        arteries = reader.saved(count)
        assert [(a.name, len(a.sections)) for a in arteries] == [(a.name, len(a.sections)) for a in before.arteries]
        common, expected = reader.session.analysis.summary(arteries[0]), before.summary(before.arteries[0])
        assert common.wall_volume_mm3 == pytest.approx(expected.wall_volume_mm3, rel=0.001)
        assert arteries[1].sections[0].position_mm == pytest.approx(1, abs=0.05)


def test_the_bifurcation_on_its_own_section_changes_nothing(reader):
    reader.press("ArrowLeft")
    expect(reader.page.locator("#place")).to_contain_text("Right ICA +1.0 mm")
    with reader.page.expect_response("**/edit/bifurcation*"):
        reader.page.click("#bifurcation")
    assert reader.session.analysis.arteries == reader.session.before.arteries


def test_what_a_reader_drew_or_added_is_not_exported_as_automatic(reader, tmp_path):
    reader.add("left", [2, 4])
    reader.saved(1)
    reader.page.click("#tabs button >> nth=0")
    reader.press("Home")
    reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
    reader.press("x", "ArrowLeft", "a")
    assert verdicts(reader.saved(4)[0]) == "euuuuu"
    reader.finish()
    kinds = [segment.SegmentAlgorithmType for segment in dcmread(tmp_path / "dicom" / "seg.dcm").SegmentSequence]
    assert kinds[::2] == kinds[1::2] == ["SEMIAUTOMATIC", "AUTOMATIC", "AUTOMATIC", "SEMIAUTOMATIC"]


@pytest.mark.firefox_too
def test_keys_and_drags_during_a_save_are_all_saved(reader):
    reader.link.clear()
    reader.press("Home", "a", "ArrowRight", "x")
    reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
    reader.pull((-OUTER_MM, 0), (-OUTER_MM - 2, 0))
    reader.press("ArrowRight", "x", "u")
    expect(reader.page.locator("#saving")).to_have_text("Saving…")
    reader.page.mouse.move(*on_screen(reader.page, "#section", 0, LUMEN_MM))
    reader.press("ArrowRight")
    reader.page.mouse.down()
    with reader.page.expect_response("**/edit/judge*"):  # The first answer comes in the middle of this drag.
        reader.link.set()
    reader.page.mouse.move(*on_screen(reader.page, "#section", 0, LUMEN_MM - 1), steps=2)
    reader.page.mouse.up()
    common = reader.saved(5)[0]
    assert verdicts(common) == "aureue"
    assert radii_mm(common.sections[3])[[0, 32]] == pytest.approx([OUTER_MM + 1, OUTER_MM + 2], abs=0.1)


def test_a_refused_edit_says_what_else_was_not_saved(reader):
    reader.link.clear()
    reader.press("t")
    reader.page.click("#bifurcation")  # On the ECA.
    reader.press("x")
    reader.link.set()
    expect(reader.page.locator("#refusal")).to_contain_text("The 1 edit after it went unsaved too")
    expect(reader.page.locator("#state")).not_to_contain_text("Rejected")
    assert not reader.session.edits


def test_a_double_click_rejects_one_section_and_a_drag_does_not_bring_it_back(reader, browser_name):
    reader.press("Home")
    if browser_name == "chromium":
        reader.page.dblclick("#reject")
    else:  # Firefox's driver would send two single clicks.
        reader.page.click("#reject")
        reader.page.dispatch_event("#reject", "click", {"detail": 2})
    reader.press("Home")
    reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
    reader.press("End", "a")
    assert [verdicts(artery) for artery in reader.saved(2)[:2]] == ["ruuuuu", "uuuuua"]
    assert "is rejected" in Tab(study_app(reader.session, TOKEN, None)).drag((0, 0), outer_mm=1, status=422)


def test_adding_keeps_corrected_contours_on_its_lumen_and_asks_before_it_discards_others(reader):
    reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
    drawn = reader.saved(1)[1].sections[1]
    reader.add("internal", [6, 11], "ICA")
    assert np.array_equal(reader.saved(2)[1].sections[1].outer_mm, drawn.outer_mm)
    reader.add("vein", [6, 11], "ICA")
    expect(reader.page.locator("#refusal")).to_contain_text("replaces 1 section that a reader has corrected")
    assert len(reader.session.edits) == 2
    reader.page.click("#refusal button")
    assert verdicts(reader.saved(3)[1]) == "uuuuuu"


def test_every_sign_off_stays_and_only_a_study_with_no_mark_left_is_verified(open_review, study, tmp_path):
    def sr():
        return dcmread(tmp_path / "dicom" / "sr.dcm")

    with open_review("First") as reader:
        reader.press("a")
        reader.finish()
    assert (sr().VerificationFlag, "in doubt throughout" in sr().to_json()) == ("UNVERIFIED", True)
    with open_review("Second") as reader:
        reader.press("Home", "Shift+End", "a")
        reader.finish()
    assert (sr().VerificationFlag, "in doubt throughout" in sr().to_json()) == ("VERIFIED", False)
    Tab.of(tmp_path, study[0], "Third").post("finish")
    assert [each.VerifyingObserverName for each in sr().VerifyingObserverSequence] == ["Third", "Second"]
    assert [each["reader"] for each in results_in(tmp_path)["review"]["earlier_sign_offs"]] == ["First", "Second"]
    assert all(f"Reviewed by {name}" in (tmp_path / "report.html").read_text("utf-8") for name in ("First", "Third"))


def test_a_warning_is_in_view_while_it_holds_and_is_repeated_before_finishing(reader):
    page = reader.page
    expect(page.locator("#warnings")).to_contain_text("in doubt throughout")
    expect(page.locator("#warnings")).to_be_in_viewport()
    page.click("#finish")
    expect(page.locator("#cautions")).to_contain_text("in doubt throughout")
    reader.press("Escape")
    top = page.locator("#section").bounding_box()["y"]
    page.click("#tabs button >> nth=2")
    reader.press("Home", "Shift+End", "a")
    expect(page.locator("#warnings")).to_be_hidden()
    assert page.locator("#section").bounding_box()["y"] == pytest.approx(top, abs=1)


def test_a_whole_contour_moves_with_shift_and_a_whole_stretch_with_a_key(reader):
    reader.press("Home")
    reader.page.keyboard.down("Shift")
    reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
    reader.page.keyboard.up("Shift")
    reader.press("Shift+ArrowRight", "Shift+ArrowRight", "1", "1")
    common = reader.saved(3)[0]
    assert radii_mm(common.sections[0]) == pytest.approx(OUTER_MM + 1, abs=0.1)
    lumens_mm = np.array([radii_mm(section, "lumen_mm") for section in common.sections])
    assert np.abs(lumens_mm.T - (LUMEN_MM - 0.2 * (np.arange(6) < 3))).max() < 0.02


def test_in_a_3d_scan_a_drag_spreads_to_its_neighbours_unless_that_is_turned_off(browser, tmp_path):
    analysis = forked(neck_scan(slice_mm=1.0))
    analysis.save(tmp_path)
    with reading(browser, analysis.scan, tmp_path) as reader:
        reader.press("Home")
        reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
        reader.press("End", "s")
        reader.pull((OUTER_MM, 0), (OUTER_MM + 1, 0))
        common, internal, *_ = reader.saved(2)
        assert radii_mm(common.sections[1]).max() > OUTER_MM + 0.5
        assert radii_mm(internal.sections[-2]).max() == pytest.approx(OUTER_MM, abs=0.1)
        reader.press("Home", "ArrowRight")
        expect(reader.page.locator("#state")).to_contain_text("Follows an edit")


def test_an_automatic_contour_with_a_loop_in_it_can_be_corrected(browser, tmp_path):
    analysis = forked(neck_scan())
    section = analysis.arteries[0].sections[0]
    lumen_mm = section.lumen_mm[[*range(10), 11, 10, *range(12, 64)]]
    lumen_mm[10:12] += 0.1 * (lumen_mm[10:12] - section.centre_mm)
    looped = replace(analysis.arteries[0], sections=(replace(section, lumen_mm=lumen_mm),))
    replace(analysis, arteries=(looped,)).save(tmp_path)
    with reading(browser, analysis.scan, tmp_path) as reader:
        reader.press("4")
        assert radii_mm(reader.saved(1)[0].sections[0]) == pytest.approx(OUTER_MM + 0.1, abs=0.05)


@pytest.mark.firefox_too
def test_a_stroke_in_the_straightened_view_redraws_the_sections_that_it_passes(reader):
    view = reader.page.locator(".shown .straightened > svg")
    reader.page.fill(".shown .straightened input", "0")
    to_screen = """(svg, [along, across]) => {
        const point = new DOMPoint(svg.scale("x").apply(along), svg.scale("y").apply(across));
        return (({ x, y }) => [x, y])(point.matrixTransform(svg.getScreenCTM()));
    }"""
    reader.drag(view.evaluate(to_screen, [-9, -OUTER_MM]), view.evaluate(to_screen, [-1, -OUTER_MM - 2]))
    common = reader.saved(1)[0]
    assert verdicts(common) == "ueeeee"
    pulled, opposite = np.array([radii_mm(section)[[32, 0]] for section in common.sections[1:]]).T
    assert (pulled, opposite) == (
        pytest.approx(OUTER_MM + np.arange(5) / 2, abs=0.15),
        pytest.approx(OUTER_MM, abs=0.02),
    )


@pytest.mark.firefox_too
def test_one_click_repairs_a_track_in_slices_that_zoom_and_name_the_arteries(reader):
    reader.add("vein", [8, 9], "ICA")
    reader.saved(1)
    reader.press("r")
    expect(reader.page.locator("#slices text")).to_contain_text(["ICA", "ECA", "carotid"])
    ring = reader.page.locator("#slices circle").first
    width = ring.bounding_box()["width"]
    reader.page.fill("#slices-zoom", "1.5")
    assert ring.bounding_box()["width"] > 1.3 * width
    reader.click_lumen("internal", 9)
    found = [section.centre_mm for section in reader.saved(2)[1].sections]
    assert np.abs(found - centres(neck_scan(), "internal", range(6, 12))).max() < 0.05


@pytest.mark.firefox_too
def test_an_unreadable_side_needs_a_reason_and_gives_no_numbers(reader, tmp_path):
    page = reader.page
    page.click("#grade-left")
    page.select_option("#grading select", "unreadable")
    page.click("#grading .main")
    expect(page.locator("#refusal")).to_contain_text("Say why")
    page.locator("#grading input").press_sequentially("ax <b>motion")
    reader.press("Enter")
    assert {section.verdict for section in reader.saved(1)[3].sections} == {Verdict.REJECTED}
    page.click("#tabs button >> nth=2")
    reader.press("a")
    expect(page.locator("#refusal")).to_contain_text("graded unreadable")
    reader.finish()
    results = results_in(tmp_path)
    assert results["warnings"] == ["A reader graded the left side unreadable: ax <b>motion."]
    assert results["review"]["grades"] == [{"side": "left", "quality": "unreadable", "reason": "ax <b>motion"}]
    assert results["arteries"][3]["summary"]["wall_volume_mm3"] is None
