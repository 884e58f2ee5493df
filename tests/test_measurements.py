"""Each definition in docs/measurements.md against a closed form."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import ellipe

from polarwall.artery import Artery, Name, Reason, Section, Side
from polarwall.evaluation.dice import lumen_and_wall_dice
from polarwall.evaluation.scoring import score
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.contours import centroid_mm
from polarwall.measurement.measures import measure
from polarwall.measurement.summary import summarise
from polarwall.settings import Settings

ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)
TURN = Rotation.from_euler("xyz", [25, -40, 70], degrees=True)
PLACE = np.array([31.0, -12, 58])


def ellipse(a, b=None, x=0.0):
    return np.stack([x + a * np.cos(ANGLES), (b or a) * np.sin(ANGLES), 0 * ANGLES], axis=1)


def section(lumen, outer, direction=(0, 0, 1), height=0.0, length_mm=1.0, **more):
    def placed(points):
        return TURN.apply(points + np.array([0, 0, height])) + PLACE

    centre, normal = placed(lumen.mean(axis=0)), TURN.apply([0, 0, 1])
    return Section(height, length_mm, centre, normal, TURN.apply(direction), placed(lumen), placed(outer), **more)


def test_areas_and_nwi_of_ellipses():
    found = measure(section(ellipse(3, 2), ellipse(5, 3.5)))
    assert found.lumen_area_mm2 == pytest.approx(6 * np.pi, rel=1e-3)
    assert found.wall_area_mm2 == pytest.approx(11.5 * np.pi, rel=1e-3)
    assert found.nwi == pytest.approx(11.5 / 17.5, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_thickness_is_to_the_closest_point_not_along_a_ray(seed):
    lumen, offset, least = np.random.default_rng(seed).uniform([1, 0.5, 0.5], [4, 3, 2])
    outer = lumen + offset + least
    found = measure(section(ellipse(lumen, x=offset), ellipse(outer)))
    mean_radius = 2 / np.pi * (lumen + offset) * ellipe(4 * lumen * offset / (lumen + offset) ** 2)
    assert found.mean_thickness_mm == pytest.approx(outer - mean_radius, abs=2e-3)
    assert found.max_thickness_mm == pytest.approx(outer - abs(lumen - offset), abs=2e-3)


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
    summary = summarise(artery, [artery], True, Calibration(), Settings())
    assert (summary.length_mm, summary.marked_length_mm) == (4, 1)
    assert (summary.lumen_volume_mm3, summary.wall_volume_mm3) == pytest.approx((28 * np.pi, 36 * np.pi), rel=1e-3)
    assert (summary.mean_thickness_mm, summary.max_thickness_mm) == pytest.approx((1.5, 3), rel=1e-3)
    assert (summary.nwi, summary.min_lumen_area_mm2) == pytest.approx((36 / 64, np.pi), rel=1e-3)
    assert summarise(artery, [artery], False, Calibration(), Settings()).wall_volume_mm3 is None


def test_dice_of_rings():
    found = lumen_and_wall_dice(section(ellipse(3.3), ellipse(4.5), height=0.4), section(ellipse(3), ellipse(4)))
    assert found == pytest.approx((18 / (9 + 3.3**2), 2 * (16 - 3.3**2) / (7 + 4.5**2 - 3.3**2)), abs=3e-3)


def test_scoring_counts_missed_false_and_swapped_sections():
    def artery(side, x, heights):
        return Artery(side, Name.CCA, tuple(section(ellipse(3, x=x), ellipse(4, x=x), height=h) for h in heights))

    truth = [artery(Side.LEFT, 20, [0, 2, 4, 6]), artery(Side.RIGHT, -20, [0, 2, 4, 6])]
    lumens = {each.side: np.array([[*s.centre_mm, 3] for s in each.sections]) for each in truth}
    found = [artery(Side.LEFT, 20, [0, 2, 4]), artery(Side.LEFT, 29, [6]), artery(Side.RIGHT, 20, [0, 2])]
    result = score(found, truth, lumens)
    assert (result.missed, result.false, result.swapped, result.found) == (5, 3, 2, 6)
    assert (result.wall_dice, result.thickness_bias_mm) == pytest.approx((3 / 8, 0), abs=1e-3)
