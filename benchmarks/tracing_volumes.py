"""Traces simulated trees in 3D from one point each, and times that against evaluating the network everywhere.

python benchmarks/tracing_volumes.py [--seed 2027] [--count 96] [--wide] [--no-start] [--bundle DIR]
python benchmarks/tracing_volumes.py --apart | --angiogram | --speed
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from polarwall import NoArteryError, Scan
from polarwall.simulation.random_source import STUDY_STREAM
from polarwall.vessel_tree import Vessels, simulation
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.model import load_model
from polarwall.vessel_tree.scoring import dice, score_tree
from polarwall.vessel_tree.subject import of_scan
from polarwall.vessel_tree.tracing import trace

START = 24  # The point of the trunk from which tracing starts.


def case(seed, number, side, length, wide=False):
    """Every other one is dark."""
    generator = np.random.default_rng([STUDY_STREAM, seed, number])
    truth = simulation.grow_tree(side, generator.uniform(2.5, 20 if wide else 7), length, generator, wide)
    depth = simulation.depth_in(truth, (side,) * 3)
    return of_scan(Scan(simulation.scan_of(depth, generator) * (-1) ** number, np.eye(4))), truth, depth > 0


def accuracy(options, model):
    scores, lengths, dices, right_way, missed = [], [], [], 0, 0
    for number in range(options.count):
        subject, truth, mask = case(options.seed, number, 144 if options.wide else 112, 700, options.wide)
        if len(truth.points) <= START:
            print(f"Tree {number} did not grow.")
            continue
        try:
            tracing = trace(subject, None if options.no_start else truth.points[START], model=model)
        except NoArteryError:
            print(f"Nothing was found in tree {number}, which counts as missed.")
            missed += len(truth.points)
            continue
        scores.append(score_tree(tracing.in_pixels, truth))
        lengths.append(len(truth.points))
        dices.append(dice(tracing.mask, mask))
        right_way += tracing.vessels == (Vessels.DARK if number % 2 else Vessels.BRIGHT)
    print(f"Dice {np.mean(dices):.3f}, bright or dark right in {right_way} of {len(scores)}")
    print("found/false in each:", *(f"{each.found:.2f}/{each.false:.2f}" for each in scores))
    means = {name: np.average([vars(each)[name] for each in scores], weights=lengths) for name in vars(scores[0])}
    means["found"] *= sum(lengths) / (sum(lengths) + missed)
    means["false"] = np.average([each.false for each in scores], weights=[each.length for each in scores])
    true, traced, found = np.sum([(s.junctions, s.junctions_traced, s.junctions_found) for s in scores], axis=0)
    print(f"length found {means['found']:.1%}, false {means['false']:.1%}, radius error {means['radius_error']:.1%}")
    print(f"junctions found {found} of {true} ({found / true:.1%}), with {traced - found} others")


def apart(options, model):
    """Side by side, across each other, one ending beside the other, or one ending at the other's wall."""
    others = [(0, 0, -16), (0, 0, 16)], [(0, -16, -3), (0, 16, 3)], [(0, 0, -19), (0, 0, 3)], [(0, 0, 0), (22, 0, 0)]
    kept = np.zeros(len(others), int)
    for number in range(options.count):
        generator = np.random.default_rng([STUDY_STREAM, options.seed, number])
        radii = generator.uniform(1.5, 4, 2)
        beside = -radii.sum() - 2
        ends = np.array([[(beside, 0, -17), (beside, 0, 17)], others[number % 4]])
        ends = ends @ Rotation.random(random_state=generator).as_matrix() + 23.5
        axes = simulation.Axes(np.vstack([np.linspace(*each, 70) for each in ends]), radii.repeat(70), np.zeros(140))
        blood = ndimage.gaussian_filter(simulation.share_of(simulation.depth_in(axes, (48,) * 3)), 0.5)
        scan = Scan(blood + generator.normal(0, 0.05, blood.shape), np.eye(4))
        forest = trace(of_scan(scan), vessels=Vessels.BRIGHT, model=model).forest
        kept[number % 4] += [branch.tree for branch in forest.branches] == [1, 2]
    print(f"Two trees of one branch each in {kept.sum()} of {options.count}; by placement {kept}")


def angiogram(options, model):
    """Four trees in 200 × 256 × 120 voxels, with no start."""
    generator = np.random.default_rng([STUDY_STREAM, options.seed])
    trees = [simulation.grow_tree(120, 4, 700, generator) for _ in range(4)]
    corners = [(0, 0, 0), (80, 0, 0), (0, 136, 0), (80, 136, 0)]
    rows = ((tree.points + corner, tree.radii, tree.forks) for tree, corner in zip(trees, corners, strict=True))
    truth = simulation.Axes(*map(np.concatenate, zip(*rows, strict=True)))
    scan = Scan(simulation.scan_of(simulation.depth_in(truth, (200, 256, 120)), generator), np.eye(4))
    tracing, (wall, cpu) = timed(lambda: trace(of_scan(scan), model=model))
    score = score_tree(tracing.in_pixels, truth)
    print(f"{wall:.2f} s, {cpu:.2f} CPU s, {tracing.patches} patches; found {score.found:.1%}, false {score.false:.1%}")


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), np.array([time.perf_counter() - wall, time.process_time() - cpu])


def speed(options, model, length):
    """Each side's time includes making its mask."""
    subject, truth, mask = case(options.seed, length, 256, length)

    def tracked():
        tracing = trace(subject, truth.points[START], model=model)
        return tracing.mask, tracing.patches

    def everywhere():
        field = Field(subject.image, lambda patches: model.network(patches * subject.gain), model.tiles)
        field.cover_all()
        return field.maps[Map.VESSEL] >= model.threshold, field.patches

    tracked()  # To warm up.
    runs = [timed(tracked), timed(everywhere)]
    print(f"{len(truth.points) * simulation.STEP:.0f} voxels long, {mask.mean():.2%} vessel")
    for name, ((found, patches), (wall, cpu)) in zip(("tracked", "everywhere"), runs, strict=True):
        print(f"  {name}: {wall:.2f} s, {cpu:.2f} CPU s, {patches} patches, Dice {dice(found, mask):.3f}")
    print("  {:.1f} times faster, or {:.1f} in CPU time".format(*runs[1][1] / runs[0][1]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--count", type=int, default=96)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--wide", action="store_true", help="Radii from 0.7 to 20 voxels, in place of 1 to 7.")
    parser.add_argument("--no-start", action="store_true", help="Let the tracker find its own start points.")
    parser.add_argument("--apart", action="store_true", help="Place pairs of vessels two voxels apart.")
    parser.add_argument("--angiogram", action="store_true", help="Time a whole angiogram, with no start.")
    parser.add_argument("--speed", type=int, nargs="*", metavar="LENGTH", help="Time trees this long, in 256³ voxels.")
    options = parser.parse_args()
    model = load_model(3, options.bundle)
    if options.apart:
        apart(options, model)
    elif options.angiogram:
        angiogram(options, model)
    elif options.speed is None:
        accuracy(options, model)
    else:
        for length in options.speed or (700, 2000):
            speed(options, model, length)
