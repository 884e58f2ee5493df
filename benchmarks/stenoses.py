"""Stenoses of 50 to 95%, from images: python benchmarks/stenoses.py [--protocol P] [--seed N] [--count N]

Both sides of each simulated `clinical` neck have one. The truth is the same measurement on the true contours.
"""

import argparse

import numpy as np
from trees import arteries_of

from polarwall.core.artery import Side
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.stenosis import stenosis
from polarwall.networks.engine import load_networks
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.protocols import PROTOCOLS, draw_clinical_scanner
from polarwall.simulation.random_source import STUDY_STREAM, RandomSource
from polarwall.simulation.study import scan_neck

TEST_SEED = 2043
NEAR, FAR = 5, 15  # Percentage points.


def narrowed(protocol, seed, case):
    u = RandomSource(STUDY_STREAM, seed, case, *b"narrowed")
    contrast = draw_clinical_contrast(u, PROTOCOLS[protocol])
    neck = draw_clinical_neck(u, contrast, diseased=1, tight=1, occluded=0, one_sided=0)
    return scan_neck(neck, protocol, *draw_clinical_scanner(u, PROTOCOLS[protocol]), u)


def sides_of(study, networks):
    """The true stenosis of each side that has one, and what was found."""
    found = arteries_of(study.scan, networks)
    for side in Side:
        true = stenosis(study.truth, side, Calibration()).stenosis_percent
        if true is not None and 50 <= true <= 95:
            yield true, stenosis(found, side, networks.weights.calibration)


def report(sides):
    errors = np.array([found.stenosis_percent - true for true, found in sides if found.stenosis_percent is not None])
    bounds = [found.stenosis_at_least_percent <= true for true, found in sides if found.stenosis_at_least_percent]
    print(f"Of {len(sides)} sides, {len(errors)} have a number: {np.sum(np.abs(errors) <= NEAR)} within {NEAR} points,")
    print(f"{np.sum(errors <= -FAR)} understated by {FAR} or more, and a mean error of {errors.mean():+.1f}.")
    print(f"{len(bounds)} have a lower bound, of which {sum(bounds)} hold. The rest are blank.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="2d")
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=30)
    options, networks = parser.parse_args(), load_networks()
    studies = (narrowed(options.protocol, options.seed, case) for case in range(options.count))
    report([side for study in studies for side in sides_of(study, networks)])


if __name__ == "__main__":
    main()
