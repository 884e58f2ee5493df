from dataclasses import replace
from itertools import groupby

import nibabel as nib
import numpy as np
import pytest
from necks import straight_tube, write_centres
from runs import require, results_in
from studies import LUMEN_MM, OUTER_MM, analysis_of, neck_scan, tube

from polarwall import Analysis, Settings, analyze
from polarwall.core.artery import Name, Side, Verdict
from polarwall.networks.engine import load_networks
from polarwall.outputs.saved import read_results

require("flask", "filelock")
from reviews import Tab, column, forked, rows_in  # noqa: E402

SCAN = neck_scan()
SPACINGS_MM = {"stack": (2.0, 0.4, 0.45), "3d": (0.6, 0.5, 0.55)}


@pytest.fixture
def tab(tmp_path):
    """On a right CCA and ICA of 6 sections each, and a left carotid of 10."""
    analysis_of(SCAN).save(tmp_path)
    return Tab.of(tmp_path, SCAN)


def finished(tab, folder):
    tab.post("finish")
    return rows_in(folder)


def names(rows):
    return [(*key, len(list(run))) for key, run in groupby(rows, lambda row: (row["side"], row["artery"]))]


def test_a_dragged_contour_is_measured_again_and_nothing_else_changes(tab, tmp_path):
    before = rows_in(tmp_path)
    tab.drag((1, 1), lumen_mm=-0.5, outer_mm=0.25)
    rows = finished(tab, tmp_path)
    edited = rows.pop(7)
    assert before.pop(7)["needs_review"] == "true"
    assert (edited["verdict"], edited["needs_review"]) == ("edited", "false")
    assert float(edited["mean_thickness_mm"]) == pytest.approx(OUTER_MM - LUMEN_MM + 0.75, abs=0.01)
    assert float(edited["lumen_area_mm2"]) == pytest.approx(np.pi * (LUMEN_MM - 0.5) ** 2, rel=0.005)
    for name in ("position_mm", "x_mm", "wall_area_mm2", "max_thickness_mm", "uncertainty"):
        assert column(rows, name) == pytest.approx(column(before, name), abs=0.002)


@pytest.mark.parametrize("moves", [{"lumen_mm": 2}, {"outer_mm": -2}, {"lumen_mm": -2.9}, {"outer_mm": 50}])
def test_impossible_contours_are_refused(tab, tmp_path, moves):
    tab.drag((0, 0), status=422, **moves)
    assert not (tmp_path / "unfinished-review.jsonl").exists()


def test_a_contour_may_not_cross_itself(tab):
    moves = np.zeros((64, 2))
    moves[[0, 1]] = [[0.3, 1.5], [0.3, -1.5]]
    edit = {"section": (0, 0), "lumen_moves_mm": (0 * moves).tolist(), "outer_moves_mm": moves.tolist()}
    assert "cross itself" in tab.post("edit/drag", 422, **edit)


def test_rejected_sections_stay_in_the_table_but_leave_the_labels_and_the_summary(tab, tmp_path):
    tab.post("edit/judge", sections=[(0, 0), (0, 1), *((2, index) for index in range(10))], accept=False)
    tab.post("edit/judge", sections=[(1, 1)], accept=True)
    verdicts = [row["verdict"] for row in finished(tab, tmp_path)]
    assert verdicts == ["rejected"] * 2 + ["unreviewed"] * 5 + ["accepted"] + ["unreviewed"] * 4 + ["rejected"] * 10
    results, labels = results_in(tmp_path), np.asarray(nib.load(tmp_path / "labels.nii.gz").dataobj)
    summaries = [artery["summary"] for artery in results["arteries"]]
    assert [(each["length_mm"], each["marked_length_mm"]) for each in summaries] == [(8, 0), (12, 0), (0, 0)]
    assert set(np.unique(labels)) == {0, 1, 2, 3, 4}
    assert labels.any(axis=(0, 1)).tolist() == [False] * 2 + [True] * 10
    assert results["warnings"] == ["A warning.", "No left carotid was found."]


def test_renaming_to_a_name_that_is_taken_swaps_the_two(tmp_path):
    forked(SCAN).save(tmp_path)
    tab = Tab.of(tmp_path, SCAN)
    tab.post("edit/rename", section=(3, 0), side="left", name="ECA")
    tab.post("edit/rename", section=(2, 0), side="right", name="ICA")
    assert "Check the side" in tab.post("edit/rename", 422, section=(3, 0), side="right", name="CCA")
    assert "may not begin below" in tab.post("edit/rename", 422, section=(0, 0), side="right", name="ICA")
    rows = finished(tab, tmp_path)
    assert names(rows) == [("right", "CCA", 6), ("right", "ICA", 6), ("right", "ECA", 6), ("left", "ECA", 12)]
    assert [row["needs_review"] for row in (rows[7], rows[13])] == ["false", "true"]


@pytest.mark.parametrize(("key", "common"), [((0, 4), 4), ((1, 3), 9), ((0, 0), 0)])
def test_the_bifurcation_renames_and_renumbers_its_side(tmp_path, key, common):
    analysis = analysis_of(SCAN)
    centres = SCAN.grid.to_mm([(35, 20, 10), (35, 20, 11)])
    external = tube(Side.RIGHT, Name.ECA, centres, SCAN.grid.axes[2], length_mm=2.0)
    replace(analysis, arteries=(*analysis.arteries, external)).save(tmp_path)
    tab = Tab.of(tmp_path, SCAN)
    assert "common or the internal" in tab.post("edit/bifurcation", 422, section=(3, 0))
    tab.post("edit/bifurcation", section=key)
    rows = finished(tab, tmp_path)
    assert [row["artery"] for row in rows[:14]] == ["CCA"] * common + ["ICA"] * (12 - common) + ["ECA"] * 2
    slices = np.array([*range(12), 10, 11])
    assert column(rows[:14], "position_mm") == pytest.approx(2 * (slices - common) + 1, abs=0.01)
    assert [row["from_bifurcation"] for row in rows] == ["true"] * 14 + ["false"] * 10


