"""The simulator's truth is exact, its images show that truth, and its scanner does what its settings say."""

import json
from dataclasses import replace

import numpy as np
import pytest
from necks import UPRIGHT, clear_neck, polarwall, usual_study
from pydicom import dcmread
from scipy.ndimage import map_coordinates

from polarwall import read
from polarwall.core.artery import Side
from polarwall.core.geometry import HEAD, Grid, plane_axes, ray_directions
from polarwall.measurement.contours import area_mm2
from polarwall.simulation.carotid import Carotid
from polarwall.simulation.files import write_study
from polarwall.simulation.neck import draw_neck
from polarwall.simulation.protocols import PROTOCOLS, draw_axes, draw_scanner
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.truth import true_contours
from polarwall.simulation.tube import ANGLES, LEVELS_MM, Tube


def cylinder(x_mm, slope, lumen_mm, outer_mm):
    ones = np.ones((len(LEVELS_MM), len(ANGLES)))
    return Tube(np.stack([x_mm + slope * LEVELS_MM, 0 * LEVELS_MM], axis=1), lumen_mm * ones, outer_mm * ones)


@pytest.mark.parametrize("degrees", [0, 30, 50])
def test_true_contours_of_a_tilted_cylinder_are_circles_and_ellipses(degrees):
    tilt = np.radians(degrees)
    carotid = Carotid(Side.LEFT, cylinder(20, np.tan(tilt), 3, 4.2), cylinder(0, 0, -9, -9), 100, (-120, 95), 100)
    normals = np.array([[np.sin(tilt), 0, np.cos(tilt)], HEAD])
    centres, radii = true_contours(carotid, np.array([[20, 0.8, 0]] * 2), normals, 128)
    assert centres == pytest.approx(np.array([[20, 0, 0]] * 2), abs=0.01)
    assert radii[0] == pytest.approx(np.repeat([[3], [4.2]], 128, axis=1), abs=0.01)
    areas = area_mm2(radii[1, ..., None] * ray_directions(128))
    assert areas == pytest.approx(np.pi * np.array([9, 4.2**2]) / np.cos(tilt), rel=0.005)


def test_shared_wall_goes_to_the_nearer_lumen():
    carotid = Carotid(Side.LEFT, cylinder(20, 0, 3, 4.5), cylinder(27, 0, 2, 3.5), -20, (-120, 95), 100)
    _, radii = true_contours(carotid, np.array([[20.0, 0, 0]]), HEAD[None], 4)
    assert radii[0, 1] == pytest.approx([4, 4.5, 4.5, 4.5], abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_any_block_of_a_neck_is_the_same_painted_alone(seed):
    chance = RandomSource(seed)
    neck = draw_neck(chance)
    grid = Grid.around((20, -10, 5), draw_axes(chance), (1.5, 0.5, 0.6), (9, 90, 110))
    alone = neck.signal(grid.part((3, 20, 30), (4, 50, 60)))
    assert alone == pytest.approx(neck.signal(grid)[3:7, 20:70, 30:90], abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_the_image_is_dark_inside_the_true_lumen_and_bright_in_the_true_wall(seed):
    def plain(neck):
        return replace(neck, walls=tuple(replace(wall, faint=None, eddy=None, stream=None) for wall in neck.walls))

    scan, neck = clear_neck(seed, edit=plain)
    for carotid in neck.carotids:
        normal, start = scan.grid.axes[0], carotid.main.centre_at(np.array([carotid.apex_mm - 4]))
        centre, radii = true_contours(carotid, start, normal[None], 32)
        rays = ray_directions(32) @ plane_axes(normal)
        blood, wall = (
            map_coordinates(scan.voxels, scan.grid.to_index(centre + r[:, None] * rays).T, order=1, mode="nearest")
            for r in (radii[0, 0] - 0.8, radii[0].mean(axis=0))
        )
        assert np.median(blood) < 0.6 * np.median(wall)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_air_has_rayleigh_noise_of_the_stated_strength(protocol):
    chance = RandomSource(3)
    neck, (scanner, spacing) = draw_neck(chance), draw_scanner(chance, PROTOCOLS[protocol])
    air = Grid.around((400, 0, 0), UPRIGHT, spacing, (12, 120, 100))
    image = replace(scanner, noise=0.2, gamma=1).acquire(neck, air, chance)
    assert (image.mean(), image.std()) == pytest.approx(0.2 * np.sqrt([np.pi / 2, 2 - np.pi / 2]), rel=0.03)


def test_simulate_writes_dicom_and_truth_that_the_seed_decides(tmp_path):
    assert polarwall("simulate", "-o", tmp_path, "--count", 2, "--seed", 1).returncode == 0
    first, second = sorted(tmp_path.iterdir())
    study, scan = usual_study(), read(first / "dicom").upright()
    assert np.array_equal(scan.voxels, study.scan.voxels)
    assert scan.affine == pytest.approx(study.scan.affine, abs=1e-3)
    assert not np.array_equal(read(second / "dicom").upright().voxels, scan.voxels)
    arteries = json.loads((first / "truth.json").read_text())["arteries"]
    assert {(each["side"], each["artery"]) for each in arteries} == {
        (s, n) for s in Side for n in ("CCA", "ICA", "ECA")
    }
    left, right = (
        [s["centre_mm"][0] for a in arteries if a["side"] == side for s in a["sections"]] for side in ("left", "right")
    )
    assert min(left) > max(right)

    again = polarwall("simulate", "-o", tmp_path, "--seed", 1)
    assert (again.returncode, "already exists" in again.stderr) == (3, True)
    assert polarwall("simulate", "-o", tmp_path, "--seed", 1, "--overwrite", "--visits", 2).returncode == 0
    rescan = read(tmp_path / f"{first.name}-1").upright()
    assert rescan.grid.spacing_mm == pytest.approx(scan.grid.spacing_mm)
    assert not np.allclose(rescan.affine, scan.affine, atol=0.1)
    headers = [dcmread(tmp_path / f"{first.name}{visit}" / "dicom" / "IM0001.dcm") for visit in ("", "-1")]
    assert [(each.PatientID, each.StudyDate) for each in headers] == [(first.name, f"200{n}0101") for n in (0, 1)]


def test_a_coronal_export_holds_the_same_scan(tmp_path):
    scan, _ = clear_neck(0, "space", (0.7, 0.6, 0.65), (20, 12, 30))
    scan = replace(scan, voxels=(300 * scan.voxels).astype(np.uint16))
    write_study(replace(usual_study(), protocol="merge", coronal=True, scan=scan), tmp_path / "case")
    found = read(tmp_path / "case" / "dicom").upright()
    assert len(list((tmp_path / "case" / "dicom").iterdir())) == 12
    assert np.array_equal(found.voxels, scan.voxels)
    assert found.affine == pytest.approx(scan.affine, abs=1e-3)
