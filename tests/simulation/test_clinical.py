"""Clinical necks have the anatomies that lose a tracker, and their labels are true of their images."""

import numpy as np
import pytest
from necks import UPRIGHT

from polarwall.core.geometry import Grid
from polarwall.networks.shapes import OPEN_CAROTID, Kind
from polarwall.simulation.clinical.carotid import Variants
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.lumens import true_lumens
from polarwall.simulation.other_bodies import draw_other_body
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.study import simulate


def neck_of(seed, **chances):
    chance = RandomSource(seed)
    return draw_clinical_neck(chance, draw_clinical_contrast(chance, PROTOCOLS["2d"]), **chances)


def slab(level_mm=5):
    return Grid.around((0, -10, level_mm), UPRIGHT, (4, 0.6, 0.7), (5, 100, 170))


def test_each_hard_anatomy_is_on_a_tenth_of_sides():
    shares = np.mean([[*vars(Variants.draw(RandomSource(seed))).values()] for seed in range(1000)], axis=0)
    assert shares.min() > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_labelled_lumens_are_dark_and_lie_on_the_centrelines(seed):
    neck, grid = neck_of(seed, occluded=0, one_sided=0), slab()
    (depths, kinds, _), image = true_lumens(neck, grid), neck.signal(grid)
    blood, wall = (image[np.isin(kinds, OPEN_CAROTID) & part] for part in (depths > 0.4, abs(depths + 0.35) < 0.1))
    assert np.median(blood) < 0.5 * np.median(wall)
    levels = grid.to_mm(np.outer(range(5), [1, 0, 0]))[:, 2]
    for carotid in neck.carotids:
        voxels = tuple(grid.to_index(carotid.main.centre_at(levels)).round().astype(int).T)
        assert kinds[voxels].tolist() == np.where(levels > carotid.apex_mm, Kind.ICA, Kind.CCA).tolist()
        assert depths[voxels].min() > 0


def test_an_occluded_lumen_is_labelled_so_and_is_not_dark():
    neck, grid = neck_of(1, occluded=1, one_sided=0), slab(30)
    (depths, kinds, _), image = true_lumens(neck, grid), neck.signal(grid)
    assert Kind.ICA not in kinds[depths > 0]
    thrombus, blood = (np.median(image[(kinds == kind) & (depths > 0.5)]) for kind in (Kind.OCCLUDED, Kind.ECA))
    assert thrombus > 3 * blood


@pytest.mark.parametrize("seed", range(3))
def test_a_one_sided_protocol_blacks_out_the_other_side(seed):
    neck, grid = neck_of(seed, one_sided=1), slab()
    (carotid,) = neck.carotids
    halves = np.split(neck.signal(grid), 2, axis=2)
    imaged, other = halves[:: -1 if carotid.side == "left" else 1]
    assert other.mean() < 0.15 * imaged.mean()


def test_a_body_with_no_neck_has_no_carotid():
    depths, kinds, _ = true_lumens(draw_other_body(RandomSource(0)), slab())
    assert not np.isin(kinds[depths > 0], OPEN_CAROTID).any()


def test_the_wide_quality_is_that_of_the_first_release():
    assert simulate("2d", 0, quality="wide").scan.voxels.mean() == pytest.approx(114.1473, abs=1e-3)
