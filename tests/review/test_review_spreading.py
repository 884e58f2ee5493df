"""A correction follows its error along an artery whose true wall is known."""

from dataclasses import replace

import numpy as np
import pytest
from necks import straight_tube
from runs import require
from studies import LUMEN_MM, OUTER_MM, WEIGHTS, tube

from polarwall import Analysis, Settings
from polarwall.core.artery import Name, Side, Verdict
from polarwall.core.geometry import plane_axes

require("flask", "filelock")
from reviews import round_session  # noqa: E402

from polarwall.review.dragging import Drag, Stroke  # noqa: E402
from polarwall.review.edits import Judge  # noqa: E402

HEIGHTS_MM = np.arange(-14.0, 15)
MIDDLE = 14
PLAQUE_MM, PLAQUE_SD_MM = 2.5, 3.5


def opened(folder, plaque_mm=0.0, too_thick_mm=0.0):
    """Round contours, which miss any plaque, and the error of their outer wall [section, ray]."""
    shape = {"wall_mm": OUTER_MM - LUMEN_MM, "length_mm": 36, "plaque_mm": plaque_mm, "plaque_sd_mm": PLAQUE_SD_MM}
    scan, middle, along = straight_tube((0.8, 0.7, 0.75), 15, **shape)
    noise = np.random.default_rng(1).normal(0, 0.08, scan.voxels.shape)
    artery = tube(Side.LEFT, Name.CAROTID, middle + np.outer(HEIGHTS_MM, along), along)
    outward = (artery.sections[0].outer_mm - artery.sections[0].centre_mm) / OUTER_MM
    bell = np.exp(-0.5 * (HEIGHTS_MM / PLAQUE_SD_MM) ** 2)
    true_mm = OUTER_MM + plaque_mm * np.outer(bell, ((1 + outward[:, 0]) / 2) ** 2)
    wrong = zip(artery.sections, too_thick_mm * (np.abs(HEIGHTS_MM) <= 5), strict=True)
    artery = replace(artery, sections=tuple(replace(s, outer_mm=s.outer_mm + by_mm * outward) for s, by_mm in wrong))
    Analysis(replace(scan, voxels=scan.voxels + noise), (artery,), Settings(), WEIGHTS).save(folder)
    return round_session(folder, replace(scan, voxels=scan.voxels + noise)), true_mm


def errors_mm(session, true_mm):
    sections = session.analysis.arteries[0].sections
    return np.array([np.linalg.norm(each.outer_mm - each.centre_mm, axis=1) for each in sections]) - true_mm


def correct(session, true_mm, index):
    section = session.analysis.arteries[0].sections[index]
    outward = (section.outer_mm - section.centre_mm) @ plane_axes(section.normal).T
    moves_mm = -errors_mm(session, true_mm)[index, :, None] * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    session.edit(session.journal.last.revision, Stroke((Drag((0, index), 0 * moves_mm, moves_mm),), spread=True))


@pytest.mark.parametrize("index", [MIDDLE, MIDDLE - 4])
def test_one_correction_mends_an_error_of_11_mm_and_goes_no_further(tmp_path, index):
    session, true_mm = opened(tmp_path, too_thick_mm=1.2)
    correct(session, true_mm, index)
    assert np.abs(errors_mm(session, true_mm)).max() < 0.3
    verdicts = [section.verdict for section in session.analysis.arteries[0].sections]
    assert [at for at, verdict in enumerate(verdicts) if verdict != Verdict.UNREVIEWED] == [index]


def test_one_correction_finds_the_length_of_a_missed_plaque(tmp_path):
    session, true_mm = opened(tmp_path, plaque_mm=PLAQUE_MM)
    correct(session, true_mm, MIDDLE)
    assert np.abs(errors_mm(session, true_mm)).max() < 0.2 * PLAQUE_MM


def test_a_correction_passes_through_the_sections_that_the_reader_has_fixed(tmp_path):
    session, true_mm = opened(tmp_path, plaque_mm=PLAQUE_MM)
    session.edit(session.journal.last.revision, Judge(((0, MIDDLE + 7),), accept=True))
    correct(session, true_mm, MIDDLE - 4)
    before = errors_mm(session, true_mm)
    correct(session, true_mm, MIDDLE + 1)
    after = errors_mm(session, true_mm)
    changed = np.flatnonzero(np.abs(after - before).max(axis=1) > 0)
    assert MIDDLE - 4 < changed.min() < MIDDLE + 1 < changed.max() < MIDDLE + 7
    assert np.abs(after[[MIDDLE - 4, MIDDLE + 1]]).max() < 0.001
