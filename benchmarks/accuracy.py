"""Fully automatic accuracy on simulated studies: python benchmarks/accuracy.py [--seed N] [--count N] [--bundle DIR]

The protocols take turns. Choose thresholds on any seed but the default, which gives the figures in docs/accuracy.md.
"""

import argparse

import numpy as np
from calibration import analysed, report_coverage, report_marks, report_stenosis

from polarwall.core.artery import Name, Side
from polarwall.evaluation.scoring import Score, bifurcation_error_mm, found_as, score
from polarwall.measurement.coverage import counted
from polarwall.measurement.measures import measure
from polarwall.networks.engine import load_networks
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import simulate

TEST_SEED = 2027
NOTHING = Score((), 0, 0, 0)
THIN_MM, DISEASED_MM, PLAQUE_MM = 1.5, 2.5, 3.0  # Of a section's greatest thickness.
TORTUOUS_COSINE = np.cos(np.radians(40))
SHORTEST_ARTERY_MM = 5.0
APEX_IN_VIEW_MM = NEAR_APEX_MM = 2.0


def judged(protocol, seed, case, networks, rescan):
    study = simulate(protocol, seed, case)
    result = analysed(study, networks)
    result["main"], result["external"] = (
        score(result["found"], study.truth, study.lumens_mm, e) for e in (False, True)
    )
    print(row("", result["main"]), flush=True)
    if rescan:
        again = analysed(simulate(protocol, seed, case, visit=1), networks)["found"]
        result["rescan"] = [wall_volume_change(result["found"], again, side) for side in Side]
    return result


def main_sections(arteries, side):
    return [each for artery in arteries if artery.side == side and artery.name != Name.ECA for each in artery.sections]


def wall_volume_change(first, second, side):
    """As a share of the mean, over the positions that both scans cover."""
    runs = [counted(main_sections(arteries, side)) for arteries in (first, second)]
    if not all(runs):
        return np.nan
    places = np.arange(max(run[0].position_mm for run in runs), min(run[-1].position_mm for run in runs), 0.1)
    areas = [[measure(section).wall_area_mm2 for section in run] for run in runs]
    volumes = [np.interp(places, [s.position_mm for s in run], a).sum() for run, a in zip(runs, areas, strict=True)]
    return abs(volumes[1] - volumes[0]) / np.mean(volumes) if len(places) else np.nan


def row(name, result):
    missed, false = result.missed / len(result.matches), result.false / max(result.found, 1)
    return (
        f"| {name} | {len(result.matches)} | {result.wall_dice:.3f} | {result.lumen_dice:.3f} | {missed:.2%} "
        f"| {false:.2%} | {result.swapped} | {result.thickness_bias_mm:+.3f} |"
    )


def report_contours(studies):
    print("\n| Studies | Sections | Wall Dice | Lumen Dice | Missed | False | Swapped | Thickness bias, mm |")
    for protocol in dict.fromkeys(each["protocol"] for each in studies):
        print(row(protocol, sum((each["main"] for each in studies if each["protocol"] == protocol), NOTHING)))
    print(row("All", sum((each["main"] for each in studies), NOTHING)))
    print(row("External carotids", sum((each["external"] for each in studies), NOTHING)))
    wall = [each["main"].wall_dice for each in studies]
    found_only = np.concatenate([each["dice"] for each in studies]).mean()
    print(f"Wall Dice of studies: mean {np.mean(wall):.3f}, median {np.median(wall):.3f}; if found, {found_only:.3f}")
    pairs = [(measure(found), measure(true)) for each in studies for found, true in each["pairs"]]
    found, true, thickest = np.array([(f.wall_area_mm2, t.wall_area_mm2, t.max_thickness_mm) for f, t in pairs]).T
    for name, chosen in ((f"under {THIN_MM}", thickest < THIN_MM), (f"over {PLAQUE_MM}", thickest > PLAQUE_MM)):
        print(f"Wall area bias, {chosen.sum()} walls {name} mm: {found[chosen].sum() / true[chosen].sum() - 1:+.1%}")


def is_hard(study):
    sections = [section for side in Side for section in main_sections(study["truth"], side)]
    return any(measure(s).max_thickness_mm > DISEASED_MM or s.direction[2] < TORTUOUS_COSINE for s in sections)


def report_trees(studies):
    print(f"\n{sum(map(is_hard, studies))} of {len(studies)} studies are diseased or tortuous")
    names = [
        (found_as(artery, each["found"]), (artery.side, artery.name))
        for each in studies
        for artery in each["truth"]
        if sum(section.length_mm for section in artery.sections) >= SHORTEST_ARTERY_MM
    ]
    right, unfound = np.mean([(found == true, found is None) for found, true in names], axis=0)
    print(f"Of {len(names)} arteries, {right:.1%} have the right side and name, and {unfound:.1%} were not found")
    errors = [
        abs(bifurcation_error_mm(each["found"], each["truth"], side))
        for each in studies
        for side in Side
        if (positions := [section.position_mm for section in main_sections(each["truth"], side)])
        and min(positions) < -APEX_IN_VIEW_MM
        and max(positions) > APEX_IN_VIEW_MM
    ]
    near = np.mean(np.less_equal(errors, NEAR_APEX_MM))
    print(f"Of {len(errors)} bifurcations, {near:.1%} are within 2 mm; the median error is {np.median(errors):.1f} mm")
    if len(changes := np.concatenate([each.get("rescan", []) for each in studies])):
        print(f"Wall volume of {len(changes)} rescanned sides differs by {np.nanmean(changes):.1%} on average", end="")
        print(f" (median {np.nanmedian(changes):.1%}); {np.mean(changes <= 0.03):.0%} are within 3%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--rescans", type=int, default=12, help="how many of the studies are scanned twice")
    parser.add_argument("--bundle")
    options = parser.parse_args()
    networks, protocols = load_networks(options.bundle), list(PROTOCOLS)
    cases = [divmod(index, len(protocols)) for index in range(options.count)]
    studies = [
        judged(protocols[turn], options.seed, case, networks, index < options.rescans)
        for index, (case, turn) in enumerate(cases)
    ]
    report_contours(studies)
    report_trees(studies)
    report_stenosis(studies)
    studies = [study for study in studies if counted([found for found, _ in study["pairs"]])]
    for report in (report_coverage, report_marks):
        report(studies, [networks.weights.calibration] * len(studies))


if __name__ == "__main__":
    main()
