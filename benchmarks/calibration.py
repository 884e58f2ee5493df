"""Checks a bundle's intervals and marks on simulated studies, or fits them again: python benchmarks/calibration.py

With --fit, each study is judged by a calibration fitted on the others, and one fitted on all of them is written into
the bundle. Fit after any change to the networks or to how sections are outlined, and never on a seed kept for testing.
"""

import argparse
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import polarwall
from polarwall.core.artery import Name, Reason, Side
from polarwall.evaluation.labels.own import runs_of
from polarwall.evaluation.matching import match
from polarwall.evaluation.scored import scored
from polarwall.measurement.calibration import Calibration, calibrated, save_calibration
from polarwall.measurement.coverage import counts
from polarwall.measurement.errors import all_ratios
from polarwall.measurement.fitting import fit_calibration, recalibrated
from polarwall.measurement.stenosis import stenosis
from polarwall.networks.bundles import shipped_bundle
from polarwall.networks.engine import load_networks
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import simulate

TUNING_SEED = 100
POOR_DICE = 0.7
FOLDS = 3


def analysed(study, networks):
    """What is needed of a study, without its voxels."""
    try:
        arteries = polarwall.analyze(study.scan, bundle=networks).arteries
    except (polarwall.InputError, polarwall.NoArteryError):
        arteries = ()
    labels, runs = runs_of(study.truth), runs_of(arteries)
    sections = scored(labels, [pair for label in labels for pair in match(label, runs)], patient=0)
    main = [each for each in sections if each.pair.found and each.name != Name.ECA]
    # As they lie along the artery, since a pair is cut in its label's plane and would be measured without its tilt.
    true = {(section.position_mm, *section.centre_mm): section for artery in study.truth for section in artery.sections}
    labels = [true[each.pair.label.position_mm, *each.pair.label.centre_mm] for each in main]
    pairs = [(replace(each.pair.found, direction=own.direction), own) for each, own in zip(main, labels, strict=True)]
    dice = np.array([each.scores["wall_dice"] for each in main])
    print(study.name, end=" ", flush=True)
    return {
        "protocol": study.protocol,
        "lumens": study.lumens_mm,
        "scored": sections,
        "found": arteries,
        "truth": study.truth,
        "pairs": pairs,
        "dice": dice,
    }


def otherwise_marked(section):
    return any(reason != Reason.UNCERTAIN for reason in section.reasons)


def fitted(studies, marked_share):
    """The threshold marks `marked_share` of the sections, counting those that have another reason."""
    sentence = f"The intervals were calibrated on {len(studies)} simulated studies, and on no patient."
    calibration = fit_calibration([study["pairs"] for study in studies], Calibration(), sentence)
    found = [calibrated(section, calibration) for study in studies for section, _ in study["pairs"]]
    ranks = [1 if otherwise_marked(section) else section.scores.uncertainty for section in found]
    return replace(calibration, review_above=round(float(np.quantile(ranks, 1 - marked_share)), 4))


def report_coverage(studies, calibrations):
    ratios = [
        all_ratios(recalibrated([pair for pair in study["pairs"] if counts(pair[0])], calibration), calibration)
        for study, calibration in zip(studies, calibrations, strict=True)
    ]
    protocols = sorted({study["protocol"] for study in studies})
    print("\n| Level | Measure | Errors | Covered | Mean of studies |", " | ".join(protocols), "|")
    for key in ratios[0]:
        covered = [each[key] <= 1 for each in ratios]
        by_protocol = [[c for c, s in zip(covered, studies, strict=True) if s["protocol"] == p] for p in protocols]
        means = [[each.mean()] for each in covered if len(each)]
        print("|", " | ".join([*key, str(sum(map(len, covered))), *map(share, [covered, means, *by_protocol])]), "|")


def share(groups):
    values = np.concatenate([[], *groups])
    return f"{values.mean():.1%}" if len(values) else "-"


def report_marks(studies, calibrations):
    uncertainty, uncertain, other = np.array(
        [
            (
                section.scores.uncertainty,
                section.scores.uncertainty > calibration.review_above,
                otherwise_marked(section),
            )
            for study, calibration in zip(studies, calibrations, strict=True)
            for section, _ in recalibrated(study["pairs"], calibration)
        ]
    ).T
    dice, marked = np.concatenate([study["dice"] for study in studies]), np.logical_or(uncertain, other)
    poor, ranks = dice < POOR_DICE, np.where(other, 1, uncertainty)
    print(f"\nSpearman of uncertainty with wall Dice {spearmanr(uncertainty, dice)[0]:.3f}, over {len(dice)} sections")
    print(f"Mean uncertainty {uncertainty.mean():.3f}, mean Dice lost {1 - dice.mean():.3f}")
    print(f"{poor.mean():.1%} have Dice under {POOR_DICE}, and {other.mean():.1%} are marked for other reasons")
    print(f"Marked {marked.mean():.1%}, catching {marked[poor].mean():.1%} of them")
    print(f"Marking a tenth would catch {np.mean(ranks[poor] > np.quantile(ranks, 0.9)):.1%}", end="; ")
    print(f"catching 90% would mark {np.mean(ranks >= np.quantile(ranks[poor], 0.1)):.1%}")


def report_stenosis(studies):
    """Of whole sides, so errors of tracking count too."""
    sides = [
        [stenosis(study[kind], side, Calibration()).stenosis_percent for kind in ("found", "truth")]
        for study in studies
        for side in Side
    ]
    errors = np.array([found - truth for found, truth in sides if None not in (found, truth)])
    blank, extra = (sum(pair[at] is None and pair[1 - at] is not None for pair in sides) for at in (0, 1))
    print(f"Stenosis of {len(errors)} sides: mean error {np.abs(errors).mean():.1f} points, bias {errors.mean():+.1f}")
    print(f"It is blank on {blank} more whose truth has one, and given on {extra} whose truth has none")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pickles", nargs="*", type=Path, help="studies that you pickled, in place of simulating them")
    parser.add_argument("--seed", type=int, default=TUNING_SEED)
    parser.add_argument("--count", type=int, default=20, help="studies of each protocol")
    parser.add_argument("--bundle", type=Path, default=shipped_bundle())
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--marked", type=float, default=0.1, help="the share of sections that --fit aims to mark")
    options = parser.parse_args()
    networks = load_networks(options.bundle)
    simulated = (simulate(protocol, options.seed, case) for protocol in PROTOCOLS for case in range(options.count))
    given = (pickle.loads(path.read_bytes()) for path in options.pickles)
    report([analysed(study, networks) for study in (given if options.pickles else simulated)], networks, options)


def report(studies, networks, options):
    studies = [study for study in studies if any(counts(found) for found, _ in study["pairs"])]
    calibrations = [networks.weights.calibration] * len(studies)
    if options.fit:
        save_calibration(fitted(studies, options.marked), options.bundle)
        others = ([each for index, each in enumerate(studies) if index % FOLDS != fold] for fold in range(FOLDS))
        held_out = [fitted(each, options.marked) for each in others]
        calibrations = [held_out[index % FOLDS] for index in range(len(studies))]
    report_coverage(studies, calibrations)
    report_marks(studies, calibrations)
    report_stenosis(studies)


if __name__ == "__main__":
    main()
