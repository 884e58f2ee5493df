"""Wall Dice, with true centres, on 512 patches from an independent 2D simulator that training never sees.

    python benchmarks/prototype_patches.py FOLDER [BUNDLE]

FOLDER holds that simulator's patch_simulator.py, which is not part of polarwall.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from scipy.stats import spearmanr

import polarwall
from polarwall.core.artery import Section
from polarwall.core.geometry import BACK, HEAD, LEFT, Grid, ray_directions
from polarwall.measurement.dice import lumen_and_wall_dice

sys.path.insert(0, sys.argv[1])
from patch_simulator import ANGLES, PIXEL_MM, SIZE, Simulator

torch.manual_seed(1)
images, lumens, outers = (each.numpy() for each in Simulator(512, "cpu")())
grid = Grid.around([0, 0, 0], np.stack([HEAD, BACK, LEFT]), [2, PIXEL_MM, PIXEL_MM], (1, SIZE, SIZE))
rays = ray_directions(ANGLES) @ np.stack([LEFT, BACK])
rows = []
with TemporaryDirectory() as folder:
    centres = Path(folder) / "centres.csv"
    centres.write_text("side,x_mm,y_mm,z_mm\nleft,0,0,0\n")
    for image, lumen, outer in zip(images, lumens, outers, strict=True):
        scan = polarwall.Scan(image[None], grid.affine)
        found = polarwall.analyze(scan, centres, bundle=(sys.argv[2:] or [None])[0]).arteries[0].sections[0]
        truth = Section(0, 2, np.zeros(3), HEAD, HEAD, lumen[:, None] * rays, outer[:, None] * rays)
        rows.append((*lumen_and_wall_dice(found, truth), found.scores.uncertainty))
lumen_dice, wall_dice, uncertainty = np.transpose(rows)
print(f"wall Dice {wall_dice.mean():.3f}, lumen Dice {lumen_dice.mean():.3f}")
print(f"uncertainty against wall Dice: Spearman {spearmanr(uncertainty, wall_dice)[0]:.2f}")
