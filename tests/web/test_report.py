import re
from dataclasses import replace

import numpy as np
import pytest
from browsing import TABLET, crowded, on_screen, opened
from runs import require
from studies import PATIENT, WEIGHTS, analysis_of, classic, neck_scan, oblique_scan, store, tube, turned

from polarwall import Analysis, Scan, Settings, read
from polarwall.core.artery import Name, Reason, Side, Verdict
from polarwall.core.geometry import BACK, HEAD, LEFT
from polarwall.outputs.saved import read_results

require("playwright")
from playwright.sync_api import expect  # noqa: E402

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;{{7*7}}"
PLAQUE = 7  # The index of the right artery's one thick section, which lies at +3 mm.


def report_of(analysis, folder):
    analysis.save(folder)
    return (folder / "report.html").as_uri()


def with_plaque(section):
    """1.5 mm more wall at the back."""
    outward = (section.outer_mm - section.centre_mm) / 4.5
    return replace(section, outer_mm=section.outer_mm + 1.5 * outward * (outward @ BACK).clip(0)[:, None] ** 4)


def neck():
    """A right CCA and ICA with a plaque, a left ECA with two marks, and a bright rod 6 mm left of the right artery."""
    grid = oblique_scan((150, 70, 24), (0.5, 0.55, 2.0)).grid
    points = grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1)) - grid.middle_mm
    voxels = 100 + 900 * (np.linalg.norm(points[..., :2] - [-9, 0], axis=-1) < 1.2)
    line = grid.middle_mm + np.outer(np.arange(-11, 12, 2), HEAD)
    right = tube(Side.RIGHT, Name.CCA, line - 15 * LEFT, HEAD, length_mm=2.0)
    sections = [replace(each, position_mm=each.position_mm - 11) for each in right.sections]
    sections[PLAQUE] = with_plaque(sections[PLAQUE])
    arteries = (
        replace(right, sections=tuple(sections[:6]), from_bifurcation=True),
        replace(right, name=Name.ICA, sections=tuple(sections[6:]), from_bifurcation=True),
        tube(Side.LEFT, Name.ECA, line + 15 * LEFT, HEAD, length_mm=2.0, marked=(2, 9)),
    )
    return Analysis(Scan(voxels.astype(np.uint16), grid.affine), arteries, Settings(), WEIGHTS, ("A warning.",))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return report_of(neck(), tmp_path_factory.mktemp("report"))


def grey_at(page, x_mm, y_mm):
    read_pixel = """(element, [x, y]) => {
        const [canvas, box] = [element.querySelector("canvas"), element.querySelector("svg").viewBox.baseVal];
        const scale = canvas.width / box.width;
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d"); // Rereading one logs a warning.
        copy.drawImage(canvas, 0, 0);
        return copy.getImageData((x - box.x) * scale, (y - box.y) * scale, 1, 1).data[0];
    }"""
    return page.locator("#section").evaluate(read_pixel, [x_mm, y_mm])


def test_key_numbers_and_warnings_come_first_and_need_no_script(browser, report):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(report)
    expect(page.locator("#numbers .warning")).to_contain_text("A warning.")
    expect(page.locator("#right .finding").first).to_contain_text(re.compile(r"3\.0 ± \d\.\d\s+mm\s+ICA at \+3 mm"))
    expect(page.locator("#right > table tr").nth(1)).to_contain_text(re.compile(r"CCA\s+12\s+1\.50 ± "))
    expect(page.locator("#left .chip")).to_contain_text("2 sections to check")
    expect(page.locator("footer.screen")).to_contain_text(WEIGHTS.trained_on)


