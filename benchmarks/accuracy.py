"""Fully automatic accuracy on simulated studies: python benchmarks/accuracy.py [--seed N] [--count N] [--bundle DIR]

Each study is written as DICOM and read back. Choose thresholds on any seed but the default, which gives the figures in
docs/accuracy.md.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import spearmanr

import polarwall
from polarwall.evaluation.scoring import Score, score
from polarwall.simulation.files import write_study
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import simulate

TEST_SEED = 2020
POOR_DICE = 0.7
NOTHING = Score((), 0, 0, 0)


def score_study(protocol, seed, case, bundle):
    study = simulate(protocol, seed, case)
    with TemporaryDirectory() as folder:
        write_study(study, Path(folder) / "study")
        scan = polarwall.read(Path(folder) / "study" / "dicom")
    try:
        arteries = polarwall.analyze(scan, bundle=bundle).arteries
    except (polarwall.InputError, polarwall.NoArteryError):
        arteries = ()
    result = score(arteries, study.truth, study.lumens_mm)
    print(row(study.name, result), flush=True)
    return result


def row(name, result):
    missed, false = result.missed / len(result.matches), result.false / max(result.found, 1)
    return (
        f"| {name} | {len(result.matches)} | {result.wall_dice:.3f} | {result.lumen_dice:.3f} | {missed:.2%} "
        f"| {false:.2%} | {result.swapped} | {result.thickness_bias_mm:+.3f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=10, help="studies of each protocol")
    parser.add_argument("--bundle")
    options = parser.parse_args()
    print("| Studies | Sections | Wall Dice | Lumen Dice | Missed | False | Swapped | Thickness bias, mm |")
    scores = {
        protocol: [score_study(protocol, options.seed, case, options.bundle) for case in range(options.count)]
        for protocol in PROTOCOLS
    }
    studies = [each for results in scores.values() for each in results]
    print()
    for name, results in {**scores, "All": studies}.items():
        print(row(name, sum(results, NOTHING)))
    wall, lumen = np.mean([(each.wall_dice, each.lumen_dice) for each in studies], axis=0)
    print(f"\nMean of studies: wall Dice {wall:.3f}, lumen Dice {lumen:.3f}")
    found = [match for each in studies for match in each.matches if match.found]
    dice, uncertainty, consistency, marked = np.array(
        [(m.wall_dice, m.found.uncertainty, m.found.wall_consistency, m.found.needs_review) for m in found]
    ).T
    print(f"Spearman with wall Dice: uncertainty {spearmanr(uncertainty, dice)[0]:.2f}", end=", ")
    print(f"wall consistency {spearmanr(consistency, dice)[0]:.2f}")
    print(f"Mean uncertainty {uncertainty.mean():.3f}, mean Dice lost {1 - dice.mean():.3f}")
    print(f"Marked {marked.mean():.1%}, and {marked[dice < POOR_DICE].mean():.1%} of those under Dice {POOR_DICE}")


if __name__ == "__main__":
    main()
