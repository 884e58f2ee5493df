"""Automatic accuracy on simulated studies: python benchmarks/accuracy.py [--quality Q] [--count N] [--bundle DIR]

The protocols take turns, and sections are scored as `polarwall evaluate` scores them. Choose thresholds on any seed but
the default, which gives the figures in docs/accuracy.md.
"""

import argparse

import numpy as np
from calibration import analysed, report_coverage, report_marks, report_stenosis

from polarwall.core.artery import Name, Side
from polarwall.core.quality import Quality
from polarwall.measurement.coverage import counted
from polarwall.measurement.measures import measure
from polarwall.networks.engine import load_networks
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import simulate

TEST_SEED = 2027
THIN_MM, PLAQUE_MM = 1.5, 3.0  # Of a section's greatest thickness.
SHORTEST_ARTERY_MM = 5.0
APEX_IN_VIEW_MM = NEAR_APEX_MM = 2.0
SMALLEST_LUMEN_MM = 1.0  # A centre this near the true one is on it, even in a tighter stenosis.


def main_sections(arteries, side):
    return [each for artery in arteries if artery.side == side and artery.name != Name.ECA for each in artery.sections]


def astray(study, names):
    """For each found section: whether its centre lies outside the true carotid of its side."""
    for artery in (artery for artery in study["found"] if artery.name in names):
        tubes = [tube for (side, _), tube in study["lumens"].items() if side == artery.side]
        true = np.concatenate([np.zeros((0, 4)), *tubes])
        for section in artery.sections:
            apart = np.linalg.norm(true[:, :3] - section.centre_mm, axis=1)
            at_fork = abs(section.position_mm) < 2 * NEAR_APEX_MM  # There one lumen holds both true centrelines.
            yield not (apart < (1 + at_fork) * np.maximum(true[:, 3], SMALLEST_LUMEN_MM)).any()


def row(title, studies, names):
    sections = [each for study in studies for each in study["scored"] if each.name in names]
    wall, lumen, missed = (
        np.mean([s.scores[name] for s in sections]) for name in ("wall_dice", "lumen_dice", "missed")
    )
    false = np.nanmean([each.scores["false_centre"] for each in sections])
    wrong = np.mean([each for study in studies for each in astray(study, {*names, Name.CAROTID})])
    return f"| {title} | {len(sections):,} | {wall:.3f} | {lumen:.3f} | {missed:.1%} | {false:.1%} | {wrong:.1%} |"


def report_contours(studies):
    print("\n| Studies | Sections | Wall Dice | Lumen Dice | Missed | False centres | Astray |")
    main = {Name.CCA, Name.ICA}
    for protocol in dict.fromkeys(each["protocol"] for each in studies):
        print(row(protocol, [each for each in studies if each["protocol"] == protocol], {*main, Name.ECA}))
    for title, names in (("All", {*main, Name.ECA}), ("CCA and ICA", main), ("ECA", {Name.ECA})):
        print(row(title, studies, names))
    pairs = [(measure(found), measure(true)) for each in studies for found, true in each["pairs"]]
    found, true, thickest = np.array(
        [(f.mean_thickness_mm, t.mean_thickness_mm, t.max_thickness_mm) for f, t in pairs]
    ).T
    print(f"Wall Dice where CCA and ICA were found: {np.concatenate([each['dice'] for each in studies]).mean():.3f}")
    print(f"Found against true mean thickness: slope {np.polyfit(true, found, 1)[0]:.2f}")
    for name, chosen in ((f"under {THIN_MM}", thickest < THIN_MM), (f"over {PLAQUE_MM}", thickest > PLAQUE_MM)):
        print(f"Its bias in {chosen.sum()} walls {name} mm: {(found - true)[chosen].mean():+.3f} mm")


def is_whole(study, side):
    """Most of each artery is found, under its own name, and the common and internal lack at most one section in 20."""
    own = [each for each in study["scored"] if each.side == side]
    missed = [each.scores["missed"] for each in own if each.name != Name.ECA]
    names = {artery.name for artery in study["found"] if artery.side == side}
    long = [a for a in study["truth"] if a.side == side and sum(s.length_mm for s in a.sections) >= SHORTEST_ARTERY_MM]
    return sum(missed) <= max(1, len(missed) / 20) and all(
        artery.name in names and np.mean([each.scores["missed"] for each in own if each.name == artery.name]) < 0.5
        for artery in long
    )


def bifurcation_error_mm(study, side):
    """How far above the true apex position 0 lies. Infinite if no bifurcation was found."""
    found = main_sections([artery for artery in study["found"] if artery.from_bifurcation], side)
    if not found:
        return np.inf
    own = min(found, key=lambda section: abs(section.position_mm))
    true = min(main_sections(study["truth"], side), key=lambda each: np.linalg.norm(each.centre_mm - own.centre_mm))
    return true.position_mm + (own.centre_mm - true.centre_mm) @ true.normal - own.position_mm


def report_trees(studies):
    sides = [(study, side) for study in studies for side in Side if main_sections(study["truth"], side)]
    for protocol in PROTOCOLS:
        whole = [is_whole(study, side) for study, side in sides if study["protocol"] == protocol]
        print(f"{protocol}: {sum(whole)} of {len(whole)} sides are whole and rightly named")
    errors = [
        abs(bifurcation_error_mm(study, side))
        for study, side in sides
        if main_sections(study["truth"], side)[0].position_mm < -APEX_IN_VIEW_MM
        and main_sections(study["truth"], side)[-1].position_mm > APEX_IN_VIEW_MM
    ]
    near = np.mean(np.less_equal(errors, NEAR_APEX_MM))
    print(f"Of {len(errors)} bifurcations, {near:.1%} are within 2 mm; the median error is {np.median(errors):.1f} mm")


def report(studies, networks):
    report_contours(studies)
    report_trees(studies)
    report_stenosis(studies)
    studies = [study for study in studies if counted([found for found, _ in study["pairs"]])]
    for each in (report_coverage, report_marks):
        each(studies, [networks.weights.calibration] * len(studies))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", choices=list(Quality), default=Quality.CLINICAL)
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--bundle")
    options = parser.parse_args()
    networks, protocols = load_networks(options.bundle), list(PROTOCOLS)
    cases = (divmod(index, len(protocols)) for index in range(options.count))
    studies = (simulate(protocols[turn], options.seed, case, quality=options.quality) for case, turn in cases)
    report([analysed(study, networks) for study in studies], networks)


if __name__ == "__main__":
    main()
