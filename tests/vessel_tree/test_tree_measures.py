"""What is measured on trees, against closed forms. Drawn maps are the input, so that no network is in the way."""

import csv
import json
from itertools import pairwise

import numpy as np
import pytest
from browsing import chromium, opened
from necks import polarwall as command
from PIL import Image, ImageDraw
from runs import require
from vessels import ORIGIN_MM, angiogram, depth, retina

import polarwall
from polarwall.vessel_tree import writing
from polarwall.vessel_tree.disc import Disc
from polarwall.vessel_tree.results import TracedTrees
from polarwall.vessel_tree.retina import fractal_dimension
from polarwall.vessel_tree.subject import of_photograph, of_scan
from polarwall.vessel_tree.tracing import trace

browser = pytest.fixture(chromium, scope="module", name="browser")

MIDDLE, SHAPE = np.array([260.0, 240]), (480, 540)
DISC = Disc(*MIDDLE, 80)


def towards(degrees, distance, start=MIDDLE):
    return start + distance * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def drawn(tubes):
    return (depth(np.stack(np.indices(SHAPE)[::-1], axis=-1), tubes) > 0).astype(np.uint8)


def measured(mask, disc=None, **options):
    return TracedTrees(trace(of_photograph(mask[..., None]), disc=disc), **options)


def test_calibre_and_density_of_spokes_that_thin_beyond_zone_b():
    """Six spokes cross zone B from 80 to 120 pixels out, 8 wide, and the rest of zone C to 200, 4 wide."""
    inner = [(towards(angle, 50), towards(angle, 124), 4) for angle in range(17, 360, 60)]
    outer = [(towards(angle, 124), towards(angle, 225), 2) for angle in range(17, 360, 60)]
    mask = drawn(inner + outer)
    found = measured(mask, DISC, pixel_mm=0.01).summary["retina"]
    zone_b, zone_c = found["zone_b"], found["zone_c"]
    assert (zone_b["calibre"], zone_c["calibre"]) == pytest.approx((0.08, 0.01 * (47 * 8 + 73 * 4) / 120), rel=0.03)
    assert zone_b["density"] == pytest.approx(6 * 8 * 40 / (np.pi * (120**2 - 80**2)), rel=0.02)
    assert zone_c["density"] == pytest.approx(6 * (47 * 8 + 73 * 4) / (np.pi * (200**2 - 80**2)), rel=0.02)
    assert found["whole"]["density"] == pytest.approx(mask.mean(), abs=1e-4)
    assert (zone_c["tortuosity"], zone_c["share_in_view"]) == pytest.approx((1, 1), abs=0.003)
    assert zone_c["branching_angle_degrees"] is None


@pytest.mark.parametrize("degrees", [60, 180])
def test_the_tortuosity_of_an_arc(degrees):
    arc = towards(np.linspace(10, 10 + degrees, 31), 1, np.zeros((2, 1))).T * 200 + MIDDLE
    trees = measured(drawn([(start, end, 2.5) for start, end in pairwise(arc)]))
    half = np.radians(degrees) / 2
    found = (trees.branches[0]["tortuosity"], trees.summary["retina"]["whole"]["tortuosity"])
    assert found == pytest.approx([half / np.sin(half)] * 2, rel=0.005)


@pytest.mark.parametrize(("first", "second"), [(-20, 25), (-30, 50), (0, 90)])
def test_the_branching_angle_lies_between_the_daughters(first, second):
    fork = towards(33, 140)
    daughters = [(fork, towards(33 + turn, 90, fork), radius) for turn, radius in ((first, 3), (second, 2.5))]
    trees = measured(drawn([(MIDDLE, fork, 4), *daughters]), DISC)
    zones = trees.summary["retina"]
    assert trees.branches[0]["branching_angle_degrees"] == pytest.approx(second - first, abs=3)
    assert zones["zone_c"]["branching_angle_degrees"] == trees.branches[0]["branching_angle_degrees"]
    assert zones["zone_b"]["branching_angle_degrees"] is None