def test_keys_step_through_the_sections_and_jump_to_the_marked_ones(browser, report):
    with opened(browser, report) as page:
        expect(page.locator("#place")).to_have_text("Right ICA\n+3.0 mm · 8 of 12")
        for key, place in (
            ("ArrowLeft", "Right ICA +1.0 mm"),
            ("ArrowDown", "Right CCA −1.0 mm"),
            ("ArrowRight", "Right ICA +1.0 mm"),
            ("n", "Left ECA 4.0 mm"),
            ("N", "Left ECA 18.0 mm"),
            ("n", "Left ECA 4.0 mm"),
        ):
            page.keyboard.press(key)
            expect(page.locator("#place")).to_contain_text(place)
        expect(page.locator("#state")).to_contain_text(f"Marked {Reason.UNCERTAIN} {Reason.CUT}")
        expect(page.locator("[data-measure=lumen_area_mm2]")).to_contain_text("28 ±")
        expect(page.locator(".track.shown h2")).to_have_text("Left ECA")
        for shown in (False, True):
            page.keyboard.press("c")
            expect(page.locator("#section .lumen")).to_be_visible(visible=shown)


def test_a_click_on_a_plot_or_a_key_number_goes_to_its_section(browser, report):
    with opened(browser, report) as page:
        tick = page.locator(".shown .area [aria-label='x-axis tick label'] text", has_text="−5")
        tick.scroll_into_view_if_needed()
        box = tick.bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] - 40)
        expect(page.locator("#place")).to_contain_text("Right CCA −5.0 mm")
        page.locator("#right .finding").first.click()
        expect(page.locator("#place")).to_contain_text("Right ICA +3.0 mm")


def test_the_picture_lies_as_its_letters_say_and_follows_window_and_level(browser, tmp_path):
    analysis = neck()
    analysis = replace(analysis, scan=turned(analysis.scan, (2, 1, 0), (True, False, True)))
    with opened(browser, report_of(analysis, tmp_path)) as page:
        page.locator("#section").scroll_into_view_if_needed()
        letters = {each.text_content(): each.bounding_box() for each in page.locator("#section text").all()}
        assert letters["R"]["x"] < letters["L"]["x"] and letters["A"]["y"] < letters["P"]["y"]
        assert grey_at(page, 6, 0) == 255 > grey_at(page, -6, 0) + 80
        outer = page.locator("#section .outer").evaluate("path => (({y, height}) => [y, y + height])(path.getBBox())")
        assert outer == pytest.approx([-4.5, 6], abs=0.02)
        before, (x, y) = grey_at(page, -6, 0), on_screen(page, "#section", 0, 0)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y - 100)
        page.mouse.up()
        assert grey_at(page, -6, 0) > before + 60


def test_the_unrolled_map_shows_the_plaque_where_it_is(browser, report):
    brightest = """async (image) => {
        const bitmap = await createImageBitmap(image);
        const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
        context.drawImage(bitmap, 0, 0);
        const greens = context.getImageData(0, 0, bitmap.width, bitmap.height).data.filter((_, at) => at % 4 === 1);
        const at = greens.indexOf(greens.reduce((a, b) => Math.max(a, b)));
        return [(at % bitmap.width) / bitmap.width, at / greens.length];
    }"""
    with opened(browser, report) as page:
        along, around = page.locator(".shown .unrolled image").evaluate(brightest)
        labels = page.locator(".shown .unrolled [aria-label='y-axis tick label'] text").all_text_contents()
    assert along == pytest.approx((PLAQUE + 0.5) / 12, abs=0.01)
    assert labels[round(around * 4)] == "P"


@pytest.mark.chromium_only
def test_every_artery_is_printed(browser, report):
    with opened(browser, report) as page:
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 2
        page.emulate_media(media="print")
        expect(page.locator(".track h2:visible")).to_have_text(["Right CCA–ICA", "Left ECA"])
        expect(page.locator(".track image:visible")).to_have_count(4)
        expect(page.locator("#viewer")).to_be_hidden()


@pytest.mark.chromium_only
def test_a_finger_on_the_section_scrolls_the_page_and_leaves_the_window_alone(browser, report):
    with opened(browser, report, viewport=TABLET, has_touch=True) as page:
        page.locator("#section").scroll_into_view_if_needed()
        levels, scrolled = page.inner_text("#levels"), page.evaluate("scrollY")
        x, y = on_screen(page, "#section", 0, 0)
        finger = page.context.new_cdp_session(page)
        for kind, down in (("touchStart", 0), *(("touchMove", down) for down in range(30, 151, 30)), ("touchEnd", 150)):
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y + down}]})
        page.wait_for_function("(before) => scrollY < before - 50", arg=scrolled)
        assert page.inner_text("#levels") == levels


