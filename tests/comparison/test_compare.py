import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from browsing import opened
from necks import polarwall
from studies import WEIGHTS, classic, neck_scan, store

from polarwall import Analysis, InputError, Settings, compare, read
from polarwall.comparison.changes import compare_arteries
from polarwall.comparison.writing import conclusions
from polarwall.core.artery import Artery, Name, Reason, Scores, Section, Side, Verdict
from polarwall.core.geometry import HEAD, plane_axes, ray_directions
from polarwall.core.scan import Source
from polarwall.settings import Plane
from polarwall.simulation.growth import thickened
from polarwall.simulation.neck import draw_neck
from polarwall.simulation.random_source import RandomSource

RING = ray_directions(64) @ plane_axes(HEAD)
CONTOURS = ("lumen_mm", "outer_mm")
MARKUP = "</script><img src=x onerror=alert(1)>"


def visit(seed, span_mm=(-30, 30), apart_mm=2.0, grown=(0, 0, 0), misplaced_mm=0.0, noise_mm=0.02):
    """Both sides have a bulb and a plaque. The left wall is thicker by grown[0] from position grown[1] to grown[2]."""
    rng, arteries = np.random.default_rng(seed), []
    for side in Side:
        runs = {Name.CCA: [], Name.ICA: []}
        for true_mm in np.arange(*span_mm, apart_mm) + apart_mm / 2:
            lumen_mm = 3 + 0.8 * np.exp(-(((true_mm + 3) / 5) ** 2)) + rng.normal(0, noise_mm)
            wall_mm = 1.2 + np.exp(-(((true_mm - 18) / 4) ** 2)) + rng.normal(0, noise_mm)
            wall_mm += grown[0] * (side == Side.LEFT and grown[1] < true_mm < grown[2])
            centre, position_mm = np.array([8 if side == Side.LEFT else -8, 0, true_mm]), true_mm + misplaced_mm
            contours = centre + lumen_mm * RING, centre + (lumen_mm + wall_mm) * RING
            scores = Scores(lumen_interval_mm=0.1, outer_interval_mm=0.15)
            section = Section(position_mm, apart_mm, centre, HEAD, HEAD, *contours, scores)
            runs[Name.ICA if position_mm > 0 else Name.CCA].append(section)
        arteries += [Artery(side, name, tuple(run), from_bifurcation=True) for name, run in runs.items() if run]
    scan = replace(neck_scan(), voxels=rng.random(neck_scan().voxels.shape), source=Source(contrast="T1"))
    return Analysis(scan, tuple(arteries), Settings(), WEIGHTS)


def compared(folder, before, after):
    before.save(folder / "baseline")
    after.save(folder / "follow-up")
    return compare(folder / "baseline", folder / "follow-up", folder / "out")


def table(folder, kind):
    rows = csv.DictReader((folder / "out" / "changes.csv").read_text().splitlines())
    return [row for row in rows if row["stretch"] == kind]


def with_sections(analysis, change):
    arteries = (replace(each, sections=tuple(map(change, each.sections))) for each in analysis.arteries)
    return replace(analysis, arteries=tuple(arteries))


@pytest.mark.parametrize(("seed", "apart_mm", "misplaced_mm"), [(1, 2.0, 0), (2, 1.0, 4), (3, 2.0, -6)])
@pytest.mark.parametrize("by_mm", [0.3, -0.3])
def test_a_change_is_found_where_it_is_even_if_a_bifurcation_was_misplaced(
    tmp_path, seed, apart_mm, misplaced_mm, by_mm
):
    later = visit(seed, (-26, 36), apart_mm, (by_mm, -22, -12), misplaced_mm)
    (found,) = (comparison := compared(tmp_path, visit(0), later)).findings
    assert (found.pair.side, found.artery) == (Side.LEFT, Name.CCA)
    assert comparison.finding(found) == ("thicker" if by_mm > 0 else "thinner")
    assert (found.from_mm, found.to_mm) == pytest.approx((-22, -12), abs=2)
    assert found.thickness.change == pytest.approx(by_mm, abs=0.07)
    assert found.pair.shift_mm == pytest.approx(-misplaced_mm, abs=0.5)


def test_simulated_growth_thickens_only_its_own_stretch():
    neck = draw_neck(RandomSource(1))
    later = thickened(neck, Side.LEFT, position_mm=-20, length_mm=10, by_mm=0.3)
    for old, new in zip(neck.carotids, later.carotids, strict=True):
        centres = old.main.centre_at(old.apex_mm + np.array([-35.0, -19, -5]))
        depths = (each.main.depths_mm(centres.T) for each in (old, new))
        lumen, outer = np.diff(list(depths), axis=0)[0]
        assert (lumen, outer) == (pytest.approx(0), pytest.approx([0, 0.3 * (old.side == Side.LEFT), 0], abs=1e-3))


