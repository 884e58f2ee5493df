"""Branching, looping and occluded carotids, and real scans, through `polarwall.analyze`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from necks import clear_neck, sections_of, straight_tube, write_centres
from scipy.spatial import KDTree
from skimage.measure import points_in_poly
from studies import SHARED, needs_shared

from polarwall import InputError, NoArteryError, analyze, read
from polarwall.core.artery import Reason
from polarwall.core.geometry import axes_along, plane_axes, unit
from polarwall.measurement.measures import measure
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.rarities import coiled
from polarwall.simulation.tube import LEVELS_MM

CUBES = ("space", (0.6, 0.6, 0.6))


def edited(change):
    return lambda neck: replace(neck, carotids=tuple(map(change, neck.carotids)))


def off_tube_mm(sections, tube):
    return KDTree(tube.centre_at(np.arange(-100, 115, 0.1))).query([each.centre_mm for each in sections])[0]


@pytest.mark.parametrize("scanned", [{}, {"protocol": "space", "spacing_mm": CUBES[1], "shape": (90, 130, 190)}])
def test_both_branches_are_named_and_measured_from_the_apex(scanned):
    scan, neck = clear_neck(2, **scanned)
    analysis = analyze(scan)
    assert all(artery.from_bifurcation for artery in analysis.arteries)
    for carotid in neck.carotids:
        for name, tube in (("ICA", carotid.main), ("ECA", carotid.external)):
            sections = sections_of(analysis, carotid.side, [name])
            assert np.median(off_tube_mm(sections, tube)) < 0.4
            assert sections[0].position_mm > 0
            assert sections[0].centre_mm[2] - sections[0].position_mm == pytest.approx(carotid.apex_mm, abs=3)


@pytest.mark.parametrize("seed", range(2, 6))
def test_no_wall_belongs_to_both_branches(seed):
    scan, neck = clear_neck(seed, diseased=1)
    analysis, axes = analyze(scan), plane_axes(scan.grid.axes[0])
    pairs = [
        (internal, external)
        for carotid in neck.carotids
        for internal in sections_of(analysis, carotid.side, ["ICA"])
        for external in sections_of(analysis, carotid.side, ["ECA"])
        if abs((internal.centre_mm - external.centre_mm) @ internal.normal) < 0.1
    ]
    assert pairs
    for pair in pairs:
        points = pair[1].centre_mm @ axes.T + np.mgrid[-7:7:0.1, -7:7:0.1].reshape(2, -1).T
        in_internal, in_external = (points_in_poly(points, section.outer_mm @ axes.T) for section in pair)
        assert (in_internal & in_external).sum() * 0.01 < 0.02 * measure(pair[1]).wall_area_mm2


def test_a_loop_is_followed_all_the_way_round():
    def with_loops(neck):
        return edited(lambda carotid: coiled(RandomSource(1), replace(carotid, span_mm=(-100, 95))))(neck)

    scan, neck = clear_neck(2, *CUBES, (230, 140, 190), edit=with_loops)
    analysis = analyze(scan)
    for carotid in neck.carotids:
        descending = LEVELS_MM[carotid.main.tangent_at(LEVELS_MM)[:, 2] < 0]
        assert len(descending) > 10
        sections = sections_of(analysis, carotid.side, ["ICA"])
        apart, nearest = KDTree([each.centre_mm for each in sections]).query(carotid.main.centre_at(descending))
        assert apart.max() < 1
        normals = np.array([sections[index].normal for index in nearest])
        assert np.median((normals * carotid.main.tangent_at(descending)).sum(axis=1)) > np.cos(np.radians(10))


def test_an_occluded_internal_carotid_is_reported_and_not_replaced():
    def occluded(neck):
        neck = replace(neck, walls=tuple(replace(wall, core=None, calcium=None) for wall in neck.walls))
        return edited(lambda carotid: replace(carotid, occluded_above_mm=carotid.divider_mm + 4))(neck)

    scan, neck = clear_neck(2, shape=(32, 170, 240), edit=occluded)
    analysis = analyze(scan)
    for carotid in neck.carotids:
        assert max(each.centre_mm[2] for each in sections_of(analysis, carotid.side)) < carotid.occluded_above_mm + 2
        assert np.median(off_tube_mm(sections_of(analysis, carotid.side, ["ECA"]), carotid.external)) < 0.4
        assert any(f"No {carotid.side} internal carotid" in warning for warning in analysis.warnings)


def test_a_short_plaque_is_not_flattened(tmp_path):
    scan, middle, along = straight_tube((0.5,) * 3, wall_mm=1, length_mm=30, plaque_mm=2.5, plaque_sd_mm=1.5)
    analysis = analyze(scan, write_centres(tmp_path / "centres.csv", middle + np.outer(np.arange(-10, 11), along)))
    thickest = np.array([measure(section).max_thickness_mm for section in sections_of(analysis)])
    assert thickest == pytest.approx(1 + 2.5 * np.exp(-0.5 * (np.arange(-10, 11) / 1.5) ** 2), abs=0.35)
    assert thickest.max() == pytest.approx(3.5, abs=0.2)


@pytest.mark.parametrize(("spacing_mm", "tolerance"), [((2, 0.3, 0.35), 0.05), ((0.5,) * 3, 0.02)])
def test_an_artery_at_45_degrees_measures_as_it_does_upright(tmp_path, spacing_mm, tolerance):
    """Thick slices blur a tilted wall, which then reads a little thick."""
    means = []
    for tilt in (0, 45):
        scan, middle, along = straight_tube(spacing_mm, tilt)
        rises = np.arange(-5, 6, 2) / along[2] if spacing_mm[0] == 2 else np.arange(-7, 8)
        analysis = analyze(scan, write_centres(tmp_path / "centres.csv", middle + np.outer(rises, along)))
        measures = [measure(section) for section in sections_of(analysis)]
        means.append(np.mean([(m.mean_thickness_mm, m.wall_area_mm2, m.lumen_area_mm2) for m in measures], axis=0))
    assert means[1] == pytest.approx(means[0], rel=tolerance)


def test_planes_do_not_twist_round_a_loop():
    angles = np.linspace(0, 2 * np.pi, 60)
    normals = unit(np.stack([np.sin(angles), np.full(60, 0.05), np.cos(angles)], axis=1))
    axes = axes_along(normals)
    assert np.cross(axes[:, 0], axes[:, 1]) == pytest.approx(normals)
    assert np.linalg.norm(np.diff(axes, axis=0), axis=-1).max() < 1.01 * (angles[1] - angles[0])


@needs_shared
def test_the_real_neck_is_located_and_named_but_its_wall_is_not_summarised():
    folder = SHARED / "neck" / "t2-flow-void"
    analysis = analyze(read(folder / "dicom"))
    for point in json.loads((folder / "centres.json").read_text())["points"]:
        centres = [section.centre_mm for section in sections_of(analysis, point["side"], [point["vessel"]])]
        assert np.linalg.norm(np.subtract(centres, point["lps_mm"]), axis=1).min() < 2
    assert all(Reason.COARSE in section.reasons for section in sections_of(analysis))
    assert all(analysis.summary(artery).mean_thickness_mm is None for artery in analysis.arteries)


@needs_shared
@pytest.mark.parametrize(
    "name", ["neck/bright-blood/sub-9669.nii.gz", "dicom/hitachi-oblique", "dicom/philips-mprage-slab"]
)
def test_bright_blood_a_shoulder_and_a_brain_are_refused(name):
    scan = read(SHARED / name)
    with pytest.raises((InputError, NoArteryError)):
        analyze(scan)
