"""Stenosis of arteries whose diameters are known."""

from dataclasses import replace

import numpy as np
import pytest
from necks import straight_tube
from rings import ellipse, forked, ring, section, summaries

from polarwall import analyze
from polarwall.core.artery import Artery, Name, Reason, Side, Verdict
from polarwall.measurement.angiogram import Angiogram
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.reference import ReferenceKind
from polarwall.measurement.stenosis import LumenSource, MissingReason, stenosis

HEIGHTS = np.arange(-30.5, 60)


def diameters_mm(heights, narrowest_mm=None, at_mm=6.5, width_mm=3.0, distal_mm=5.0):
    """A common carotid and bulb of 7 mm that taper, with a bell-shaped narrowing."""
    healthy = np.interp(heights, [8, 18], [7, distal_mm])
    bell = np.exp(-0.5 * ((heights - at_mm) / width_mm) ** 2) * (narrowest_mm is not None)
    return healthy + bell * ((narrowest_mm or 0) - healthy)


def carotid(heights=HEIGHTS, noise_mm=0.0, **shape):
    diameters, length_mm = diameters_mm(heights, **shape) + noise_mm, heights[1] - heights[0]
    return [ring(d / 2, height=h, length_mm=length_mm) for h, d in zip(heights, diameters, strict=True)]


def of_side(sections):
    return stenosis(forked(sections), Side.LEFT, Calibration())


@pytest.mark.parametrize("apart_mm", [1, 2])
@pytest.mark.parametrize(("narrowest_mm", "percent"), [(None, 0), (2.5, 50), (1, 80)])
def test_stenosis_is_against_the_internal_carotid_beyond_the_bulb(apart_mm, narrowest_mm, percent):
    found = of_side(carotid(np.arange(-29.5, 60, apart_mm), narrowest_mm=narrowest_mm, width_mm=2))
    assert (found.stenosis_percent, found.reference_diameter_mm) == pytest.approx((percent, 5), abs=0.1)
    assert not percent or found.stenosis_position_mm == 6.5


def test_a_slit_is_as_narrow_as_its_least_diameter():
    slit = section(ellipse(3.5, 1), ellipse(5), height=6.5)
    sections = [slit if each.position_mm == 6.5 else each for each in carotid()]
    assert of_side(sections).stenosis_percent == pytest.approx(60, abs=0.2)


def test_each_artery_has_its_own_narrowest_lumen_and_the_side_the_narrower():
    sections = carotid(narrowest_mm=2, at_mm=-20.5, width_mm=2)
    arteries = [*forked(sections), *forked(carotid(distal_mm=4), Side.RIGHT)]
    arteries.append(Artery(Side.LEFT, Name.ECA, tuple(ring(0.5, height=h) for h in range(1, 30)), True))
    common, internal, *_, external = summaries(arteries)
    percents = (common.stenosis_percent, common.window.stenosis_percent, internal.stenosis_percent)
    assert percents == pytest.approx((60, 0, 0), abs=0.5)
    assert stenosis(arteries, Side.LEFT, Calibration()).stenosis_percent == common.stenosis_percent
    assert (external.stenosis_percent, external.stenosis_blank_reason) == (None, MissingReason.OTHER_ARTERY)


def test_long_plaque_beyond_the_bulb_is_no_reference():
    sections = [ring(2, 3, each.position_mm) if 15 < each.position_mm < 50 else each for each in carotid()]
    assert of_side(sections).stenosis_percent == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("narrowest_mm", [None, 3.5, 1.5])
def test_noise_neither_makes_a_stenosis_nor_hides_one(narrowest_mm):
    """The least diameter alone would be 8 points out in the healthy artery."""
    noises_mm = np.random.default_rng(0).normal(0, 0.2, (12, len(HEIGHTS)))
    found = [of_side(carotid(narrowest_mm=narrowest_mm, width_mm=4, noise_mm=noise)) for noise in noises_mm]
    errors = np.array([each.stenosis_percent for each in found]) - 100 * (1 - (narrowest_mm or 5) / 5)
    assert np.abs(errors).mean() < 5