def test_generations_count_from_the_disc_even_if_a_far_end_is_wider():
    fork = towards(0, 100)
    tubes = [(towards(0, 20), fork, 2.5), (fork, towards(20, 220), 4), (fork, towards(-20, 220), 2)]
    root = measured(drawn(tubes), DISC).branches[0]
    assert (root["start_x_px"], root["start_y_px"]) == pytest.approx(towards(0, 20), abs=3)


def test_within_the_disc_a_trunk_is_the_root_and_not_a_twig_that_ends_nearer_its_middle():
    start, fork = towards(0, 0.4 * DISC.diameter), towards(0, 120)
    tubes = [(start, fork, 5), (fork, towards(10, 240), 4), (fork, towards(70, 70), 1.5)]
    root = measured(drawn([*tubes, (towards(70, 70), towards(110, 8), 1.5)]), DISC).branches[0]
    assert (root["start_x_px"], root["start_y_px"]) == pytest.approx(start, abs=4)


def test_the_fractal_dimensions_of_a_line_a_koch_curve_and_a_plane():
    curve = np.array([0, 2187 + 0j])
    for _ in range(7):
        thirds = np.diff(curve)[:, None] / 3 * [0, 1, 1 + np.exp(1j * np.pi / 3), 2]
        curve = np.append(curve[:-1, None] + thirds, curve[-1])
    shapes = (
        np.linspace([0, 0], [400, 170], 500),
        np.column_stack([curve.real, curve.imag]),
        np.argwhere(np.ones((300, 300))),
    )
    assert [fractal_dimension(each) for each in shapes] == pytest.approx([1, np.log(4) / np.log(3), 2], abs=0.05)


@pytest.mark.parametrize("diameter", [110, 170])
def test_the_disc_is_the_bright_circle_that_the_vessels_leave(diameter):
    centre, shape = np.array([330.0, 410]), (880, 900)
    spokes = [(centre, towards(angle, 280, centre), 5) for angle in (60, 130, 240, 300)]
    photograph = retina(spokes, shape)[0] * 0.75
    rows, columns = np.indices(shape)
    for (column, row), size, gain in ((centre, diameter, 1.3), ((690, 500), 90, 1.5)):  # The second is an exudate.
        photograph[np.hypot(columns - column, rows - row) < size / 2] *= gain
    photograph[np.hypot(columns - 450, rows - 440) > 430] = 0
    disc = TracedTrees(trace(of_photograph(photograph.clip(0, 255).astype(np.uint8)))).disc
    assert (disc.column, disc.row, disc.diameter) == pytest.approx((*centre, diameter), abs=6)


def narrowed(percent, at_mm=3.0):
    """A tube of radius 2.4 mm that tapers to 2, with a bell-shaped narrowing."""
    heights = np.arange(-20, 20.1, 0.5)
    bell = np.exp(-0.5 * ((heights - at_mm) / 2.5) ** 2)
    radii = np.interp(heights, [-20, -10, 10, 20], [2.4, 2.2, 2.2, 2]) * (1 - percent / 100 * bell)
    points = ORIGIN_MM + np.outer(heights, [0, 0, 1])
    return angiogram([(a, b, radius) for (a, b), radius in zip(pairwise(points), radii, strict=False)])


@pytest.mark.parametrize(("percent", "as_map"), [(0, True), (50, True), (0, False), (50, False)])
def test_a_stenosis_is_found_where_it_is_and_a_taper_is_none(percent, as_map):
    scan, mask = narrowed(percent)
    scan = polarwall.Scan(mask.astype(np.uint8), scan.affine) if as_map else scan
    (branch,) = TracedTrees(trace(of_scan(scan), ORIGIN_MM - [0, 0, 20.5] if not as_map else None)).branches[-1:]
    assert branch["stenosis_percent"] == pytest.approx(percent, abs=6)
    if percent:
        assert branch["start_z_mm"] + branch["stenosis_position_mm"] == pytest.approx(ORIGIN_MM[2] + 3, abs=1.5)
    assert (branch["tree_confidence"] is None) == as_map


