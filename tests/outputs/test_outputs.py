import csv
import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from runs import require
from studies import LUMEN_MM, OUTER_MM, WEIGHTS, analysis_of, neck_scan, oblique_scan, tube, turned

from polarwall import Analysis, InputError, Settings, __version__
from polarwall.core.artery import Name, Scores, Side, Verdict
from polarwall.outputs.saved import read_results
from polarwall.settings import Plane, SeriesRule, Weighting

FINE = oblique_scan((90, 84, 100), (0.35, 0.4, 0.45))
UP = np.array([0.0, 0.0, 1.0])
MARGIN_MM = 0.12  # Straight sections 1 mm long and 64-sided contours differ this much from a smooth tube.


def labelled(tmp_path, scan, *arteries):
    """The saved labels, and the LPS position of each."""
    Analysis(scan, arteries, Settings(), WEIGHTS).save(tmp_path, overwrite=True)
    image = nib.load(tmp_path / "labels.nii.gz")
    points_mm = nib.affines.apply_affine(image.affine, np.moveaxis(np.indices(image.shape), 0, -1)) * [-1, -1, 1]
    return np.asarray(image.dataobj), points_mm


def assert_tube(lumen, wall, radius_mm, within):
    assert lumen[within & (radius_mm < LUMEN_MM - MARGIN_MM)].all()
    assert wall[within & (np.abs(radius_mm - (LUMEN_MM + OUTER_MM) / 2) < 0.75 - MARGIN_MM)].all()
    assert not lumen[radius_mm > LUMEN_MM + MARGIN_MM].any()
    assert not wall[radius_mm > OUTER_MM + MARGIN_MM].any()


def test_the_table_has_a_row_for_each_section(tmp_path):
    analysis_of(neck_scan()).save(tmp_path / "out")
    names = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert names == {"sections.csv", "results.json", "labels.nii.gz", "report.html", "straightened.npz"}
    rows = list(csv.DictReader((tmp_path / "out" / "sections.csv").read_text().splitlines()))
    assert [row["artery"] for row in rows] == ["CCA"] * 6 + ["ICA"] * 6 + ["carotid"] * 10
    assert [row["needs_review"] for row in rows] == ["false"] * 7 + ["true"] + ["false"] * 14
    assert rows[7]["review_reason"] == "uncertain contour + cut by the image edge"
    exact = {"lumen_area_mm2": 9 * np.pi, "wall_area_mm2": 11.25 * np.pi, "mean_thickness_mm": 1.5, "nwi": 5 / 9}
    assert {name: float(rows[0][name]) for name in exact} == pytest.approx(exact, rel=0.003)


def test_the_table_has_all_that_the_results_say_of_a_section_and_pandas_has_the_same(tmp_path):
    require("pandas")
    import pandas as pd

    analysis = analysis_of(neck_scan())
    analysis.save(tmp_path)
    tables, saved = analysis.to_pandas(), pd.read_csv(tmp_path / "sections.csv")
    arteries = json.loads((tmp_path / "results.json").read_text())["arteries"]
    assert arteries[0]["sections"][0].keys() - set(saved) == {"normal", "direction", "lumen_mm", "outer_mm"}
    pd.testing.assert_frame_equal(tables["sections"].replace("", np.nan), saved, check_dtype=False)
    summaries = tables["arteries"].set_index("artery")
    assert summaries.loc["ICA", "wall_volume_mm3"] == pytest.approx(12 * 11.25 * np.pi, rel=0.003)
    assert summaries["stenosis_percent"].dtype == float
    assert summaries["stenosis_percent"].isna().all()


def test_results_hold_summaries_contours_and_provenance(tmp_path):
    analysis = analysis_of(neck_scan())
    analysis.save(tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["format_version"], results["version"], results["warnings"]) == (1, __version__, ["A warning."])
    assert (results["weights"]["sha256"], results["settings"]["plane"]) == (WEIGHTS.sha256, "normal")
    internal = results["arteries"][1]
    assert (internal["side"], internal["artery"], internal["labels"]) == ("right", "ICA", {"lumen": 3, "wall": 4})
    assert (internal["summary"]["length_mm"], internal["summary"]["marked_length_mm"]) == (12, 2)
    assert internal["summary"]["wall_volume_mm3"] == pytest.approx(12 * 11.25 * np.pi, rel=0.003)
    assert internal["sections"][2]["outer_mm"] == pytest.approx(analysis.arteries[1].sections[2].outer_mm, abs=1e-4)


