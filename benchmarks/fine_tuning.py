"""Fine-tuning at a simulated site: python benchmarks/fine_tuning.py [--differences images readers] [--cache DIR]

Ten sparsely labelled CASCADE cases go to `polarwall train` with its defaults. `polarwall evaluate` then scores other
patients. What the site costs is measured on those same necks, without the site's differences.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from other_site import write_case

from polarwall.evaluation.report import written
from polarwall.evaluation.scored import Mode
from polarwall.evaluation.statistics import Estimate
from polarwall.networks.engine import load_networks
from polarwall.simulation.study import simulate

TRAINING_SEED, TEST_SEED = 300, 2020
TRAINING_CASES = 10
LABELLED_EVERY = 3  # Slices.
DIFFERENCES = ["images", "readers"]


def polarwall(*arguments):
    subprocess.run([sys.executable, "-m", "polarwall", *map(str, arguments)], check=True, stdout=sys.stderr)


def cases(cache, differences, seed, count, every):
    folder = cache / "-".join([*(differences or ["usual"]), f"{seed}-{count}-{every}"])
    if not folder.exists():
        for case in range(count):
            write_case(simulate("2d", seed, case), folder.with_suffix(".part") / f"{case:02}", differences, every)
        folder.with_suffix(".part").rename(folder)
    return folder


def tuned(data):
    """The bundle, and its training's wall and CPU minutes. It is trained again if the shipped weights change."""
    bundle = data.with_name(f"{data.name}-from-{load_networks().weights.sha256[:8]}")
    minutes = bundle.with_suffix(".json")
    if not minutes.exists():
        before = os.times()
        polarwall("train", data, "-o", bundle, "--overwrite")
        _, _, user, system, wall = ((end - start) / 60 for start, end in zip(before, os.times(), strict=True))
        minutes.write_text(json.dumps([wall, user + system]))
    return bundle, json.loads(minutes.read_text())


def wall_dice(title, data, output, *bundle):
    polarwall("evaluate", data, "-o", output, "--overwrite", *bundle)
    figures = json.loads((output / "metrics.json").read_text())["figures"]
    dice = [Estimate(**figures[mode]["wall_dice"]) for mode in Mode]
    bias = figures[Mode.AUTOMATIC]["mean_thickness_mm_bias"]["value"]
    print(f"| {title} | {' | '.join(map(written, dice))} | {bias:+.2f} |", flush=True)
    return [each.value for each in dice]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cache", type=Path, default=Path("runs/fine-tuning"), help="empty it if the simulator changes"
    )
    parser.add_argument("--differences", nargs="+", choices=DIFFERENCES, default=DIFFERENCES)
    parser.add_argument("--seed", type=int, default=TEST_SEED, help="of the other patients; choose defaults on another")
    parser.add_argument("--count", type=int, default=20, help="other patients")
    options = parser.parse_args()
    cache, differences = options.cache, sorted(options.differences)
    usual, site = (cases(cache, each, options.seed, options.count, 1) for each in ([], differences))
    bundle, (wall, cpu) = tuned(cases(cache, differences, TRAINING_SEED, TRAINING_CASES, LABELLED_EVERY))
    print("| Scans and weights | Wall Dice, true centres | Wall Dice, automatic | Thickness bias, mm |")
    plain = wall_dice("Usual scans, shipped", usual, cache / "usual")
    before = wall_dice("The site, shipped", site, cache / "before")
    after = wall_dice("The site, fine-tuned", site, cache / "after", "--bundle", bundle)
    for mode, best, low, high in zip(Mode, plain, before, after, strict=True):
        print(f"{mode}: lost {best - low:.3f}, won back {high - low:.3f} ({(high - low) / (best - low):.0%})")
    print(f"Training took {wall:.1f} minutes, and {cpu:.1f} of CPU time. The bundle is {bundle}")


if __name__ == "__main__":
    main()
