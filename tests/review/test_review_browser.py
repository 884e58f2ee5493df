"""`polarwall review` as a reader uses it."""

from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from browsing import on_screen, opened, reviewing, served
from necks import polarwall, straight_tube
from pydicom import dcmread
from runs import python, require, results_in
from studies import OUTER_MM, analysis_of, classic, neck_scan, store
from typer.testing import CliRunner

from polarwall import InputError, NoArteryError, pipeline, read
from polarwall.cli import app

require("flask", "filelock", "playwright")
from playwright.sync_api import expect  # noqa: E402
from reviews import TOKEN, Tab, column, rows_in  # noqa: E402

from polarwall.review import server  # noqa: E402

MARKED = 7  # The row of the one marked section, and its slice.
NAME = "Zoë <i>R</i>"


@pytest.fixture
def study(tmp_path):
    source = store(classic(neck_scan()), tmp_path / "in")
    analysis_of(read(source)).save(tmp_path / "out")
    return source, tmp_path / "out"


def pull_outer_wall(page, by_mm):
    page.mouse.move(*on_screen(page, "#section", OUTER_MM, 0))
    page.mouse.down()
    page.mouse.move(*on_screen(page, "#section", OUTER_MM + by_mm, 0), steps=3)
    page.mouse.up()


def finish(page):
    page.click("#finish")
    page.click("#finishing .main")
    expect(page.locator("#saving")).to_contain_text("Finished")


def wall_voxels_by_slice(folder):
    """Of the right ICA."""
    seg = hd.seg.segread(folder / "dicom" / "seg.dcm")
    sources = [image.ReferencedSOPInstanceUID for image in seg.SourceImageSequence]
    wanted = seg.get_segment_numbers(segment_label="right ICA wall")
    return seg.get_pixels_by_source_instance(sources, segment_numbers=wanted).sum(axis=(1, 2, 3)).astype(int)


def max_thickness_in_sr(folder):
    """Of the right ICA."""
    groups = hd.sr.srread(folder / "dicom" / "sr.dcm").content.get_volumetric_roi_measurement_groups()
    group = next(each for each in groups if each.tracking_identifier == "right ICA wall")
    return next(each.value for each in group.get_measurements() if each.name.meaning == "Maximum wall thickness")


def test_a_dragged_contour_survives_a_reload_and_a_kill_and_reaches_every_output(browser, study):
    source, out = study
    voxels_before = wall_voxels_by_slice(out)
    with reviewing(source, out) as (process, address), opened(browser, address, ["ERR_CONNECTION"]) as page:
        expect(page.locator("#state")).to_contain_text("Marked")
        pull_outer_wall(page, 2)
        expect(page.locator("#saving")).to_contain_text("1 edit saved")
        page.reload()
        expect(page.locator("#state")).to_contain_text("Edited")
        second = polarwall("review", source, "-o", out, "--no-browser")
        assert (second.returncode, "open in another" in second.stderr) == (3, True)
        process.kill()
        process.wait()
        page.keyboard.press("x")
        expect(page.locator("#refusal")).to_contain_text("not answering")
    overwriting = polarwall("analyze", source, "-o", out, "--overwrite")
    assert (overwriting.returncode, "reader's corrections" in overwriting.stderr) == (3, True)

    with reviewing(source, out, "--reader", NAME) as (process, address), opened(browser, address) as page:
        expect(page.locator("#saving")).to_contain_text("1 edit saved")
        expect(page.locator("#finishing b")).to_have_text(NAME)
        finish(page)
        assert process.wait(timeout=60) == 0
    rows = rows_in(out)
    assert [index for index, row in enumerate(rows) if row["verdict"] != "unreviewed"] == [MARKED]
    # A bump of 2 mm with a Gaussian's width of 0.4 radians, on a circle of 4.5 mm.
    added_mm2 = OUTER_MM * 2 * 0.4 * np.sqrt(2 * np.pi) + 2**2 / 2 * 0.4 * np.sqrt(np.pi)
    assert np.diff(column(rows, "wall_area_mm2"))[MARKED - 1] == pytest.approx(added_mm2, rel=0.05)
    added = wall_voxels_by_slice(out) - voxels_before
    assert (np.count_nonzero(added), added.sum() * 0.6 * 0.5) == (1, pytest.approx(added_mm2, rel=0.2))
    assert max_thickness_in_sr(out) == float(rows[MARKED]["max_thickness_mm"]) > 2
    assert dcmread(out / "dicom" / "sr.dcm").VerifyingObserverSequence[0].VerifyingObserverName == NAME
    assert not [path for path in out.iterdir() if "review" in path.name]