def test_the_table_covers_only_what_both_visits_saw(tmp_path):
    def spoil(section):
        if 2 < section.position_mm < 6:
            return replace(section, verdict=Verdict.REJECTED, outer_mm=section.centre_mm + 9 * RING)
        reasons = {-5: (Reason.INTERPOLATED,), -7: (Reason.UNCERTAIN,)}
        return replace(section, reasons=reasons.get(section.position_mm, ()))

    later = with_sections(visit(1, (-20, 40), grown=(0.2, -99, 0), noise_mm=0), spoil)
    compared(tmp_path, visit(0, noise_mm=0), later)
    names = ("side", "artery", "from_mm", "to_mm", "length_mm", "marked_length_mm", "finding")
    assert [[row[name] for name in names] for row in table(tmp_path, "artery")] == [
        ["right", "CCA", "-20.0", "0.0", "18.0", "2.0", ""],
        ["right", "ICA", "0.0", "30.0", "26.0", "0.0", ""],
        ["left", "CCA", "-20.0", "0.0", "18.0", "2.0", "thicker"],
        ["left", "ICA", "0.0", "30.0", "26.0", "0.0", ""],
    ]
    row = next(
        row
        for row in table(tmp_path, "window")
        if (row["side"], row["from_mm"], row["to_mm"]) == ("left", "-20.0", "-10.0")
    )
    assert float(row["mean_thickness_mm_change"]) == pytest.approx(0.2, abs=0.002)
    assert float(row["wall_volume_mm3_change"]) == pytest.approx(10 * np.pi * (4.4**2 - 4.2**2), rel=0.02)
    assert float(row["lumen_volume_mm3_change"]) == 0
    assert 0 < float(row["mean_thickness_mm_interval"]) < float(row["limit_mm"]) < 0.2


@pytest.mark.parametrize("seed", range(1, 9))
def test_noise_alone_is_no_finding(tmp_path, seed):
    rng = np.random.default_rng(seed)
    noise_mm, span_mm = rng.uniform(0.01, 0.2), rng.uniform(-6, 6) + np.array([-30, 30])
    later = visit(seed, span_mm, misplaced_mm=rng.uniform(-3, 3), noise_mm=noise_mm)
    assert not compared(tmp_path, visit(100 + seed, noise_mm=noise_mm), later).findings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: replace(a, scan=replace(a.scan, source=Source(contrast="T2"))), "contrast: T1 and T2"),
        (lambda a: replace(a, weights=replace(WEIGHTS, sha256="cd" * 32)), "different weights"),
        (lambda a: replace(a, settings=Settings(Plane.ACQUIRED)), "settings: plane"),
        (lambda a: replace(a, scan=replace(neck_scan(4), source=a.scan.source)), "follow-up are too coarse"),
        (lambda a: replace(a, scan=replace(neck_scan(1), source=a.scan.source)), "differ in protocol"),
        (
            lambda a: replace(a, arteries=tuple(replace(x, from_bifurcation=False) for x in a.arteries)),
            "no bifurcation",
        ),
        (lambda a: replace(a, arteries=visit(1, (32, 50)).arteries), "different stretches"),
    ],
)
def test_visits_that_cannot_be_compared_are_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        compared(tmp_path, visit(0), change(visit(1)))
    assert not (tmp_path / "out").exists()


def test_visits_that_different_versions_analysed_are_refused(tmp_path):
    for name in ("a", "b"):
        visit(0, (-8, 8)).save(tmp_path / name)
    path = tmp_path / "a" / "results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": "0.0.9"}))
    with pytest.raises(InputError, match=r"different versions of polarwall, 0\.0\.9 and"):
        compare(tmp_path / "a", tmp_path / "b", tmp_path / "out")


def on_left(arteries, change):
    return [replace(a, sections=tuple(map(change, a.sections))) if a.side == Side.LEFT else a for a in arteries]


def doubtful(section):
    return replace(section, reasons=(Reason.DOUBTFUL,))


def widened(section):
    contours = {name: section.centre_mm + 1.3 * (vars(section)[name] - section.centre_mm) for name in CONTOURS}
    return replace(section, **contours)


def in_memory(before, after):
    return compare_arteries(before, after, WEIGHTS.calibration)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (doubtful, "the follow-up may show another vessel"),
        (widened, "its lumen differs so much"),
        *(
            (lambda section, by_mm=by_mm: replace(section, position_mm=section.position_mm + by_mm), "do not line up")
            for by_mm in (8, -11, 14, -20)
        ),
    ],
)
def test_a_side_that_is_in_doubt_or_does_not_line_up_gives_no_number(change, reason):
    comparison = in_memory(visit(0).arteries, on_left(visit(1).arteries, change))
    assert {stretch.pair.side for stretch in comparison.stretches} == {Side.RIGHT}
    assert [(each.startswith("The left side is not compared"), reason in each) for each in comparison.warnings] == [
        (True, True)
    ]