def test_results_read_back_whole(tmp_path):
    analysis = analysis_of(neck_scan())
    first, *others = analysis.arteries
    changed = {
        "scores": Scores(lumen_interval_mm=0.21, outer_interval_mm=0.32, image_quality=7.5),
        "verdict": Verdict.EDITED,
    }
    first = replace(first, sections=tuple(replace(each, **changed) for each in first.sections), from_bifurcation=True)
    settings = Settings(Plane.ACQUIRED, series=SeriesRule("merge*", Weighting.T1, post_contrast=False))
    analysis = replace(analysis, arteries=(first, *others), settings=settings)
    analysis.save(tmp_path)
    saved = read_results(tmp_path)
    assert (saved.settings, saved.weights, saved.warnings, saved.review) == (settings, WEIGHTS, ("A warning.",), None)
    for found, expected in zip(saved.arteries, analysis.arteries, strict=True):
        assert vars(found) | {"sections": ()} == vars(expected) | {"sections": ()}
        for one, other in zip(found.sections, expected.sections, strict=True):
            assert vars(one) == {name: pytest.approx(value, abs=1e-4) for name, value in vars(other).items()}
    row = next(csv.DictReader((tmp_path / "sections.csv").read_text().splitlines()))
    names = ("lumen_interval_mm", "outer_interval_mm", "image_quality", "verdict", "from_bifurcation")
    assert [row[name] for name in names] == ["0.21", "0.32", "7.5", "edited", "true"]


def test_results_know_their_scan_however_it_is_stored(tmp_path):
    scan = turned(oblique_scan((900, 45, 12), (0.35, 0.5, 2.0)), (0, 1, 2), (True, True, False))
    analysis_of(scan).save(tmp_path)
    facts = read_results(tmp_path / "results.json").scan
    assert facts.describes(turned(replace(scan, voxels=scan.voxels.astype(float)), (2, 0, 1), (True, False, True)))
    assert not facts.describes(replace(scan, voxels=scan.voxels[::-1]))
    assert not facts.describes(replace(scan, affine=scan.affine + np.eye(4, k=3)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"format_version": 1', '"format_version": 2'),
        ('"side": "left"', '"side": "up"'),
        ('"lumen_mm": [[', '"lumen_mm": [[1, '),
        ('"length_mm": 2.0', '"length_mm": NaN'),
        ('"arteries"', '"veins"'),
        ("}", ""),
    ],
)
def test_damaged_results_are_refused_by_name(tmp_path, old, new):
    analysis_of(neck_scan()).save(tmp_path)
    path = tmp_path / "results.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=r"results\.json is damaged"):
        read_results(tmp_path)


def test_wall_summaries_of_a_coarse_scan_are_withheld(tmp_path):
    analysis_of(neck_scan(slice_mm=4)).save(tmp_path)
    summary = json.loads((tmp_path / "results.json").read_text())["arteries"][0]["summary"]
    assert [summary[name] for name in ("wall_volume_mm3", "mean_thickness_mm", "max_thickness_mm", "nwi")] == [None] * 4