def test_verdicts_names_and_undo_from_two_tabs(browser, study):
    source, out = study
    with (
        served(Tab.of(out, read(source)).app) as address,
        opened(browser, f"{address}?token={TOKEN}") as page,
        opened(browser, f"{address}?token={TOKEN}", ["409"]) as other,
    ):
        page.keyboard.press("a")
        expect(page.locator("#place")).to_contain_text("Right ICA 4.0 mm")
        other.keyboard.press("x")
        expect(other.locator("#refusal")).to_contain_text("changed in another tab")
        other.click("#refusal button")
        expect(other.locator("#saving")).to_contain_text("1 edit saved")

        for key in ("Shift+ArrowRight", "Shift+ArrowRight", "x"):
            page.keyboard.press(key)
        expect(page.locator("#state")).to_contain_text("Rejected")
        page.keyboard.press("t")
        page.click("#bifurcation")
        expect(page.locator("#tabs")).to_contain_text("Left CCA–ICA")
        page.keyboard.press("Control+z")
        expect(page.locator("#tabs")).to_contain_text("Left carotid")
        page.click("#rename")
        page.select_option("#renaming [name=name]", "ECA")
        page.click("#renaming .main")
        expect(page.locator("#left > table")).to_contain_text("ECA")
        finish(page)
    rows = rows_in(out)
    assert [row["verdict"] for row in rows[6:12]] == ["unreviewed", "accepted", *["rejected"] * 3, "unreviewed"]
    assert {row["artery"] for row in rows[12:]} == {"ECA"}


def review_in_process(monkeypatch, *arguments):
    monkeypatch.setattr(server, "serve", lambda *ignored: None)
    return CliRunner().invoke(app, ["review", *map(str, arguments)], catch_exceptions=False)


def test_an_artery_is_clicked_in_where_none_was_found(browser, tmp_path, monkeypatch):
    def find_nothing(*arguments):
        raise NoArteryError("No carotid was found.")

    scan, middle, _ = straight_tube((2.0, 0.4, 0.45))
    scan = replace(scan, voxels=(scan.voxels * 500).astype(np.uint16)).reordered([2, 1, 0], [1, 1, 1])
    source, out = store(classic(scan), tmp_path / "in"), tmp_path / "out"
    monkeypatch.setattr(pipeline, "locate", find_nothing)
    review_in_process(monkeypatch, source, "-o", out)
    with reviewing(source, out) as (_, address), opened(browser, address) as page:
        expect(page.locator("#numbers .warning")).to_have_count(2)
        page.click("#add")
        box = page.locator("#slices").bounding_box()
        for keys in (["ArrowDown"] * 3, ["ArrowUp"] * 5):
            for key in keys:
                page.keyboard.press(key)
            page.locator("#slices").click(position={"x": box["width"] / 2 + 6, "y": box["height"] / 2})
        page.select_option("#adding [name=side]", "left")
        page.click("#adding .main")
        expect(page.locator("#place")).to_have_text("Left carotid\n0.0 mm · 1 of 6")
        page.keyboard.press("m")
        page.mouse.click(*on_screen(page, "#section", 0.5, 1))
        expect(page.locator("#state")).to_contain_text("Edited")
        finish(page)
    rows = rows_in(out)
    assert column(rows, "z_mm") == pytest.approx(middle[2] + np.arange(-5, 6, 2), abs=0.01)
    assert (column(rows, "x_mm"), column(rows, "y_mm")) == tuple(pytest.approx(mm, abs=0.3) for mm in middle[:2])
    assert results_in(out)["warnings"] == ["No right carotid was found."]
    assert "PredecessorDocumentsSequence" not in dcmread(out / "dicom" / "sr.dcm")


def test_a_review_of_the_wrong_scan_or_by_nobody_is_refused(study, tmp_path, monkeypatch):
    source, out = study
    scan = neck_scan()
    rescanned = store(classic(replace(scan, voxels=scan.voxels[::-1])), tmp_path / "rescanned")
    (tmp_path / "site.yaml").write_text("plane: acquired")
    for arguments, message in (
        ([rescanned], "another scan|Cannot read the scan"),
        ([store(classic(scan, number=6), tmp_path / "other")], "Cannot read the scan"),
        ([source, "--settings", tmp_path / "site.yaml"], "other settings"),
        ([source, "--reader", " "], "--reader"),
    ):
        with pytest.raises(InputError, match=message):
            review_in_process(monkeypatch, *arguments, "-o", out)


def test_without_its_extra_the_command_prints_the_install_line():
    script = "import sys; sys.modules['flask'] = None; from polarwall.cli import main; main()"
    done = python("-c", script, "review", "in", "-o", "out")
    assert (done.returncode, 'pip install ".[review]"' in done.stderr) == (3, True)
