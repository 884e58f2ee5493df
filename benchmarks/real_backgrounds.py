"""Whether real tissue around an artery is harder than simulated: python benchmarks/real_backgrounds.py NECK.nii.gz ...

Each simulated carotid is scanned twice: in its simulated neck, and painted over a random part of a real one. Both are
outlined from their true centres, in one slice.
"""

import sys
from dataclasses import dataclass

import numpy as np

import polarwall
from polarwall.core.artery import Name, Section
from polarwall.core.centreline import Centreline
from polarwall.core.geometry import BACK, HEAD, LEFT, Grid, plane_axes, ray_directions
from polarwall.core.resampling import sample
from polarwall.measurement.dice import lumen_and_wall_dice
from polarwall.networks.engine import load_networks
from polarwall.segmentation.sections import outline
from polarwall.simulation.canvas import Canvas, voxel_centres_mm
from polarwall.simulation.chance import STUDY_STREAM, Chance
from polarwall.simulation.neck import Neck, draw_neck
from polarwall.simulation.protocols import PROTOCOLS, draw_scanner
from polarwall.simulation.truth import true_contours

ARTERIES = 300
UPRIGHT = np.stack([HEAD, BACK, LEFT])


@dataclass
class Painted:
    neck: Neck
    real: polarwall.Scan
    place_mm: np.ndarray

    def signal(self, grid):
        there = Grid.around(self.place_mm, grid.axes, grid.spacing_mm, grid.shape)
        image = sample(self.real.voxels, self.real.grid, there)
        image *= self.neck.contrast.muscle / np.median(image)
        points = voxel_centres_mm(grid)
        self.neck.walls[0].paint(
            Canvas(grid, image, points, points[:2], self.neck.ripple.on(grid)), self.neck.carotids[0]
        )
        return image


def main():
    networks, reals, rows = load_networks(), [polarwall.read(path).upright() for path in sys.argv[1:]], []
    for case in range(ARTERIES):
        u = Chance(STUDY_STREAM, 2027, case)
        neck, real = draw_neck(u, bright_fat=0), reals[case % len(reals)]
        carotid, (scanner, spacing) = neck.carotids[0], draw_scanner(u, PROTOCOLS["2d"])
        start = carotid.main.centre_at(np.array([carotid.divider_mm + u(-30, -3)]))
        (centre,), (radii,) = true_contours(carotid, start, HEAD[None], 96)
        truth = Section(0, 2, centre, HEAD, HEAD, *(centre + radii[..., None] * ray_directions(96) @ plane_axes(HEAD)))
        grid = Grid.around(centre, UPRIGHT, spacing, (1, 110, 110))
        place = real.grid.middle_mm + np.array([u(15, 40) * (1 if u.coin(0.5) else -1), u(-30, 0), u(-5, 5)])
        line = Centreline(carotid.side, centre[None], (Name.CCA,), np.ones(1))
        scans = [
            polarwall.Scan(scanner.acquire(each, grid, u), grid.affine) for each in (neck, Painted(neck, real, place))
        ]
        found = [outline(line, scan, networks, polarwall.Settings())[0].sections[0] for scan in scans]
        rows.append([lumen_and_wall_dice(section, truth)[1] for section in found])
    print("Wall Dice in simulated tissue {:.3f}, in real tissue {:.3f}".format(*np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