def unseen(sections, low_mm, high_mm):
    return [replace(s, reasons=(Reason.INTERPOLATED,)) if low_mm < s.position_mm < high_mm else s for s in sections]


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        (lambda: carotid(np.arange(-23.0, 8, 2)), MissingReason.NO_REFERENCE),
        (lambda: carotid(np.arange(-30.5, 0)), MissingReason.NO_REFERENCE),
        (lambda: carotid(narrowest_mm=1, distal_mm=2.5), MissingReason.COLLAPSED),
        (lambda: [ring(4.5 if h < 0 else 1.7, height=h) for h in HEIGHTS], MissingReason.COLLAPSED),
        (lambda: unseen(carotid(narrowest_mm=1), 3, 10), MissingReason.GAP),
        (lambda: unseen(carotid(), -99, 99), MissingReason.NO_SECTIONS),
        (lambda: [], MissingReason.NO_BIFURCATION),
    ],
)
def test_a_stenosis_that_cannot_be_measured_is_blank_with_its_reason(sections, reason):
    found = of_side(sections())
    assert (found.stenosis_percent, found.stenosis_blank_reason) == (None, reason)


def left_out(sections, how, low_mm, high_mm):
    within = [each for each in sections if low_mm < each.position_mm < high_mm]
    if how == "missing":
        return [each for each in sections if each not in within]
    if how == "rejected":
        return [replace(each, verdict=Verdict.REJECTED) if each in within else each for each in sections]
    return unseen(sections, low_mm, high_mm)


@pytest.mark.parametrize("how", ["unseen", "missing", "rejected"])
@pytest.mark.parametrize(("apart_mm", "at_mm"), [(1, 7), (2, 7), (2, 1), (2, -1), (1, -25), (2, 33)])
def test_a_throat_that_is_left_out_gives_bounds_and_no_number(how, apart_mm, at_mm):
    """An 80% stenosis, of which only the shoulders count."""
    heights = np.arange(-30 + apart_mm / 2, 44, apart_mm)
    whole = carotid(heights, narrowest_mm=1, at_mm=at_mm, width_mm=1.8)
    sections = left_out(whole, how, at_mm - 1, at_mm + 1)
    shoulder_mm = min(diameters_mm(heights[np.abs(heights - at_mm) > 1], 1, at_mm, 1.8))
    side, (common, internal) = of_side(sections), summaries(forked(sections))
    own = internal if at_mm > 0 else common
    for found in (side, own):
        assert (found.stenosis_percent, found.stenosis_blank_reason) == (None, MissingReason.GAP)
        assert found.stenosis_at_least_percent == pytest.approx(100 * (1 - shoulder_mm / 5), abs=0.5)
    assert (own.min_lumen_area_mm2, own.unseen_length_mm) == (None, pytest.approx(2))
    assert own.min_lumen_area_at_most_mm2 == pytest.approx(np.pi * shoulder_mm**2 / 4, rel=0.01)
    if at_mm > -20:  # Or the other artery's mild figure would pass for the side's.
        assert common.stenosis_percent is internal.stenosis_percent is None


def test_a_single_unseen_section_counts_as_a_gap_until_a_reader_accepts_it():
    sections = unseen(carotid(narrowest_mm=1, width_mm=1), 6, 7)
    assert of_side(sections).stenosis_percent is None
    accepted = [replace(each, verdict=Verdict.ACCEPTED) for each in sections]
    assert of_side(accepted).stenosis_percent == pytest.approx(80, abs=0.5)


def test_a_gap_far_from_a_stretch_leaves_its_figures():
    common, internal = summaries(forked(unseen(unseen(carotid(narrowest_mm=2.5), -28, -25), 55, 58)))
    assert (common.stenosis_percent, common.window.stenosis_blank_reason) == (None, None)
    assert (internal.stenosis_percent, internal.window.unseen_length_mm) == pytest.approx((50, 0), abs=0.5)


STACK = np.arange(-15.0, 16, 2)


@pytest.mark.parametrize("narrowest_mm", [None, 2.5, 1])
def test_a_stack_of_16_slices_uses_its_highest_stretch_and_allows_for_the_bulb(narrowest_mm):
    found = of_side(carotid(STACK, narrowest_mm=narrowest_mm, at_mm=5, width_mm=2))
    assert (found.stenosis_reference, found.reference_diameter_mm) == (
        ReferenceKind.UPPER_BULB,
        pytest.approx(5.8, 0.01),
    )
    true_percent = 100 * (1 - (narrowest_mm or 5) / 5)
    assert abs(found.stenosis_percent - true_percent) < min(found.stenosis_interval_percent, 8)
    assert of_side(carotid()).stenosis_reference == ReferenceKind.BEYOND_BULB


def test_with_no_reference_a_tight_lumen_is_still_a_bound():
    in_plaque = [ring(0.5, 4, h, length_mm=2) if h > 10 else ring(3.5, height=h, length_mm=2) for h in STACK]
    found = of_side(in_plaque)
    assert (found.stenosis_percent, found.stenosis_reference) == (None, ReferenceKind.NARROWEST_NORMAL)
    assert found.stenosis_at_least_percent == pytest.approx(100 * (1 - 1 / 3), abs=0.2)


