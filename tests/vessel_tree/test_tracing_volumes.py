"""`polarwall trace` in 3D, against trees whose measures are known."""

import csv
import json
from itertools import pairwise

import networkx as nx
import nibabel as nib
import numpy as np
import pytest
from necks import polarwall
from runs import python, require
from scipy.spatial.transform import Rotation
from vessels import FAR, FORK, LEFT, NEAR, ORIGIN_MM, RIGHT, ROOT, TREE, angiogram, depth

from polarwall import InputError, NoArteryError, Scan
from polarwall.vessel_tree import Vessels, simulation
from polarwall.vessel_tree.scoring import dice, score_tree
from polarwall.vessel_tree.subject import of_scan
from polarwall.vessel_tree.tracing import trace

LPS_TO_RAS = np.diag([-1, -1, 1, 1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (scan, _) = tmp_path_factory.mktemp("traced"), angiogram()
    nib.save(nib.Nifti1Image(scan.voxels, LPS_TO_RAS @ scan.affine), folder / "scan.nii")
    done = python("-X", "importtime", "-m", "polarwall", "trace", folder / "scan.nii", "-o", folder / "out")
    assert done.returncode == 0, done.stderr[-2000:]
    assert " torch" not in done.stderr
    return folder / "out"


def branches_in(folder):
    return list(csv.DictReader((folder / "branches.csv").read_text().splitlines()))


def test_each_branch_has_its_true_parent_length_and_radius(folder):
    rows = branches_in(folder)
    ends = np.array([[float(row[f"end_{axis}_mm"]) for axis in "xyz"] for row in rows])
    found = [rows[np.linalg.norm(ends - end, axis=1).argmin()] for _, end, _ in TREE]
    assert len(rows) == len(TREE)
    assert [row["generation"] for row in found] == ["0", "1", "1", "2", "2"]
    assert [row["parent"] for row in found] == ["", *[found[0]["branch"]] * 2, *[found[2]["branch"]] * 2]
    for row, (start, end, radius) in zip(found, TREE, strict=True):
        assert float(row["length_mm"]) == pytest.approx(np.linalg.norm(end - start), abs=3)
        assert float(row["radius_mm"]) == pytest.approx(radius, rel=0.1)
        assert 1 <= float(row["tortuosity"]) < 1.06


def test_the_maps_lie_on_the_grid_of_the_scan(folder):
    scan, truth = angiogram()
    mask, probability = (nib.load(folder / f"{name}.nii.gz") for name in ("mask", "probability"))
    assert np.allclose(mask.affine, LPS_TO_RAS @ scan.affine, atol=1e-4)
    assert np.allclose(probability.affine, mask.affine)
    assert dice(mask.get_fdata() == 1, truth) > 0.9
    assert dice(probability.get_fdata() > 0.5, truth) > 0.9


def test_vtk_networkx_and_the_swc_hold_the_same_tree(folder):
    require("vtkmodules")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    graph, swc = nx.read_graphml(folder / "tree.graphml", int), np.loadtxt(folder / "tree.swc")
    assert nx.is_tree(graph)
    assert {frozenset(edge) for edge in graph.edges} == {frozenset(row) for row in swc[1:, [0, 6]].tolist()}
    assert np.allclose([[node[key] for key in ("x", "y", "z", "radius")] for node in graph.nodes.values()], swc[:, 2:6])
    length_mm = sum(np.linalg.norm(swc[a - 1, 2:5] - swc[b - 1, 2:5]) for a, b in graph.edges)
    assert length_mm == pytest.approx(json.loads((folder / "trace.json").read_text())["length"], abs=0.1)

    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(folder / "tree.vtp"))
    reader.Update()
    lines = reader.GetOutput()
    assert np.allclose(vtk_to_numpy(lines.GetPoints().GetData()), swc[:, 2:5])
    assert np.allclose(vtk_to_numpy(lines.GetPointData().GetArray("MaximumInscribedSphereRadius")), swc[:, 5])
    assert lines.GetNumberOfLines() == len(TREE)
    cell = lines.GetCell(3)
    assert nx.is_path(graph, [cell.GetPointId(index) + 1 for index in range(cell.GetNumberOfPoints())])


def test_earlier_results_are_replaced_only_on_request(folder):
    arguments = ("trace", folder.parent / "scan.nii", "-o", folder)
    before, refused = (folder / "tree.swc").read_bytes(), polarwall(*arguments)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (3, True)
    assert polarwall(*arguments, "--overwrite").returncode == 0
    assert (folder / "tree.swc").read_bytes() == before


@pytest.mark.parametrize("dark", [False, True])
def test_a_start_gives_its_own_tree_and_no_other(dark):
    other = (ORIGIN_MM + np.array([-14, -8, -18]), ORIGIN_MM + np.array([-14, -9, 2]), 1.5)
    subject = of_scan(angiogram([*TREE, other], dark)[0])
    tracing, everything = trace(subject, NEAR), trace(subject)
    forest = tracing.forest
    assert tracing.vessels == everything.vessels == (Vessels.DARK if dark else Vessels.BRIGHT)
    assert np.linalg.norm(forest.points[0] - NEAR) < 1.5
    assert len(forest.junctions) == 2
    assert all(np.linalg.norm(forest.points - end, axis=1).min() < 2.5 for end in (ROOT, LEFT, FAR))
    assert (forest.branches[-1].tree, everything.forest.branches[-1].tree) == (1, 2)
    assert tracing.patches < everything.patches / 2


def test_a_ring_is_traced_once_round():
    angles = np.linspace(0, 2 * np.pi, 25)
    ring = ORIGIN_MM + 13 * np.stack([np.cos(angles), 0 * angles, np.sin(angles)], axis=1)
    forest = trace(of_scan(angiogram([(a, b, 1.3) for a, b in pairwise(ring)])[0]), ring[0]).forest
    assert 0 < 2 * np.pi * 13 - sum(map(forest.length, forest.branches)) < 7  # The cut takes up to two steps.
    assert len(forest.junctions) == 0


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    def reach_mm(gap_mm):
        below, above = (ORIGIN_MM + np.outer(heights, [0, 0, 1]) for heights in ([-20, -8], [-6 + gap_mm, 21]))
        return trace(of_scan(angiogram([(*below, 1), (*above, 1)])[0]), below[0]).forest.points[:, 2].max() - 80

    assert reach_mm(3) > 18
    assert reach_mm(16) < -5


@pytest.mark.parametrize("seed", range(8))
def test_vessels_two_voxels_apart_stay_apart(seed):
    """Side by side, across each other, one ending beside the other, or one ending at the other's wall."""
    generator = np.random.default_rng(seed)
    first, second = generator.uniform(1.8, 3.2, 2)
    apart = first + second + 2
    others = [(0, 0, -16), (0, 0, 16)], [(0, -16, -3), (0, 16, 3)], [(0, 0, -19), (0, 0, 3)], [(0, 0, 0), (22, 0, 0)]
    ends = np.array([[(-apart, 0, -17), (-apart, 0, 17)], others[seed % 4]])
    ends = ends @ Rotation.random(random_state=seed).as_matrix() + 23.5
    inside = depth(np.moveaxis(np.indices((48,) * 3), 0, -1), [(*ends[0], first), (*ends[1], second)])
    voxels = 100 + 400 * (inside + 0.5).clip(0, 1) + generator.normal(0, 20, inside.shape)
    forest = trace(of_scan(Scan(voxels, np.eye(4))), vessels=Vessels.BRIGHT).forest
    assert [branch.tree for branch in forest.branches] == [1, 2]


def test_simulated_trees_are_found():
    scores = []
    for seed in range(4):
        generator = np.random.default_rng([0, 7, seed])
        truth = simulation.grow_tree(72, 3.5, 350, generator)
        scan = Scan(simulation.scan_of(simulation.depth_in(truth, (72,) * 3), generator), np.eye(4))
        scores.append(score_tree(trace(of_scan(scan), truth.points[20]).in_pixels, truth))
    assert np.mean([each.found for each in scores]) > 0.95
    assert np.mean([each.false for each in scores]) < 0.03
    assert np.mean([each.radius_error for each in scores]) < 0.1
    assert sum(each.junctions_found for each in scores) >= 0.85 * sum(each.junctions for each in scores)


def test_bad_starts_and_scans_are_refused_with_their_cause():
    scan = angiogram()[0]
    subject = of_scan(scan)
    with pytest.raises(InputError, match="outside the image"):
        trace(subject, FORK * [-1, -1, 1])
    with pytest.raises(InputError, match="X,Y,Z"):
        trace(subject, RIGHT[:2])
    with pytest.raises(NoArteryError, match="at the start"):
        trace(subject, ORIGIN_MM + np.array([-12, -9, -12]))
    with pytest.raises(InputError, match="analyze --start"):
        of_scan(Scan(scan.voxels, np.diag([0.5, 0.5, 5, 1])))
    with pytest.raises(InputError, match="--voxel-mm"):
        of_scan(scan, 0.001)
    for empty in (angiogram([])[0], Scan(np.zeros((20, 30, 40)), np.eye(4))):
        with pytest.raises(NoArteryError, match="No vessel"):
            trace(of_scan(empty))