@pytest.mark.parametrize("seed", range(6))
def test_labels_of_a_bend_have_no_gaps_and_no_excess(tmp_path, seed):
    """Half a ring, which changes from CCA to ICA on the way."""
    rng = np.random.default_rng(seed)
    bend_mm = rng.uniform(6, 10)
    first, second, axis = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    angles = np.arange(int(np.pi * bend_mm))[:, None] / bend_mm
    centres = bend_mm * (np.cos(angles) * first + np.sin(angles) * second)
    tangents = np.cos(angles) * second - np.sin(angles) * first
    arteries = [tube(Side.LEFT, n, centres[s], tangents[s]) for n, s in ((Name.CCA, np.s_[:9]), (Name.ICA, np.s_[9:]))]
    labels, points_mm = labelled(tmp_path, turned(FINE, rng.permutation(3), rng.random(3) < 0.5), *arteries)
    x, y, z = (points_mm @ direction for direction in (first, second, axis))
    angle, radius_mm = np.arctan2(y, x), np.hypot(np.hypot(x, y) - bend_mm, z)
    assert_tube(np.isin(labels, (9, 11)), np.isin(labels, (10, 12)), radius_mm, (angle > 0) & (angle < angles[-1]))
    assert y[labels > 0].min() > -0.6
    assert angle[np.isin(labels, (9, 10))].max() == pytest.approx(8.5 / bend_mm, abs=0.01)


@pytest.mark.parametrize("step", [1, -1])
def test_a_section_labels_only_its_own_length(tmp_path, step):
    heights_mm = [-9, -8, -7, 0, 6, 7][::step]
    labels, points_mm = labelled(tmp_path, FINE, tube(Side.RIGHT, Name.ECA, np.outer(heights_mm, UP), UP))
    from_section_mm = np.abs(points_mm[..., 2:] - heights_mm).min(axis=-1)
    assert_tube(labels == 5, labels == 6, np.linalg.norm(points_mm[..., :2], axis=-1), from_section_mm < 0.499)
    assert from_section_mm[labels > 0].max() <= 0.501


def test_in_thick_slices_each_section_labels_its_own_slice(tmp_path):
    scan = oblique_scan((70, 60, 7), (0.4, 0.45, 2.0))
    normal, direction = scan.grid.axes[2], np.array([0.6, 0.0, 0.8])
    length_mm = 2 / (normal @ direction)
    centres = scan.grid.to_mm([35, 30, 3]) + np.outer([-2, -1, 0, 2], direction) * length_mm
    labels, points_mm = labelled(tmp_path, scan, tube(Side.RIGHT, Name.CCA, centres, direction, normal, length_mm))
    has_section = np.isin(range(7), (1, 2, 3, 5))
    assert_tube(
        labels == 1, labels == 2, np.linalg.norm(np.cross(points_mm - centres[0], direction), axis=-1), has_section
    )
    assert (labels.any(axis=(0, 1)) == has_section).all()


def test_a_shared_wall_goes_to_the_nearer_lumen(tmp_path):
    line = np.outer(range(-5, 6), UP)
    arteries = [
        tube(Side.LEFT, name, line + np.array([x, 0, 0]), UP) for name, x in ((Name.ICA, -3.5), (Name.ECA, 3.5))
    ]
    labels, points_mm = labelled(tmp_path, FINE, *arteries)
    assert points_mm[labels == 12][:, 0].max() < 0.02
    assert points_mm[labels == 14][:, 0].min() > -0.02
    assert (labels == 11).sum() == pytest.approx((labels == 13).sum(), rel=0.01)


def test_labels_lie_on_the_scans_own_grid_even_where_an_artery_leaves_it(tmp_path):
    labels, points_mm = labelled(tmp_path, FINE, tube(Side.LEFT, Name.CAROTID, np.outer(range(-60, 60), UP), UP))
    assert labels.shape == FINE.voxels.shape
    assert points_mm[7, 8, 9] == pytest.approx(FINE.grid.to_mm([7, 8, 9]), abs=1e-4)
    assert_tube(labels == 15, labels == 16, np.linalg.norm(points_mm[..., :2], axis=-1), True)


def test_labels_do_not_depend_on_which_way_the_normals_point(tmp_path):
    artery = tube(Side.LEFT, Name.ICA, np.outer(range(8), UP), UP)
    flipped = [replace(section, normal=section.normal * (-1) ** index) for index, section in enumerate(artery.sections)]
    assert (labelled(tmp_path, FINE, artery)[0] == labelled(tmp_path, FINE, replace(artery, sections=flipped))[0]).all()
