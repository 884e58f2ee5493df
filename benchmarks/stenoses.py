"""Stenoses of 50 to 95%, from images: python benchmarks/stenoses.py [--protocol P] [--seed N] [--count N] [--exam]

Both sides of each simulated `clinical` neck have one. The truth is the same measurement on the true contours.
With --exam each neck has a time of flight too, and the true reference is the artery beyond the bulb, in view or not.
"""

import argparse

import numpy as np
from trees import arteries_of

from polarwall import pipeline
from polarwall.core.artery import Side
from polarwall.core.contrasts import Contrast
from polarwall.core.errors import NoArteryError
from polarwall.measurement.angiogram import Angiogram
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.stenosis import stenosis
from polarwall.networks.engine import load_networks
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.exam.study import simulate_exam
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


def true_reference_mm(exam, side):
    lumen = exam.study.lumens_mm[side, False]
    apex_mm = exam.lesions[side].carotid.apex_mm + exam.study.shift_mm[2]
    radii_mm = lumen[(lumen[:, 2] > apex_mm + 20) & (lumen[:, 2] < apex_mm + 40), 3]
    return 2 * float(np.median(radii_mm)) if len(radii_mm) else None


def with_and_without(exam, analysis, side):
    """The side's true stenosis if it has one, and what is found with the time of flight and without it."""
    reference = Angiogram(reference_diameter_mm=true_reference_mm(exam, side))
    true = stenosis(exam.study.truth, side, Calibration(), angiogram=reference).stenosis_percent
    if true is not None:
        given = analysis.arteries, side, analysis.weights.calibration
        yield true, stenosis(*given, angiogram=analysis.plaque.angiograms[side]), stenosis(*given)


def exam_sides(protocol, seed, case, networks):
    exam = simulate_exam(protocol, seed, case, others=[Contrast.TOF], tight=1)
    try:
        analysis = pipeline.analyze(exam.study.scan, bundle=networks)
    except NoArteryError:
        print(f"No artery was found in exam {case}.")
        return []
    return [row for side in Side for row in with_and_without(exam, analysis, side)]


def report_exams(rows):
    for title, is_tight in (("under 50%", False), ("of 50% or more", True)):
        for column, way in ((1, "with"), (2, "without")):
            print(f"Stenoses {title}, {way} the time of flight:")
            report([(row[0], row[column]) for row in rows if (row[0] >= 50) == is_tight])


def report(sides):
    errors = np.array([found.stenosis_percent - true for true, found in sides if found.stenosis_percent is not None])
    bounds = [found.stenosis_at_least_percent <= true for true, found in sides if found.stenosis_at_least_percent]
    print(f"Of {len(sides)} sides, {len(errors)} have a number: {np.sum(np.abs(errors) <= NEAR)} within {NEAR} points,")
    print(f"{np.sum(errors <= -FAR)} understated and {np.sum(errors >= FAR)} overstated by {FAR} or more,", end=" ")
    covered = sum(
        abs(f.stenosis_percent - true) <= f.stenosis_interval_percent
        for true, f in sides
        if f.stenosis_interval_percent
    )
    print(f"{covered} within their intervals, and a mean error of {errors.sum() / max(len(errors), 1):+.1f}.")
    print(f"{len(bounds)} have a lower bound, of which {sum(bounds)} hold. The rest are blank.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="2d")
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--exam", action="store_true")
    options, networks = parser.parse_args(), load_networks()
    if options.exam:
        cases = range(options.count)
        report_exams([row for case in cases for row in exam_sides(options.protocol, options.seed, case, networks)])
        return
    studies = (narrowed(options.protocol, options.seed, case) for case in range(options.count))
    report([side for study in studies for side in sides_of(study, networks)])


if __name__ == "__main__":
    main()
