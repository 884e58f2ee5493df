"""The paper's comparisons, on simulated studies: python benchmarks/comparison.py [--only 2d|3d|networks] [--cache DIR]

Two tables take one stage at a time out of the shipped pipeline. The third puts other wall networks into it, each
trained from nothing on the same number of sections. Studies and trained networks are kept in the cache.
"""

import argparse
import pickle
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from paper_networks import BATCH_SIZE, VARIANTS, trained

from polarwall import pipeline
from polarwall.core.artery import Name, Side
from polarwall.core.centreline import Centreline
from polarwall.evaluation.labels.own import runs_of
from polarwall.evaluation.report import written
from polarwall.evaluation.scored import scored, with_no_help, with_true_centres
from polarwall.evaluation.statistics import by_patient, columns_of, figures, mean
from polarwall.networks.engine import Networks, load_networks
from polarwall.networks.shapes import NAMES, PATCH_CONTEXT, Detection
from polarwall.segmentation import patches, sections
from polarwall.simulation.study import simulate

TEST_SEED = 2020
STAGE_STUDIES = {"2d": {"2d": 20}, "3d": {"merge": 3, "space": 3}}
NETWORK_STUDIES = {"2d": 8}  # A section costs Polar-Reg a hundred times what it costs polarwall's network.
ACCEPTED_SCORE = 0.5
JUMP_MM = 5.0
HEADER = (
    "| Row | Wall Dice, true centres | Wall Dice, automatic | Change from the first row, automatic "
    "| Missed | False | Centre distance, mm | Consistency with Dice |"
)


@dataclass
class Row:
    networks: Networks
    follow: object = pipeline.follow
    change: object = nullcontext  # Gives a context in which segmentation lacks a step.


def slice_by_slice(located, networks):
    """With no tracklets: in each slice, each artery is its best candidate, if any scores enough."""
    found, lines = located.candidates, []
    lumens, names = found.lumens, np.array(NAMES)[found.names.argmax(axis=1)]
    for side in Side:
        for external in (False, True):
            own = ((found.detected[:, Detection.LEFT] > 0) == (side == Side.LEFT)) & ((names == Name.ECA) == external)
            accepted = np.flatnonzero(own & (lumens.carotid > ACCEPTED_SCORE))
            best = {lumens.slices[at]: at for at in accepted[np.argsort(lumens.carotid[accepted])]}
            members = np.array([best[index] for index in sorted(best)], int)
            jumps = np.linalg.norm(np.diff(lumens.points_mm[members], axis=0), axis=1) > JUMP_MM
            runs = np.split(members, 1 + np.flatnonzero(jumps | (np.diff(lumens.slices[members]) > 1)))
            name = Name.ECA if external else Name.CAROTID
            lines += [
                Centreline(side, lumens.points_mm[r], (name,) * len(r), lumens.carotid[r]) for r in runs if len(r)
            ]
    return pipeline.Tracked(located.scan, located.upright, tuple(lines), searched=True)


def own_plane_only(scan, planes, sampler):
    """The section's own plane stands for all its neighbours."""
    return patches.patches_along(scan, planes, sampler)[:, [PATCH_CONTEXT // 2] * PATCH_CONTEXT]


def stage_rows(shipped):
    def all_alike(images):
        return np.ones((len(images), 1))

    return {
        "Every stage": Row(shipped),
        "Without tracklet refinement": Row(shipped, follow=slice_by_slice),
        "Without the triplet network": Row(replace(shipped, triplet=all_alike)),
        "One slice": Row(shipped, change=lambda: patch.object(sections, "patches_along", own_plane_only)),
        "One pass": Row(replace(shipped, rotations=(0,))),
    }


def network_rows(shipped, cache, steps):
    rows = {}
    for title, variant in VARIANTS.items():
        bundle, seconds = trained(variant, cache, steps)
        own, budget = load_networks(bundle), f"{steps * BATCH_SIZE:,} sections, {seconds / 60:.1f} CPU min"
        rows[f"{title} ({budget})"] = Row(replace(shipped, polar=own.polar, rotations=own.rotations))
    return rows | {"polarwall's network (shipped)": Row(shipped)}


def studies(counts, seed, cache):
    for protocol, count in counts.items():
        for case in range(count):
            path = cache / f"{protocol}-{seed}-{case}.pickle"
            if not path.exists():
                path.with_suffix(".part").write_bytes(pickle.dumps(simulate(protocol, seed, case)))
                path.with_suffix(".part").replace(path)
            yield pickle.loads(path.read_bytes())


def scores(row, study, patient):
    runs = runs_of(study.truth)
    with row.change():
        given = list(with_true_centres(runs, study.scan, row.networks))
        automatic, _ = with_no_help(runs, study.scan, row.networks, row.follow)
    return scored(runs, given, patient), scored(runs, automatic, patient)


def print_table(rows, counts, seed, cache):
    """Rows share their studies, so the change between two is surer than either."""
    given, automatic = ({title: [] for title in rows} for _ in range(2))
    for patient, study in enumerate(studies(counts, seed, cache)):
        for title, row in rows.items():
            for results, own in zip((given, automatic), scores(row, study, patient), strict=True):
                results[title] += own
    first = next(iter(automatic.values()))
    print(f"\n{counts} studies, {len(first):,} sections\n\n{HEADER}")
    for title in rows:
        print(f"| {title} | {' | '.join(cells(given[title], automatic[title], first))} |", flush=True)


def cells(given, automatic, first):
    own, patients = figures(columns_of(automatic)), np.array([each.patient for each in first])
    change = {"dice": columns_of(automatic)["wall_dice"] - columns_of(first)["wall_dice"]}
    change = by_patient(lambda columns: {"dice": mean(columns["dice"])}, change, patients)["dice"]
    dice = (f"{each:.3f}" for each in (mean(columns_of(given)["wall_dice"]), own["wall_dice"]))
    shares = (f"{own[name]:.1%}" for name in ("missed", "false_centre"))
    others = (f"{own[name]:.2f}" for name in ("centre_distance_mm", "wall_consistency_spearman"))
    return [*dice, written(change, "+.3f"), *shares, *others]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("runs/comparison"), help="empty it if the simulator changes")
    parser.add_argument("--only", choices=["2d", "3d", "networks"])
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--steps", type=int, default=600, help=f"of {BATCH_SIZE} sections, for each network")
    options, shipped = parser.parse_args(), load_networks()
    options.cache.mkdir(parents=True, exist_ok=True)
    for table, counts in STAGE_STUDIES.items():
        if options.only in (None, table):
            print_table(stage_rows(shipped), counts, options.seed, options.cache)
    if options.only in (None, "networks"):
        print_table(network_rows(shipped, options.cache, options.steps), NETWORK_STUDIES, options.seed, options.cache)


if __name__ == "__main__":
    main()