def test_an_artery_that_is_lost_before_the_scan_ends_is_not_its_own_reference():
    arteries = [*forked(carotid(STACK)), *forked(carotid(), Side.RIGHT)]
    assert stenosis(arteries, Side.LEFT, Calibration()).stenosis_blank_reason == MissingReason.NO_REFERENCE


def test_positions_that_are_not_from_the_bifurcation_give_no_stenosis():
    (summary,) = summaries([Artery(Side.LEFT, Name.ICA, tuple(carotid(np.arange(60.0))))])
    assert (summary.stenosis_percent, summary.stenosis_blank_reason) == (None, MissingReason.NO_BIFURCATION)


def test_a_stenosis_in_a_plaque_that_looks_like_slow_flow_is_never_understated(tmp_path):
    """Three slices hold a lumen 1 mm wide, in plaque that is half as bright as the wall."""
    (scan, middle, _), (tight, _, _) = (
        straight_tube((2, 0.4, 0.4), lumen_mm=lumen, wall_mm=4.3 - lumen, length_mm=64) for lumen in (3, 0.5)
    )
    heights = np.arange(-31, 32, 2)
    voxels = np.where((np.abs(heights - 7) < 3)[:, None, None], (scan.voxels + tight.voxels) / 2, scan.voxels)
    rows = (f"left,{'ICA' if z > 0 else 'CCA'},{middle[0]},{middle[1]},{middle[2] + z}\n" for z in heights)
    (tmp_path / "centres.csv").write_text("".join(["side,artery,x_mm,y_mm,z_mm\n", *rows]))
    analysis = analyze(replace(scan, voxels=voxels), tmp_path / "centres.csv")
    common, internal = map(analysis.summary, analysis.arteries)
    assert internal.stenosis_blank_reason == MissingReason.GREY or internal.stenosis_percent > 100 * 5 / 6 - 15
    assert common.stenosis_percent < 5


def checked(sections, flow_mm, **beyond):
    """Against a time of flight whose lumen is `flow_mm` at its narrowest, and 5 mm beyond the bulb."""
    widths = diameters_mm(np.array([each.position_mm for each in sections]), flow_mm).round(6)
    angiogram = Angiogram(dict(zip(sections, widths, strict=True)), 5.0, pixel_mm=0.4, **beyond)
    return stenosis(forked(sections), Side.LEFT, Calibration(), angiogram=angiogram)


@pytest.mark.parametrize(
    ("outlined_mm", "flow_mm", "verdict", "percent", "source"),
    [
        (3.3, 1.05, Verdict.UNREVIEWED, 79, LumenSource.TIME_OF_FLIGHT),  # Calcium was taken for lumen.
        (3.3, 1.05, Verdict.ACCEPTED, 79, LumenSource.TIME_OF_FLIGHT),
        (3.3, 1.05, Verdict.EDITED, 34, LumenSource.OUTLINE),
        (2.0, 4.0, Verdict.UNREVIEWED, 20, LumenSource.TIME_OF_FLIGHT),  # Slow flow was taken for wall.
        (2.0, 1.8, Verdict.UNREVIEWED, 60, LumenSource.CONFIRMED),
    ],
)
def test_a_time_of_flight_overrules_any_lumen_but_a_readers(outlined_mm, flow_mm, verdict, percent, source):
    short_stack = carotid(np.arange(-15.5, 14), narrowest_mm=outlined_mm)
    found = checked([replace(each, verdict=verdict) for each in short_stack], flow_mm)
    assert (found.stenosis_percent, found.stenosis_lumen) == (pytest.approx(percent, abs=0.5), source)
    assert found.stenosis_reference == ReferenceKind.TIME_OF_FLIGHT


@pytest.mark.parametrize(
    ("flow_mm", "beyond_mm", "reason"),
    [(0, None, MissingReason.NO_FLOW), (0.8, None, MissingReason.UNRESOLVED), (3, 1.5, MissingReason.BEYOND)],
)
def test_a_throat_that_the_time_of_flight_cannot_measure_gives_a_bound(flow_mm, beyond_mm, reason):
    found = checked(carotid(np.arange(-15.5, 14), narrowest_mm=3), flow_mm, narrowest_beyond_mm=beyond_mm)
    assert (found.stenosis_percent, found.stenosis_blank_reason) == (None, reason)
    assert 25 < found.stenosis_at_least_percent < 100 * (1 - min(flow_mm, beyond_mm or 9) / 5)
