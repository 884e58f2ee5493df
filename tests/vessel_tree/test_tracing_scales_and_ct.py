"""Trunks far wider than the network knows, volumes too large to evaluate everywhere, and CT with its bone."""

import numpy as np
import pytest
from pydicom import uid
from scipy.ndimage import gaussian_filter
from studies import classic, store
from vessels import depth

import polarwall
from polarwall import InputError, Scan
from polarwall.vessel_tree.scoring import dice
from polarwall.vessel_tree.subject import of_scan
from polarwall.vessel_tree.tracing import trace

AORTA = ((30, 34, -20), (34, 31, 110), 17)
BRANCHES = [((31, 33, 25), (88, 40, 36), 1.3), ((33, 32, 60), (86, 22, 70), 3)]


def drawn(tubes, shape):
    return (depth(np.moveaxis(np.indices(shape, np.float32), 0, -1), tubes) + 0.5).clip(0, 1)


def scanned(values, noise):
    return gaussian_filter(values, 0.6) + np.random.default_rng(0).normal(0, noise, values.shape)


@pytest.fixture(scope="module")
def aorta():
    blood = drawn([AORTA, *BRANCHES], (95, 66, 90))
    return of_scan(Scan(scanned(100 + 400 * blood, 25), np.eye(4))), blood > 0.5


@pytest.mark.parametrize("start", [None, (33, 30, 45), (80, 39, 34.5)], ids=["no start", "in the trunk", "in a twig"])
def test_one_tree_runs_from_an_aorta_to_its_thinnest_branch(aorta, start):
    tracing = trace(aorta[0], start)
    forest = tracing.forest
    assert (forest.branches[-1].tree, len(forest.junctions)) == (1, 2)
    for first, last, radius in (AORTA, *BRANCHES):
        distances = np.linalg.norm(forest.points - (0.3 * np.array(first) + 0.7 * np.array(last)), axis=1)
        assert distances.min() < 3
        assert forest.radii[distances.argmin()] == pytest.approx(radius, rel=0.07, abs=0.2)
    assert dice(tracing.mask, aorta[1]) > 0.95


def test_a_trunk_keeps_its_short_end_beyond_a_branch():
    """Or the two would be measured as one bent branch, with a radius between theirs."""
    blood = drawn([((22, 22, -20), (22, 22, 80), 13), ((22, 22, 16), (62, 22, 26), 3)], (66, 44, 60))
    forest = trace(of_scan(Scan(scanned(400 * blood, 25), np.eye(4)))).forest
    found = sorted((forest.radius(branch), forest.length(branch)) for branch in forest.branches)
    assert [radius for radius, _ in found] == pytest.approx([3, 13, 13], rel=0.1)
    assert found[1][1] + found[2][1] == pytest.approx(60, abs=4)


@pytest.mark.parametrize("sign", [1, -1])
def test_vessels_thinner_than_a_voxel_have_their_own_radii(sign):
    twigs = [((10, 16, 12), (44, 14, 16), 0.7), ((10, 16, 34), (44, 20, 38), 1.0)]
    blood = drawn([((10, 16, -5), (10, 16, 55), 4), *twigs], (48, 32, 48))
    forest = trace(of_scan(Scan(sign * scanned(400 * blood, 15), np.eye(4)))).forest
    areas = blood[20:40].reshape(20, 32, 2, 24).sum(axis=(1, 3)).mean(axis=0)
    assert sorted(map(forest.radius, forest.branches))[:2] == pytest.approx(np.sqrt(areas / np.pi), rel=0.07)


def test_the_organs_of_a_scan_decide_neither_its_trees_nor_that_they_are_dark():
    """A dark organ is wider than the artery, and a faint bright one has the shape of a vessel."""
    shape, artery = (64, 64, 64), ((8, 10, -5), (12, 14, 70), 2.5)
    organs = 80 * drawn([((14, 46, -9), (14, 46, 70), 6)], shape) - 150 * drawn(
        [((46, 34, 24), (46, 30, 40), 15)], shape
    )
    forest = trace(of_scan(Scan(scanned(organs + 400 * drawn([artery], shape), 15), np.eye(4)))).forest
    assert [forest.radius(branch) for branch in forest.branches] == pytest.approx([2.5], rel=0.1)


def test_a_limb_in_air_is_no_trunk():
    shape, artery = (64, 64, 80), ((26, 30, -5), (36, 34, 85), 2.5)
    voxels = 200 * drawn([((32, 32, -30), (32, 32, 110), 22)], shape) + 300 * drawn([artery], shape)
    forest = trace(of_scan(Scan(scanned(voxels, 15), np.eye(4)))).forest
    assert [forest.radius(branch) for branch in forest.branches] == pytest.approx([2.5], rel=0.1)


def test_a_thin_lone_vessel_is_found_without_evaluating_everywhere():
    shape = (128, 112, 96)
    blood = np.pad(drawn([((4, 5, 3), (40, 30, 25), 1.2)], (48, 40, 32)), [(70, 10), (12, 60), (30, 34)])
    tracing = trace(of_scan(Scan(scanned(400 * blood, 25), np.eye(4))))
    assert [tracing.forest.length(branch) for branch in tracing.forest.branches] == pytest.approx([49], abs=5)
    assert tracing.patches < np.prod(shape) / 16**3 / 3


def ct_series(hounsfield, number, slice_mm=0.7, **tags):
    scan = Scan((hounsfield + 1024).clip(0).round().astype(np.uint16), np.diag([0.7, 0.7, slice_mm, 1]))
    tags |= {"SOPClassUID": uid.CTImageStorage, "Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024}
    images = classic(scan, number, ImageType=["ORIGINAL", "PRIMARY", "AXIAL"], **tags)
    for image in images:
        del image.ScanningSequence, image.MRAcquisitionType, image.RepetitionTime, image.EchoTime
    return images


def test_a_ct_exam_gives_its_artery_and_none_of_its_bone(tmp_path):
    """The artery lies against a flat bone. There is also a solid rod of bone, a rib with marrow, and air."""
    shape, rib = (64, 56, 48), ((46, 40, -9), (48, 36, 60))
    blood = drawn([((15.5, 18, -5), (15.5, 34, 53), 3)], shape)
    plain = 40 + 1200 * drawn([((42, 12, -5), (36, 16, 53), 3.5), (*rib, 7)], shape) - 950 * drawn([(*rib, 4)], shape)
    plain[6:12], plain[59:] = 1300, -1000
    enhanced, agent = scanned(plain + 320 * blood, 15), {"ContrastBolusAgent": "Iohexol"}
    thick = ct_series(enhanced[..., ::3], 4, 2.1, **agent)
    store(ct_series(scanned(plain, 15), 2) + ct_series(enhanced, 3, **agent) + thick, tmp_path)
    trees = polarwall.trace(tmp_path)
    assert trees.summary["series_number"] == 3
    assert [branch["radius_mm"] for branch in trees.branches] == pytest.approx([2.1], rel=0.1)
    assert dice(trees.mask, blood > 0.5) > 0.9
    with pytest.raises(InputError, match="no MR images"):
        polarwall.read(tmp_path)
