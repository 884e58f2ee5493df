"""Each definition in docs/measurements.md against a closed form."""

import numpy as np
import pytest
from necks import straight_tube, write_centres
from rings import ellipse, forked, ring, section, summaries
from scipy.special import ellipe

import polarwall
from polarwall.core.artery import Artery, Name, Reason, Side, Verdict
from polarwall.measurement.contours import centroid_mm
from polarwall.measurement.dice import lumen_and_wall_dice
from polarwall.measurement.measures import measure


def test_areas_and_nwi_of_ellipses():
    found = measure(section(ellipse(3, 2), ellipse(5, 3.5)))
    assert found.lumen_area_mm2 == pytest.approx(6 * np.pi, rel=1e-3)
    assert found.wall_area_mm2 == pytest.approx(11.5 * np.pi, rel=1e-3)
    assert found.nwi == pytest.approx(11.5 / 17.5, rel=1e-3)
    assert found.min_diameter_mm == pytest.approx(4, rel=1e-3)
    assert found.lumen_perimeter_mm == pytest.approx(12 * ellipe(5 / 9), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_thickness_is_to_the_closest_point_not_along_a_ray(seed):
    lumen, offset, least = np.random.default_rng(seed).uniform([1, 0.5, 0.5], [4, 3, 2])
    outer = lumen + offset + least
    found = measure(section(ellipse(lumen, x=offset), ellipse(outer)))
    mean_radius = 2 / np.pi * (lumen + offset) * ellipe(4 * lumen * offset / (lumen + offset) ** 2)
    assert found.mean_thickness_mm == pytest.approx(outer - mean_radius, abs=2e-3)
    assert found.max_thickness_mm == pytest.approx(outer - abs(lumen - offset), abs=2e-3)
    assert found.eccentricity == pytest.approx(1 - least / (outer - abs(lumen - offset)), abs=2e-3)


@pytest.mark.parametrize("degrees", [0, 20, 50])
def test_thickness_and_area_do_not_change_when_the_artery_tilts(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    found = measure(section(ellipse(3 / cos, 3), ellipse(4 / cos, 4), direction=(sin, 0, cos)))
    assert (found.mean_thickness_mm, found.max_thickness_mm) == pytest.approx((1, 1), abs=1e-3)
    assert found.wall_area_mm2 == pytest.approx(7 * np.pi, rel=1e-3)


def test_centroid_ignores_how_points_are_spaced():
    triangle = np.array([[0, 0], [1, 0], [2, 0], [2.5, 0], [3, 0], [0, 6.0]])
    assert centroid_mm(triangle) == pytest.approx([1, 2])


def test_summaries_weigh_by_length_and_keep_marked_sections():
    healthy = section(ellipse(3), ellipse(4), length_mm=3)
    plaque = section(ellipse(1), ellipse(4), length_mm=1, reasons=(Reason.UNCERTAIN,))
    artery = Artery(Side.LEFT, Name.ICA, (healthy, plaque))
    (summary,) = summaries([artery])
    assert (summary.length_mm, summary.marked_length_mm) == (4, 1)
    assert (summary.lumen_volume_mm3, summary.wall_volume_mm3) == pytest.approx((28 * np.pi, 36 * np.pi), rel=1e-3)
    assert (summary.mean_thickness_mm, summary.max_thickness_mm) == pytest.approx((1.5, 3), rel=1e-3)
    assert (summary.nwi, summary.min_lumen_area_mm2) == pytest.approx((36 / 64, np.pi), rel=1e-3)


def test_the_place_of_each_extreme_and_the_length_of_plaque():
    def outer(height):
        bulge = max(0, 1.5 - abs(height - 12) / 4)
        return ellipse(4 + bulge, x=bulge)

    sections = [section(ellipse(2.8 if h == 4 else 3), outer(h), height=h, length_mm=2) for h in range(2, 24, 2)]
    (summary,) = summaries(forked(sections))
    assert (summary.min_lumen_position_mm, summary.max_thickness_position_mm) == (4, 12)
    assert (summary.max_thickness_mm, summary.eccentricity) == pytest.approx((4, 3 / 4), abs=1e-3)
    lengths = [summaries(forked(sections), plaque_above_mm=mm)[0].plaque_length_mm for mm in (1.5, 2.5, 3.5, 4.5)]
    assert lengths == [10, 6, 2, 0]


@pytest.mark.parametrize("first_mm", [-20.5, -20.1, -19.7])
def test_the_window_holds_the_same_wall_wherever_the_slices_fall(first_mm):
    heights = np.arange(first_mm, 20, 2)
    sections = [section(ellipse(3), ellipse(7 if abs(h) > 12 else 4), height=h, length_mm=2) for h in heights]
    windows = [summary.window for summary in summaries(forked(sections), window_mm=8)]
    assert sum(window.length_mm for window in windows) == pytest.approx(16)
    assert sum(window.wall_volume_mm3 for window in windows) == pytest.approx(16 * 7 * np.pi, rel=1e-3)
    assert [window.plaque_length_mm for window in windows] == [0, 0]


def test_there_is_no_window_without_a_bifurcation():
    (summary,) = summaries([Artery(Side.LEFT, Name.CAROTID, (ring(3), ring(3, height=1)))])
    assert (summary.length_mm, summary.window.length_mm, summary.window.lumen_volume_mm3) == (2, 0, None)


@pytest.mark.parametrize(
    ("reasons", "verdict", "counts"),
    [
        ((), Verdict.REJECTED, False),
        ((Reason.INTERPOLATED,), Verdict.UNREVIEWED, False),
        ((Reason.INTERPOLATED,), Verdict.ACCEPTED, True),
        ((Reason.INTERPOLATED,), Verdict.EDITED, True),
        ((Reason.DOUBTFUL, Reason.CUT), Verdict.UNREVIEWED, True),
    ],
)
def test_sections_that_were_rejected_or_not_seen_are_left_out(reasons, verdict, counts):
    thick = ring(2, 3, height=1, reasons=reasons, verdict=verdict)
    (both,), (alone,) = summaries(forked([thick, ring(3, height=2)])), summaries(forked([thick]))
    assert (both.length_mm, both.window.max_thickness_mm) == pytest.approx((2, 3) if counts else (1, 1), abs=0.01)
    assert (alone.length_mm, alone.wall_volume_mm3 is not None, alone.nwi is not None) == (counts, counts, counts)


@pytest.mark.parametrize("bad", [(1.7, 0.6), (2.6, 4)])
def test_a_bad_end_section_sets_no_summary(bad):
    inner = [ring(2.6, height=h, length_mm=2) for h in range(-13, 15, 2)]
    first, last = (ring(*bad, height=h, length_mm=2, reasons=(Reason.UNCERTAIN,)) for h in (-15, 15))
    assert summaries(forked([first, *inner, last])) == summaries(forked(inner))
    for own in ([first, *inner, last], inner):
        (summary,) = summaries([Artery(Side.LEFT, Name.CAROTID, tuple(own))])
        assert (summary.length_mm, summary.min_lumen_area_mm2) == pytest.approx((28, 21.2), abs=0.1)


@pytest.mark.parametrize(
    ("end", "verdict"), [((1.0, 2.6), Verdict.UNREVIEWED), ((1.0, 1.0), Verdict.ACCEPTED)], ids=["plaque", "accepted"]
)
def test_an_end_section_counts_if_plaque_narrows_it_or_a_reader_accepted_it(end, verdict):
    last = ring(*end, height=9, length_mm=2, reasons=(Reason.UNCERTAIN,), verdict=verdict)
    (summary,) = summaries(forked([*(ring(2.6, height=h, length_mm=2) for h in range(1, 9, 2)), last]))
    assert summary.min_lumen_area_mm2 == pytest.approx(np.pi, rel=0.01)


def test_given_centres_in_empty_slices_are_left_out(tmp_path):
    scan, middle, _ = straight_tube((2, 0.5, 0.5), length_mm=12)
    count = len(scan.voxels)
    grid = scan.grid.part([-1, 0, 0], np.add(scan.voxels.shape, [2, 0, 0]))
    padded = polarwall.Scan(np.pad(scan.voxels, [(1, 1), (0, 0), (0, 0)]), grid.affine)
    centres = grid.to_mm([[index, *grid.to_index(middle)[1:]] for index in range(count + 2)])
    analysis = polarwall.analyze(padded, write_centres(tmp_path / "centres.csv", centres))
    assert analysis.summary(*analysis.arteries).length_mm == pytest.approx(2 * count, abs=0.1)
    with pytest.raises(polarwall.InputError, match="empty slice"):
        polarwall.analyze(padded, write_centres(tmp_path / "ends.csv", centres[:1]))


def test_a_coarse_scan_gives_no_figure_of_the_wall():
    for summary in summaries(forked([ring(3, height=h + 0.5) for h in range(-15, 40)]), measurable=False):
        for stretch in (summary, summary.window):
            given = {name for name, value in vars(stretch).items() if isinstance(value, float)}
            others = {"length_mm", "marked_length_mm", "unseen_length_mm", "uncertainty", "image_quality"}
            assert {name for name in given if "lumen" not in name} == others
            assert stretch.stenosis_blank_reason == "voxels too coarse"


def test_dice_of_rings():
    found = lumen_and_wall_dice(section(ellipse(3.3), ellipse(4.5), height=0.4), section(ellipse(3), ellipse(4)))
    assert found == pytest.approx((18 / (9 + 3.3**2), 2 * (16 - 3.3**2) / (7 + 4.5**2 - 3.3**2)), abs=3e-3)
