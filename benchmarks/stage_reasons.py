"""Why some stages do not raise Dice in comparison.py: python benchmarks/stage_reasons.py [--cache DIR]

Each is there to repair a fault of the stage before it. This measures how often that fault occurs on simulated 2D
studies, and what the stage is worth once the fault is put in on purpose.
"""

import argparse
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from comparison import STAGE_STUDIES, TEST_SEED, stage_rows, studies

from polarwall import pipeline
from polarwall.core.artery import Name
from polarwall.core.geometry import plane_axes, unit
from polarwall.evaluation.labels.own import runs_of
from polarwall.evaluation.scored import scored, with_no_help, with_true_centres
from polarwall.networks.engine import load_networks

STUDIES = STAGE_STUDIES["2d"]
LOST_SHARE = 0.3  # Of the slices.
OFF_SHARE = 0.8  # Of the lumen's radius.


def with_lost_slices(follow):
    def lossy(located, networks):
        found = located.candidates
        kept = np.random.default_rng(0).random(len(found.stack.voxels))[found.slices] > LOST_SHARE
        arrays = {each.name: getattr(found, each.name) for each in fields(found)}
        thinned = replace(found, **{name: x[kept] for name, x in arrays.items() if isinstance(x, np.ndarray)})
        return follow(replace(located, candidates=thinned), networks)

    return lossy


def off_centre(run):
    heading = unit(np.random.default_rng(len(run.sections)).normal(size=2))

    def moved(label):
        radius_mm = np.linalg.norm(label.lumen_mm - label.centre_mm, axis=1).min()
        aside = heading @ plane_axes(label.normal)
        return replace(label, centre_mm=label.centre_mm + OFF_SHARE * radius_mm * aside)

    return replace(run, sections=tuple(map(moved, run.sections)))


def candidate_errors_mm(study, networks):
    points = pipeline.locate(study.scan, networks).candidates.points_mm
    centres = np.array([section.centre_mm for artery in study.truth for section in artery.sections])
    return np.linalg.norm(centres[:, None] - points, axis=-1).min(axis=1)


def report(title, sections):
    missed = {
        external: np.mean([each.pair.found is None for each in sections if (each.name == Name.ECA) == external])
        for external in (False, True)
    }
    dice = np.mean([each.scores["wall_dice"] for each in sections])
    most = [count for _, count in Counter(each.patient for each in sections if not each.pair.found).most_common(5)]
    print(f"| {title} | {dice:.3f} | {missed[False]:.1%} | {missed[True]:.1%} | {most} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("runs/comparison"))
    cache, shipped = parser.parse_args().cache, load_networks()
    cache.mkdir(parents=True, exist_ok=True)
    cases, rows = [(study, runs_of(study.truth)) for study in studies(STUDIES, TEST_SEED, cache)], stage_rows(shipped)
    errors = np.concatenate([candidate_errors_mm(study, shipped) for study, _ in cases])
    print(f"Nearest candidate: median {np.median(errors):.2f} mm away, and within 1 mm for {np.mean(errors < 1):.1%}")
    print("| Row | Wall Dice | Missed, common and internal | Missed, external | Missed in the worst studies |")
    for fault, spoil in (("as found", lambda follow: follow), (f"{LOST_SHARE:.0%} of slices lost", with_lost_slices)):
        for title in ("Every stage", "Without tracklet refinement", "Without the triplet network"):
            row, sections = rows[title], []
            for patient, (study, runs) in enumerate(cases):
                sections += scored(runs, with_no_help(runs, study.scan, row.networks, spoil(row.follow))[0], patient)
            report(f"{title}, candidates {fault}", sections)
    for title in ("Every stage", "No re-centring"):
        sections = []
        for study, runs in cases:
            with rows[title].change():
                sections += scored(runs, [*with_true_centres([*map(off_centre, runs)], study.scan, shipped)], 0)
        report(f"{title}, centres {OFF_SHARE:.0%} of the way to the wall", sections)


if __name__ == "__main__":
    main()
