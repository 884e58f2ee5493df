"""Marked stretches, on rings whose intervals are given."""

import pytest
from rings import forked, ring

from polarwall.core.artery import Artery, Name, Reason, Side, Verdict
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.marked import KeyNumber, marked_stretches

MARKED = {"reasons": (Reason.UNCERTAIN,), "outer_interval_mm": 0.5}


def artery(special):
    """A lumen of 3 mm in a wall of 1 mm, but for the sections that `special` describes, by position."""
    return forked([ring(**{"lumen_mm": 3, "height": at + 0.5} | special.get(at, {})) for at in range(-30, 30)])


def test_a_doubtful_plaque_comes_before_a_longer_doubtful_healthy_wall():
    healthy, plaque = dict.fromkeys(range(-28, -16), MARKED), dict.fromkeys((5, 6), MARKED | {"wall_mm": 4})
    first, second = marked_stretches(artery(healthy | plaque), Calibration())
    assert (first.artery.name, first.extent_mm, first.at_stake) == (Name.ICA, (5, 7), KeyNumber.THICKEST_WALL)
    assert first.percent == pytest.approx(100 * 0.5 / 4, rel=0.01)
    assert (second.extent_mm, second.at_stake) == ((-28, -16), KeyNumber.WALL_VOLUME)
    assert second.percent == pytest.approx(100 * 12 * 2 * 4 * 0.5 / (58 * 7 + 2 * 40), rel=0.01)


def test_an_unseen_lumen_comes_first_and_the_external_carotid_last():
    unseen = {"reasons": (Reason.INTERPOLATED,)}
    external = Artery(Side.LEFT, Name.ECA, (ring(2, height=3, **unseen),), from_bifurcation=True)
    found = marked_stretches([external, *artery({-20: MARKED, 9: unseen})], Calibration())
    assert [each.artery.name for each in found] == [Name.ICA, Name.CCA, Name.ECA]
    assert (found[0].at_stake, found[0].percent) == (KeyNumber.SMALLEST_LUMEN, 100)


def test_marks_close_together_are_one_stretch_and_a_verdict_removes_one():
    special = dict.fromkeys((1, 4, 10), MARKED) | {20: MARKED | {"verdict": Verdict.ACCEPTED}}
    assert {each.extent_mm for each in marked_stretches(artery(special), Calibration())} == {(1, 5), (10, 11)}
