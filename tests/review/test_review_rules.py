"""Whatever a reader does, the arteries stay a carotid tree."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from runs import require
from scipy.spatial.distance import pdist
from studies import neck_scan

from polarwall import InputError
from polarwall.core.artery import Name, Side, Verdict

require("flask", "filelock")
from reviews import LUMENS, centres, forked, round_session  # noqa: E402

from polarwall.review.dragging import Drag, Stroke  # noqa: E402
from polarwall.review.edits import Judge, MoveBifurcation, Rename  # noqa: E402
from polarwall.review.outlining import AddArtery, MoveCentre, RepairTrack  # noqa: E402

STACK, VOLUME = neck_scan(), neck_scan(slice_mm=1.0)


def opened(folder, analysis):
    analysis.save(folder)
    return round_session(folder, analysis.scan)


def edit(session, request):
    session.edit(session.journal.last.revision, request)


def lumens_of(session):
    """For each artery, the name of the lumen that each of its sections lies on."""
    grid = session.before.scan.grid

    def nearest(section):
        return min(LUMENS, key=lambda name: np.linalg.norm(grid.to_index(section.centre_mm)[:2] - LUMENS[name]))

    return {f"{a.side} {a.name}": [*map(nearest, a.sections)] for a in session.analysis.arteries}


def random_edit(rng, arteries, scan):
    artery = rng.integers(len(arteries))
    key = (artery, rng.integers(len(arteries[artery].sections)))
    lumen, name = rng.choice(list(LUMENS)), Name(rng.choice(list(Name)))
    side = Side.LEFT if (lumen == "left") != (rng.random() < 0.1) else Side.RIGHT
    low, high = sorted(rng.integers(scan.voxels.shape[2], size=2))
    clicks = centres(scan, lumen, range(low, high + 1)) + rng.normal(0, 0.2, 2) @ scan.grid.axes[:2]
    shift = np.tile(rng.normal(0, 0.2, 2), (64, 1))
    requests = [
        AddArtery(side, name, clicks, discard=rng.random() < 0.5),
        AddArtery(side, name, clicks, discard=True),
        RepairTrack(side, name, clicks[-1], discard=True),
        MoveBifurcation(key),
        Rename(key, arteries[artery].side if rng.random() < 0.8 else side, name),
        Judge(tuple((artery, index) for index in range(key[1] + 1)), accept=rng.random() < 0.6),
        MoveCentre(key, clicks[0]),
        Stroke((Drag(key, shift, shift),), spread=rng.random() < 0.5),
    ]
    return requests[rng.integers(len(requests))]


def assert_is_a_tree(arteries, grid):
    named = {(artery.side, artery.name): artery for artery in arteries}
    assert len(named) == len(arteries)
    kept = [s.centre_mm for artery in arteries for s in artery.sections if s.verdict != Verdict.REJECTED]
    places_mm = grid.to_index(np.reshape(kept, (-1, 3))) * grid.spacing_mm
    same_level = pdist(places_mm[:, 2:]) < 0.4 * grid.spacing_mm[2]
    assert not (same_level & (pdist(places_mm[:, :2]) < 2)).any()
    for artery in arteries:
        positions = np.array([section.position_mm for section in artery.sections])
        assert (np.diff(positions) > 0).all()
        if artery.from_bifurcation and artery.name in (Name.CCA, Name.ICA):
            assert (positions <= 0).all() if artery.name == Name.CCA else (positions >= 0).all()
    for side in Side:
        line = [named[side, name] for name in (Name.CCA, Name.CAROTID, Name.ICA) if (side, name) in named]
        for below, above in pairwise(line):
            assert grid.to_index(below.sections[-1].centre_mm)[2] < grid.to_index(above.sections[0].centre_mm)[2]


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_never_break_the_rules_of_the_tree(tmp_path, seed):
    rng, scan = np.random.default_rng(seed), (STACK, VOLUME)[seed % 2]
    session = opened(tmp_path, forked(scan))
    for _ in range(50):
        with suppress(InputError):
            edit(session, random_edit(rng, session.analysis.arteries, scan))
        assert_is_a_tree(session.analysis.arteries, scan.grid)
    assert len(session.edits) >= 20
    assert lumens_of(round_session(tmp_path, scan)) == lumens_of(session)


def test_an_external_carotid_that_is_clicked_from_the_trunk_begins_where_it_leaves_it(tmp_path):
    session = opened(tmp_path, forked(STACK))
    before = lumens_of(session)
    edit(session, AddArtery(Side.RIGHT, Name.ECA, centres(STACK, "external", range(12))))
    assert lumens_of(session) == before
    assert session.analysis.arteries[2].sections[0].position_mm == pytest.approx(1, abs=0.01)


def test_new_sections_between_the_old_planes_of_a_3d_scan_leave_its_length_and_positions_as_they_were(tmp_path):
    session = opened(tmp_path, forked(VOLUME))
    edit(session, AddArtery(Side.RIGHT, Name.CCA, centres(VOLUME, "trunk", [2.3, 7.3])))
    (common, internal), before = session.analysis.arteries[:2], session.before.arteries
    assert sum(section.length_mm for section in common.sections) == pytest.approx(12, abs=0.01)
    assert common.sections[0].position_mm == pytest.approx(before[0].sections[0].position_mm, abs=0.01)
    assert internal.sections[-1].position_mm == pytest.approx(before[1].sections[-1].position_mm, abs=0.01)


def test_moving_the_bifurcation_and_back_restores_every_position(tmp_path):
    session = opened(tmp_path, forked(STACK))
    edit(session, MoveBifurcation((1, 2)))
    edit(session, MoveBifurcation((0, 6)))
    for now, before in zip(session.analysis.arteries, session.before.arteries, strict=True):
        assert [s.position_mm for s in now.sections] == pytest.approx([s.position_mm for s in before.sections])


def test_a_stretch_that_an_earlier_version_counted_twice_must_be_mended_before_finishing(tmp_path):
    session = opened(tmp_path, forked(STACK))
    common, internal, *others = session.before.arteries
    twice = replace(internal, sections=(replace(common.sections[-1], position_mm=0.1), *internal.sections))
    edit(session, Judge(((0, 0),), accept=True))
    session.journal.add((common, twice, *others), (), session.edits[0], session.journal.last.plaque)
    with pytest.raises(InputError, match="may not count twice"):
        session.finish(session.journal.last.revision)
    edit(session, Judge(((1, 0),), accept=False))
    session.finish(session.journal.last.revision)
    assert session.finished.summary(session.finished.arteries[1]).length_mm == 12


def test_a_repair_replaces_only_the_stretch_that_had_left_the_lumen(tmp_path):
    session = opened(tmp_path, forked(STACK))
    right = lumens_of(session)
    edit(session, AddArtery(Side.RIGHT, Name.ICA, centres(STACK, "vein", [8, 9])))
    assert lumens_of(session)["right ICA"] == ["internal"] * 2 + ["vein"] * 2 + ["internal"] * 2
    with pytest.raises(InputError, match="already runs through"):
        edit(session, RepairTrack(Side.RIGHT, Name.ICA, centres(STACK, "internal", [6])[0]))
    edit(session, RepairTrack(Side.RIGHT, Name.ICA, centres(STACK, "internal", [9])[0]))
    assert lumens_of(session) == right
    assert [place.position_mm for place in session.edits[-1].sections] == pytest.approx([5, 7], abs=0.05)
