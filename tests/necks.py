"""Simulated and closed-form scans for the tests of the analysis."""

import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

from polarwall import Scan
from polarwall.core.geometry import BACK, HEAD, LEFT, Grid
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.neck import draw_neck
from polarwall.simulation.protocols import PROTOCOLS, draw_axes, draw_clinical_scanner, draw_scanner
from polarwall.simulation.random_source import RandomSource
from polarwall.simulation.study import simulate

UPRIGHT = np.stack([HEAD, BACK, LEFT])


def polarwall(*arguments):
    command = [sys.executable, "-m", "polarwall", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def usual_study():
    """A whole simulated 2D study. Many files need one, so it is simulated once."""
    return deepcopy(_usual_study())


@cache
def _usual_study():
    return simulate("2d", 1)


def clear_neck(seed, protocol="2d", spacing_mm=(2, 0.45, 0.5), shape=(16, 170, 240), edit=None, **chances):
    """A tilted block around the bifurcations with little noise, and the neck that it shows."""
    chance = RandomSource(seed)
    neck = draw_neck(chance, **{"diseased": 0, "bright_fat": 0} | chances)
    neck = edit(neck) if edit else neck
    scanner = replace(draw_scanner(chance, PROTOCOLS[protocol])[0], noise=0.06)
    grid = Grid.around((4, -10, 0), draw_axes(chance), spacing_mm, shape)
    return Scan(scanner.acquire(neck, grid, chance), grid.affine), neck


def clinical_neck(seed, shape=(16, 170, 240), edit=None, **chances):
    """The same for a neck that looks like a patient's, on a 2D scanner as it comes."""
    chance, protocol = RandomSource(seed), PROTOCOLS["2d"]
    chances = {"diseased": 0, "occluded": 0, "one_sided": 0} | chances
    neck = draw_clinical_neck(chance, draw_clinical_contrast(chance, protocol), **chances)
    neck = edit(neck) if edit else neck
    grid = Grid.around((4, -10, 0), draw_axes(chance), (2, 0.45, 0.5), shape)
    return Scan(draw_clinical_scanner(chance, protocol)[0].acquire(neck, grid, chance), grid.affine), neck


def straight_tube(
    spacing_mm, tilt_degrees=0.0, lumen_mm=3.0, wall_mm=1.3, length_mm=24, plaque_mm=0.0, plaque_sd_mm=2.0
):
    """A round artery through (20, −5, 7), drawn without the simulator, and the unit vector along it.

    A plaque lies on its left, and rises and falls along it as a bell.
    """
    return deepcopy(
        _straight_tube(tuple(spacing_mm), tilt_degrees, lumen_mm, wall_mm, length_mm, plaque_mm, plaque_sd_mm)
    )


@cache
def _straight_tube(spacing_mm, tilt_degrees, lumen_mm, wall_mm, length_mm, plaque_mm, plaque_sd_mm):
    tilt, middle = np.radians(tilt_degrees), np.array([20.0, -5, 7])
    along = np.array([np.sin(tilt) * 0.6, np.sin(tilt) * 0.8, np.cos(tilt)])
    grid = Grid.around(middle, UPRIGHT, spacing_mm, np.array([length_mm, 52, 46]) // spacing_mm)
    image, within_slice = np.zeros(grid.shape), np.linspace(-0.4, 0.4, 5)
    for offset in within_slice:
        points = grid.to_mm(np.moveaxis(np.indices(grid.shape), 0, -1) + np.array([offset, 0, 0])) - middle
        radius = np.linalg.norm(np.cross(points, along), axis=-1)
        leftward = ((1 + points[..., 0] / (radius + 1e-9)) / 2).clip(0, 1) ** 2
        outer = lumen_mm + wall_mm + plaque_mm * leftward * np.exp(-0.5 * (points @ along / plaque_sd_mm) ** 2)
        image += np.interp(radius - lumen_mm, [-0.1, 0.1], [0.05, 1]) / 5
        image -= np.interp(radius - outer, [-0.1, 0.1], [0, 0.65]) / 5
    image = gaussian_filter(image, [0, 0.22 / spacing_mm[1], 0.22 / spacing_mm[2]])
    noise = np.random.default_rng(0).normal(0, 0.03, grid.shape)
    return Scan(np.abs(image + noise).astype(np.float32), grid.affine), middle, along


def write_centres(path, points_mm, side="left"):
    path.write_text("side,x_mm,y_mm,z_mm\n" + "".join(f"{side},{x},{y},{z}\n" for x, y, z in points_mm))
    return path


def sections_of(analysis, side=None, names=("CCA", "ICA", "carotid")):
    chosen = (artery for artery in analysis.arteries if side in (None, artery.side) and artery.name in names)
    return [section for artery in chosen for section in artery.sections]