def test_no_labels_run_together_on_a_tablet(browser, report):
    with opened(browser, report, viewport=TABLET) as page:
        assert not crowded(page, "#measures dt, #measures dd, #viewer button, #tabs button, th, td, header .chip")
        assert page.locator(".shown .area > svg").evaluate("svg => svg.getScreenCTM().a") > 0.95  # Its labels' scale.


def test_a_report_says_which_study_it_is_and_leads_back_to_its_cohort(browser, tmp_path):
    (tmp_path / "index.html").write_text("<title>The cohort</title>")
    with opened(browser, report_of(neck(), tmp_path / "studies" / "Zoë_2")) as page:
        expect(page.locator("h1")).to_have_text("Zoë_2 · Carotid wall report")
        assert page.locator("#cohort:visible").evaluate("link => link.href") == (tmp_path / "index.html").as_uri()
    with opened(browser, report_of(replace(neck(), label=MARKUP), tmp_path / "alone")) as page:
        expect(page.locator("h1")).to_have_text(f"{MARKUP} · Carotid wall report")
        expect(page.locator("#cohort")).to_be_hidden()
        explained = page.inner_text("#marks").lower()
        assert not [each for each in (*Reason, *Verdict) if each not in explained and each != Verdict.UNREVIEWED]
    assert read_results(tmp_path / "alone").label == MARKUP


def test_a_coarse_scan_shows_no_number_of_the_wall(browser, tmp_path):
    with opened(browser, report_of(analysis_of(neck_scan(slice_mm=4)), tmp_path)) as page:
        expect(page.locator("#measures dd")).to_have_text(["–", "–", "–", re.compile("28 ±")])
        expect(page.locator(".shown figcaption b")).to_have_text(["Straightened, mm", "Area, mm²"])
        expect(page.locator("#numbers")).not_to_contain_text("Thickest")


@pytest.mark.parametrize("verdicts", [(), (Verdict.UNREVIEWED,), (Verdict.REJECTED,) * 2])
def test_the_smallest_results_still_open(browser, tmp_path, verdicts):
    analysis = neck()
    sections = [replace(s, verdict=v) for s, v in zip(analysis.arteries[0].sections, verdicts, strict=False)]
    arteries = (replace(analysis.arteries[0], sections=tuple(sections)),) if sections else ()
    with opened(browser, report_of(replace(analysis, arteries=arteries), tmp_path)) as page:
        expect(page.locator("#left")).to_contain_text("No artery was outlined")
        expect(page.locator("#section")).to_be_visible(visible=bool(verdicts))


def test_markup_in_a_header_is_text_and_the_patient_is_absent(browser, tmp_path):
    images = classic(neck_scan(), SeriesDescription=MARKUP)
    analysis = replace(analysis_of(read(store(images, tmp_path / "Secret Name"))), warnings=(MARKUP,))
    with opened(browser, report_of(analysis, tmp_path / "out")) as page:
        expect(page.locator(".facts")).to_contain_text(MARKUP)
        expect(page.locator("#numbers .warning")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
    text = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert not [secret for secret in ("Secret", *PATIENT.values()) if secret in text]


def test_the_report_of_a_whole_neck_is_small_enough_to_mail(tmp_path):
    """More sections than a 3D-MERGE study has, on a grid as wide and as long."""
    scan = oblique_scan((180, 26, 180), (1.2, 1.2, 1.2), degrees=(0, 0, 0))
    line = scan.grid.middle_mm + np.outer(np.arange(-62.5, 62.5), HEAD)
    places = zip((-30, -15, 15, 30), np.repeat(list(Side), 2), (Name.ICA, Name.ECA) * 2, strict=True)
    arteries = tuple(tube(Side(side), name, line + x * LEFT, HEAD) for x, side, name in places)
    Analysis(scan, arteries, Settings(), WEIGHTS).save(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 8e6
