import csv
from dataclasses import replace

import numpy as np
import pytest
from browsing import chromium, opened
from necks import polarwall, straight_tube
from studies import WEIGHTS, classic, neck_scan, store

from polarwall import Analysis, InputError, Settings, analyze, read
from polarwall.comparison import compare
from polarwall.core.artery import Artery, Name, Reason, Section, Side, Verdict
from polarwall.core.geometry import HEAD, plane_axes, ray_directions
from polarwall.core.scan import Source
from polarwall.settings import Plane
from polarwall.simulation.chance import Chance
from polarwall.simulation.growth import thickened
from polarwall.simulation.neck import draw_neck

browser = pytest.fixture(chromium, scope="module", name="browser")

RING = ray_directions(64) @ plane_axes(HEAD)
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
            intervals = {"lumen_interval_mm": 0.1, "outer_interval_mm": 0.15}
            section = Section(position_mm, apart_mm, centre, HEAD, HEAD, *contours, **intervals)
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


def test_a_thickening_is_found_from_the_images_and_a_rescan_is_quiet(tmp_path):
    (thin, middle, _), (thick, _, _) = (straight_tube((2, 0.4, 0.4), wall_mm=mm, length_mm=40) for mm in (1.3, 1.6))
    positions_mm = np.arange(-19, 20, 2)
    rows = [f"left,{'ICA' if z > 0 else 'CCA'},{middle[0]},{middle[1]},{middle[2] + z}\n" for z in positions_mm]
    (tmp_path / "centres.csv").write_text("".join(["side,artery,x_mm,y_mm,z_mm\n", *rows]))

    def scanned(seed, grown):
        voxels = np.where(np.reshape(grown, (-1, 1, 1)), thick.voxels, thin.voxels)
        noise = np.random.default_rng(seed).normal(0, 0.05, voxels.shape)
        return analyze(replace(thin, voxels=np.abs(voxels + noise)), tmp_path / "centres.csv")

    baseline = scanned(1, False)
    assert not compared(tmp_path / "plain", baseline, scanned(2, False)).findings
    (found,) = compared(tmp_path / "grown", baseline, scanned(3, np.abs(positions_mm - 9) < 5)).findings
    assert (found.from_mm, found.to_mm) == pytest.approx((4, 14), abs=2)
    assert 0 < found.thickness.change < 0.3 + found.thickness.interval  # The network understates it: see the docs.


def test_simulated_growth_thickens_only_its_own_stretch():
    neck = draw_neck(Chance(1))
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
    visit(0).save(tmp_path / "a")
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
