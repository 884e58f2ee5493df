"""The whole analysis gives the same answer however its scan was stored."""

from dataclasses import replace

import numpy as np
import pytest
from studies import SHARED, needs_shared, store_somehow

from polarwall import Scan, analyze, read
from polarwall.core.geometry import Grid
from polarwall.measurement.measures import measure
from polarwall.simulation.neck import draw_neck
from polarwall.simulation.protocols import PROTOCOLS, draw_axes, draw_scanner
from polarwall.simulation.random_source import RandomSource


def simulated(protocol, spacing_mm, shape):
    """A tilted block around the bifurcations, off centre so that a flip would not put one side where the other was."""
    chance = RandomSource(1)
    neck = draw_neck(chance)
    scanner = replace(draw_scanner(chance, PROTOCOLS[protocol])[0], noise=0.08)
    grid = Grid.around((9, 0, 0), draw_axes(chance), spacing_mm, shape)
    return Scan((300 * scanner.acquire(neck, grid, chance)).astype(np.uint16), grid.affine)


SCANS = {
    "2d": lambda: simulated("2d", (2, 0.45, 0.5), (12, 150, 240)),
    "3d": lambda: simulated("space", (0.7, 0.6, 0.65), (44, 112, 184)),
    "real neck": lambda: read(SHARED / "neck" / "t2-flow-void" / "dicom"),
}


def sections_of(scan):
    """The names, centres and areas of all sections."""
    pairs = [(artery, section) for artery in analyze(scan).arteries for section in artery.sections]
    areas = [(measure(section).lumen_area_mm2, measure(section).wall_area_mm2) for _, section in pairs]
    return [(a.side, a.name) for a, _ in pairs], np.array([s.centre_mm for _, s in pairs]), np.array(areas)


@pytest.fixture(scope="module", params=["2d", "3d", pytest.param("real neck", marks=needs_shared)])
def original(request):
    scan = SCANS[request.param]()
    return scan, *sections_of(scan)


@pytest.mark.parametrize("seed", range(7))
def test_sides_centres_and_areas_do_not_depend_on_storage(original, tmp_path, seed):
    scan, names, centres_mm, areas_mm2 = original
    found_names, found_centres_mm, found_areas_mm2 = sections_of(read(store_somehow(scan, tmp_path / "export", seed)))
    assert found_names == names
    assert {side for side, _ in names} == {"left", "right"}
    assert np.linalg.norm(found_centres_mm - centres_mm, axis=1).max() <= 0.2
    assert found_areas_mm2 == pytest.approx(areas_mm2, rel=0.02)