def test_a_branch_that_fades_has_no_stenosis_rather_than_a_mild_one():
    below, above = (ORIGIN_MM + np.outer(heights, [0, 0, 1]) for heights in ([-20, -8], [-3, 21]))
    branches = TracedTrees(trace(of_scan(angiogram([(*below, 1.3), (*above, 1.3)])[0]))).branches
    assert [branch["stenosis_percent"] for branch in branches] == [None]


@pytest.mark.parametrize("mirrored", [False, True])
def test_vtk_finds_the_surface_closed_facing_out_and_in_place(mirrored, tmp_path):
    require("vtkmodules")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOGeometry import vtkSTLReader

    scan, mask = angiogram([(ORIGIN_MM - [0, 0, 10], ORIGIN_MM + np.array([0, 0, 10]), 4)])
    labels = polarwall.Scan(mask.astype(np.uint8), scan.affine).reordered([0, 1, 2], [1, 1, -1 if mirrored else 1])
    writing.save(TracedTrees(trace(of_scan(labels))), tmp_path)
    reader = vtkSTLReader()
    reader.SetFileName(str(tmp_path / "surface.stl"))
    reader.Update()
    points = vtk_to_numpy(reader.GetOutput().GetPoints().GetData()) - ORIGIN_MM
    faces = vtk_to_numpy(reader.GetOutput().GetPolys().GetConnectivityArray()).reshape(-1, 3)
    assert np.linalg.det(points[faces]).sum() / 6 == pytest.approx(np.pi * 16 * (20 + 16 / 3), rel=0.02)
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx([-4, -4, -14, 4, 4, 14], abs=0.5)
    assert len(points) - len(faces) / 2 == 2  # Euler's number for a sphere.


def save_fork(path, angle=40):
    image = Image.new("L", (300, 260))
    for end, width in (((20, 130), 9), (towards(angle, 130, [140, 130]), 6), (towards(-angle, 130, [140, 130]), 5)):
        ImageDraw.Draw(image).line([140, 130, *end], 255, width)
    image.save(path)


def test_one_call_traces_and_its_page_links_each_branch_to_its_row(tmp_path, browser):
    save_fork(tmp_path / "eye.png")
    trees = polarwall.trace(tmp_path / "eye.png", tmp_path / "out", disc=(60, 130, 50))
    assert trees.summary == json.loads((tmp_path / "out" / "trace.json").read_text())
    with opened(browser, (tmp_path / "out" / "tree.html").as_uri()) as page:
        assert (page.locator("polyline").count(), page.locator("circle").count()) == (3, 4)
        page.click("#branches tbody tr:nth-child(2)")
        assert page.get_attribute("polyline.chosen", "data-branch") == "2"
        page.click("text=Radius, px")
        radii = [float(cell) for cell in page.locator("#branches td:nth-child(5)").all_inner_texts()]
        assert radii == pytest.approx([4.5, 3, 2.5], abs=0.35)
    with pytest.raises(polarwall.InputError, match="COLUMN,ROW,DIAMETER"):
        polarwall.trace(tmp_path / "eye.png", disc=(900, 130, 50))


def test_a_folder_gives_one_table_and_a_bad_image_costs_no_other(tmp_path):
    for name, angle in (("a.png", 30), ("A.tif", 45), ("=b.png", 45)):
        save_fork(tmp_path / name, angle)
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    (tmp_path / "notes.txt").write_text("Left eyes")
    done = command("trace", tmp_path, "-o", tmp_path / "out")
    assert (done.returncode, "cut.jpg" in done.stdout) == (0, True), done.stderr
    rows = {row["image"]: row for row in csv.DictReader((tmp_path / "out" / "images.csv").read_text().splitlines())}
    assert "Cannot read" in rows.pop("cut.jpg")["problem"]
    angles = {name: float(row["whole_branching_angle_degrees"]) for name, row in rows.items()}
    assert angles == pytest.approx({"a.png": 60, "A.tif": 90, "'=b.png": 90}, abs=3)
    assert len(list(tmp_path.glob("out/*/tree.html"))) == 3
    assert command("trace", tmp_path, "-o", tmp_path / "out").returncode == 3
