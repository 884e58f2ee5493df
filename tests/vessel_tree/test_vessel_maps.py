"""A binary map is measured as it is."""

import csv
import json

import nibabel as nib
import numpy as np
import pytest
from necks import polarwall
from PIL import Image
from vessels import FORK, NEAR, TREE, angiogram, depth, retina

from polarwall import Scan
from polarwall.vessel_tree import Vessels
from polarwall.vessel_tree.scoring import dice
from polarwall.vessel_tree.subject import of_photograph, of_scan, read_subject
from polarwall.vessel_tree.tracing import trace
from polarwall.vessel_tree.vessel_maps import vessel_map

FORKED = [((20, 150), (200, 140), 6.5), ((200, 140), (390, 50), 3.5), ((200, 140), (380, 250), 1.5)]


def drawn(tubes, shape=(300, 420)):
    return depth(np.stack(np.indices(shape)[::-1], axis=-1), tubes) > 0


def measures(forest):
    """The radii and the lengths, from the widest branch to the thinnest."""
    return np.array(sorted(((forest.radius(b), forest.length(b)) for b in forest.branches), reverse=True)).T


SAVED = {
    "white.png": lambda mask: 255 * mask.astype(np.uint8),
    "black.png": lambda mask: 255 * (~mask).astype(np.uint8),
    "bits.tif": lambda mask: mask,
    "ones.png": lambda mask: mask.astype(np.uint8),
    "lossy.jpg": lambda mask: 255 * mask.astype(np.uint8),
    "red and blue.png": lambda mask: (mask[..., None] * np.eye(3)[2 * (np.arange(420) > 250)] * 255).astype(np.uint8),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_plane_map_gives_its_own_mask_and_its_true_widths_however_it_was_saved(name, tmp_path):
    mask = drawn(FORKED)
    Image.fromarray(SAVED[name](mask)).save(tmp_path / name)
    tracing = trace(read_subject(tmp_path / name))
    assert np.array_equal(tracing.mask, mask)
    assert tracing.vessels == (Vessels.DARK if name == "black.png" else Vessels.BRIGHT)
    radii, lengths = measures(tracing.forest)
    assert radii == pytest.approx([6.5, 3.5, 1.5], abs=0.1)
    assert lengths == pytest.approx([180, 210, 211], abs=6)


def test_a_photograph_in_a_wide_black_frame_is_no_map():
    photograph = np.pad(retina(FORKED)[0], [(10, 10), (300, 300), (0, 0)])
    assert vessel_map(of_photograph(photograph), Vessels.AUTO) is None


def test_a_crossing_in_a_map_is_no_junction_and_a_start_takes_one_vessel():
    other = ((80, 20), (130, 280), 5)
    subject = of_photograph(drawn([*FORKED, other])[..., None].astype(np.uint8))
    assert [branch.tree for branch in trace(subject).forest.branches] == [1, 1, 1, 2]
    assert dice(trace(subject, (85, 46)).mask, drawn([other])) > 0.95


def test_a_ring_and_specks_are_traced_without_fault():
    rows, columns = np.indices((200, 200))
    mask = np.abs(np.hypot(rows - 100, columns - 100) - 70) < 3
    mask[np.random.default_rng(0).random(mask.shape) < 0.002] ^= True
    forest = trace(of_photograph(mask[..., None].astype(np.uint8))).forest
    assert sum(map(forest.length, forest.branches)) == pytest.approx(2 * np.pi * 70, rel=0.03)


def test_the_command_measures_a_tilted_label_map(tmp_path):
    scan, mask = angiogram()
    labels = (mask * (1 + (np.arange(mask.shape[2]) > 30))).astype(np.uint8)
    nib.save(nib.Nifti1Image(labels, np.diag([-1, -1, 1, 1]) @ scan.affine), tmp_path / "labels.nii.gz")
    done = polarwall("trace", tmp_path / "labels.nii.gz", "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "out" / "trace.json").read_text())["weights"] is None
    assert np.array_equal(nib.load(tmp_path / "out" / "mask.nii.gz").get_fdata(), mask)
    rows = list(csv.DictReader((tmp_path / "out" / "branches.csv").read_text().splitlines()))
    found = sorted((float(row["radius_mm"]), float(row["length_mm"])) for row in rows)
    true = sorted((radius, np.linalg.norm(end - start)) for start, end, radius in TREE)
    assert [radius for radius, _ in found] == pytest.approx([radius for radius, _ in true], rel=0.05)
    assert [length for _, length in found] == pytest.approx([length for _, length in true], abs=2.5)
    forest = trace(of_scan(Scan(labels, scan.affine)), NEAR).forest
    assert np.linalg.norm(forest.junctions - FORK, axis=1).min() < 2


@pytest.mark.parametrize(("middle", "radius"), [(19.5, 2), (19.5, 14), (20, 3.3)])
def test_a_straight_tube_of_any_width_has_one_branch(middle, radius):
    """Thinning would erase those of even width."""
    rows, columns, _ = np.indices((40, 40, 90))
    mask = np.hypot(rows - middle, columns - middle) < radius
    (found_radius,), (length,) = measures(trace(of_scan(Scan(mask.astype(np.uint8), np.eye(4)))).forest)
    assert found_radius == pytest.approx(np.sqrt(mask[..., 0].sum() / np.pi), rel=0.04)
    assert 88 - 2.5 * radius < length < 91