def test_a_bifurcation_divides_an_unnamed_carotid(tab, tmp_path):
    tab.post("edit/bifurcation", section=(2, 3))
    assert names(finished(tab, tmp_path))[2:] == [("left", "CCA", 3), ("left", "ICA", 7)]


def test_undo_goes_back_one_edit_at_a_time_even_after_a_restart(tab, tmp_path):
    states = [tab.sections()]
    for edit in (lambda: tab.drag((0, 2), outer_mm=1), lambda: tab.post("edit/bifurcation", section=(2, 3))):
        edit()
        states.append(tab.sections())
    tab = Tab.of(tmp_path, SCAN)
    for state in states[::-1]:
        assert tab.sections() == state
        tab.post("undo")
    analysis_of(SCAN).save(tmp_path, overwrite=True)  # No correction is left to protect.


def test_the_network_is_not_asked_with_other_weights(tab):
    assert "other weights" in tab.post("edit/centre", 422, section=(0, 0), centre_mm=SCAN.grid.middle_mm.tolist())


@pytest.mark.parametrize("kind", SPACINGS_MM)
def test_a_moved_centre_is_outlined_again_in_its_own_plane(tmp_path, kind):
    scan, middle, along = straight_tube(SPACINGS_MM[kind], tilt_degrees=15)
    points = middle + np.outer(np.arange(-3, 4) * (2 if kind == "stack" else 1) / along[2], along)
    analysis = analyze(scan, write_centres(tmp_path / "centres.csv", points))
    sections = list(analysis.arteries[0].sections)
    good, away = sections[3], 9 * np.cross(sections[3].normal, [0, 1, 0])
    sections[3] = replace(good, **{name: vars(good)[name] + away for name in ("centre_mm", "lumen_mm", "outer_mm")})
    replace(analysis, arteries=(replace(analysis.arteries[0], sections=tuple(sections)),)).save(tmp_path)
    tab = Tab.of(tmp_path, scan)
    assert "inside the scan" in tab.post("edit/centre", 422, section=(0, 3), centre_mm=[500, 0, 0])
    tab.post("edit/centre", section=(0, 3), centre_mm=(good.centre_mm + away / 9).tolist())
    row, found = finished(tab, tmp_path)[3], read_results(tmp_path).arteries[0].sections[3]
    assert (found.verdict, found.position_mm) == (Verdict.EDITED, pytest.approx(good.position_mm, abs=1e-3))
    assert np.linalg.norm(np.cross(found.centre_mm - middle, along)) < 0.3
    assert (found.centre_mm - good.centre_mm) @ good.normal == pytest.approx(0, abs=0.01)
    assert float(row["lumen_area_mm2"]) == pytest.approx(9 * np.pi, rel=0.15)


@pytest.mark.parametrize("kind", SPACINGS_MM)
def test_an_artery_is_added_to_an_empty_result_and_then_lengthened(tmp_path, kind):
    scan, middle, along = straight_tube(SPACINGS_MM[kind], tilt_degrees=15)
    warnings = ("No right carotid was found.", "No left carotid was found.")
    Analysis(scan, (), Settings(), load_networks().weights, warnings).save(tmp_path)
    tab = Tab.of(tmp_path, scan)

    def add(*heights_mm):
        clicks = middle + np.outer(np.array(heights_mm) / along[2], along) + [0.6, -0.5, 0]
        tab.post("edit/add", side="left", name="carotid", centres_mm=clicks.tolist())

    add(9, -1, 5)
    tab.post("edit/bifurcation", section=(0, 0))
    tab.post("edit/rename", section=(0, 0), side="left", name="carotid")
    top_mm = tab.sections()[-1]["position_mm"]
    add(-9, 1)
    rows = finished(tab, tmp_path)
    centres = np.stack([column(rows, name) for name in ("x_mm", "y_mm", "z_mm")], axis=1) - middle
    assert np.linalg.norm(np.cross(centres, along), axis=1).max() < 0.3
    assert centres[[0, -1], 2] == pytest.approx([-9, 9], abs=0.8)
    assert column(rows, "position_mm") == pytest.approx((centres - centres[-1]) @ along + top_mm, abs=0.6)
    assert column(rows, "length_mm").sum() == pytest.approx(19.5 / along[2], abs=1.2)
    assert column(rows, "mean_thickness_mm") == pytest.approx(1.3, abs=0.3)
    assert results_in(tmp_path)["warnings"] == ["No right carotid was found."]


def test_a_stenosis_is_measured_against_the_reference_that_a_reader_chose(tab, tmp_path):
    tab.post("edit/bifurcation", section=(1, 0))
    internal = next(each["key"][0] for each in tab.sections() if each["artery"] == "ICA")
    tab.drag((internal, 1), lumen_mm=-LUMEN_MM / 2, outer_mm=0)
    for chosen in ([0], [4, 5], [4, 5], [3, 4]):
        tab.post("edit/reference", sections=[(internal, index) for index in chosen])
    rows = [row for row in finished(tab, tmp_path) if row["artery"] == "ICA"]
    assert [row["is_reference"] == "true" for row in rows] == [False, False, False, True, True, False]
    summary = next(each for each in results_in(tmp_path)["arteries"] if each["artery"] == "ICA")["summary"]
    assert summary["stenosis_reference"] == "stretch that a reader chose"
    assert (summary["reference_diameter_mm"], summary["stenosis_percent"]) == pytest.approx(
        (2 * LUMEN_MM, 50), rel=0.02
    )