@pytest.mark.parametrize("grown", [(1.2, 6, 16), (2.5, -16, -8), (1.2, -4, 6)])
def test_the_alignment_does_not_slide_a_large_change_out_of_a_short_stack(grown):
    (found,) = in_memory(visit(0, (-16, 16)).arteries, visit(1, (-16, 16), grown=grown).arteries).findings
    assert found.pair.shift_mm == pytest.approx(0, abs=1)
    assert found.thickness.change == pytest.approx(grown[0] * (grown[2] - grown[1]) / 10, rel=0.15)


def test_a_doubtful_stretch_is_left_out_and_said_to_be_until_a_reader_accepts_it():
    later = visit(1, grown=(1.5, -10, 4)).arteries
    later = on_left(later, lambda section: doubtful(section) if -10 < section.position_mm < 4 else section)
    nothing, right, left = conclusions(in_memory(visit(0).arteries, later))
    assert ("not ruled out" in nothing, "from −30 to +30 mm" in right) == (True, True)
    assert "searched from −30 to −10 and +4 to +30 mm" in left
    accepted = on_left(later, lambda section: replace(section, verdict=Verdict.ACCEPTED))
    assert in_memory(visit(0).arteries, accepted).findings[0].thickness.change == pytest.approx(1.5, abs=0.05)


def test_the_detectable_change_is_found_nine_times_in_ten_by_errors_as_large_as_its_interval():
    comparison = in_memory(visit(0).arteries, visit(1).arteries)
    window = comparison.windows(comparison.pairs[0])[3]
    errors_mm = np.random.default_rng(0).normal(0, 1, 2000)
    errors_mm *= window.thickness.interval / np.quantile(np.abs(errors_mm), 0.9)
    changes = (replace(window.thickness, change=comparison.detectable_mm(window) + error) for error in errors_mm)
    found = [comparison.finding(replace(window, changes={"mean_thickness_mm": change})) for change in changes]
    assert found.count("thicker") / len(found) == pytest.approx(0.9, abs=0.02)


def test_doubts_about_the_pair_are_warnings_that_name_no_patient(tmp_path):
    def scanned(number, **tags):
        analysis = visit(number, (-8, 8))
        scan = read(store(classic(neck_scan(), number, **tags), tmp_path / str(number)))
        return replace(analysis, scan=scan, arteries=with_sections(analysis, centred(scan)).arteries[: 2 * number])

    def centred(scan):
        names = ("centre_mm", "lumen_mm", "outer_mm")
        return lambda section: replace(section, **{name: vars(section)[name] + scan.grid.middle_mm for name in names})

    comparison = compared(
        tmp_path, scanned(1, StudyDate="20240101"), scanned(2, PatientID="OTHER-ID", StudyDate="20200101")
    )
    for expected in ("same scan", "different patient IDs", "dated before", "left side is not compared"):
        assert any(expected in warning for warning in comparison.warnings), expected
    for path in (tmp_path / "out").iterdir():
        assert not [secret for secret in ("SECRET-ID", "OTHER-ID", "Secret") if secret in path.read_text("utf-8")]


def test_the_command_writes_a_page_that_opens_offline(tmp_path, browser):
    later = visit(1, grown=(0.3, -22, -12))
    replace(visit(0), warnings=("Slow flow.",)).save(tmp_path / "a")
    replace(later, scan=replace(later.scan, source=Source(contrast="T1", description=MARKUP))).save(tmp_path / "b")
    arguments = ("compare", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "b")
    assert polarwall(*arguments).stdout.startswith("Left CCA: thicker by 0.")
    assert (tmp_path / "b" / "results.json").exists()
    again = polarwall(*arguments)
    assert (again.returncode, "--overwrite" in again.stderr) == (3, True)
    with opened(browser, (tmp_path / "b" / "comparison.html").as_uri()) as page:
        assert "−22 to −12 mm" in page.inner_text("#findings")
        assert MARKUP in page.inner_text(".facts")
        assert page.locator(".pair h2").all_inner_texts() == ["Right CCA–ICA", "Left CCA–ICA"]
        assert page.locator(".pair .plot > svg").count() == 6
        assert "Baseline: Slow flow." in page.inner_text("main")
        assert page.inner_text("#left .place") == "At −17 mm"
        widths_mm = page.locator("#left .sections .outer").evaluate_all("all => all.map(each => each.getBBox().width)")
        assert widths_mm == pytest.approx([8.4, 9.0], abs=0.15)
        page.locator("#left input").fill("0")
        assert page.inner_text("#left .place") == "At −29 mm"
        assert page.inner_text("#left .detectable").startswith("Smallest detectable change: 0.")
    assert "Baseline: Slow flow." in (tmp_path / "b" / "changes.csv").read_text()
