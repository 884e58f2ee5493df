"""What `compare` finds in simulated pairs of visits: python benchmarks/rescans.py [--protocol P] [--seed N] [--count N]

Each neck is scanned three times on one scanner, in other poses and with other noise: a baseline, a plain rescan, and a
follow-up in which one wall has thickened. Choose thresholds on any seed but the default, which gives the figures in
docs/compare.md.
"""

import argparse

import numpy as np

import polarwall
from polarwall.comparison.changes import compare_arteries
from polarwall.core.artery import Name
from polarwall.core.geometry import Grid
from polarwall.core.quality import Quality
from polarwall.measurement.runs import values_of
from polarwall.outputs.straightened import images_of
from polarwall.simulation.growth import thickened
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.random_source import STUDY_STREAM, RandomSource
from polarwall.simulation.study import draw_subject, scan_neck, true_arteries

TEST_SEED = 2020
GROWTH_MM, GROWTH_LENGTH_MM = 0.3, 10.0
MIDDLE_WITHIN_MM = 4.0  # Of the middle of the neck, so that a 2D stack covers the growth at both visits.


def visits(protocol, seed, case):
    """The three scans, and the side, the position and the true size of the growth."""
    stream = (STUDY_STREAM, seed, case, *protocol.encode())
    u = RandomSource(*stream)
    neck, scanner, spacing = draw_subject(u, PROTOCOLS[protocol], Quality.CLINICAL)
    index = case % len(neck.carotids)
    side, position_mm = neck.carotids[index].side, u(-MIDDLE_WITHIN_MM, MIDDLE_WITHIN_MM) - neck.carotids[index].apex_mm
    grown = thickened(neck, side, position_mm, GROWTH_LENGTH_MM, GROWTH_MM)
    necks = enumerate((neck, neck, grown), 1)
    scans = [scan_neck(each, protocol, scanner, spacing, RandomSource(*stream, visit)).scan for visit, each in necks]
    before, after = (true_thickness_mm(each.carotids[index], position_mm) for each in (neck, grown))
    return scans, side, position_mm, after - before


def true_thickness_mm(carotid, position_mm):
    """It grows by less than the wall does at the bifurcation, where a contour takes in the external carotid too."""
    level_mm = carotid.apex_mm + position_mm
    grid = Grid.around([0, 0, level_mm], np.eye(3)[::-1], [2, 1, 1], (GROWTH_LENGTH_MM / 2, 200, 200))
    sections = [each for artery in true_arteries(carotid, False, grid, True, np.zeros(3)) for each in artery.sections]
    return values_of(sections, "mean_thickness_mm").mean() if sections else np.nan


def analysed(scan):
    try:
        return polarwall.analyze(scan)
    except (polarwall.InputError, polarwall.NoArteryError):
        return None


def compared(before, after):
    if not (before and after):
        return None
    try:
        images = images_of(before.arteries, before.scan) | images_of(after.arteries, after.scan)
        return compare_arteries(before.arteries, after.arteries, before.weights.calibration, images)
    except polarwall.InputError:
        return None


def at_growth(stretches, side, position_mm):
    """The windows whose middle lies in the growth."""
    own = [each for each in stretches if each.pair.side == side and each.artery != Name.ECA and not each.whole]
    return [each for each in own if abs((each.from_mm + each.to_mm) / 2 - position_mm) <= GROWTH_LENGTH_MM / 2]


def outcome(analyses, *growth):
    """The sides that the baseline has, and its comparisons with the rescan and the follow-up."""
    first, *later = analyses
    return (
        {artery.side for artery in first.arteries} if first else set(),
        *(compared(first, each) for each in later),
        growth,
    )


def report_rescans(cases):
    plain = [rescan for _, rescan, _, _ in cases if rescan]
    print(
        f"Plain rescans: {len(plain)} of {len(cases)} compared, {sum(not e.findings for e in plain)} with no finding."
    )
    for whole, kind in ((False, "windows"), (True, "arteries")):
        changes = [s.changes for each in plain for s in each.stretches if s.whole == whole]
        held = {name: np.mean([abs(c[name].change) <= c[name].interval for c in changes]) for name in changes[0]}
        print(f"  Intervals that hold zero, of {len(changes)} {kind}:", *(f"{n} {v:.0%}" for n, v in held.items()))
    pairs = [pair for each in plain for pair in each.pairs if not pair.external]
    volumes = [pair.change(pair.common, "wall_area_mm2") for pair in pairs]
    spread = np.std([each.change / each.baseline for each in volumes])
    print(
        f"  CCA and ICA wall volume: SD {spread:.1%}, on {len(pairs)} of {sum(len(each[0]) for each in cases)} sides."
    )


def report_growth(cases):
    rows = []
    for _, _, grown, (side, position_mm, true_mm) in cases:
        if grown and (windows := at_growth(grown.stretches, side, position_mm)):
            middle = min(windows, key=lambda window: abs((window.from_mm + window.to_mm) / 2 - position_mm))
            found = any(window.thickness.change > 0 for window in at_growth(grown.findings, side, position_mm))
            rows.append((found, middle.thickness.change, true_mm, grown.limit_mm(middle)))
    found, change_mm, true_mm, limit_mm = np.array(rows).T
    print(f"Growth of {GROWTH_MM} mm: {len(rows)} of {len(cases)} compared there, {found.sum():.0f} found in place.")
    print(f"  Medians: {np.median(change_mm):.2f} mm measured, {np.nanmedian(true_mm):.2f} mm true,", end=" ")
    print(f"{np.nanmedian(change_mm / true_mm):.0%} of it, against a limit of {np.median(limit_mm):.2f} mm.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="2d")
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=30)
    options = parser.parse_args()
    necks = (visits(options.protocol, options.seed, case) for case in range(options.count))
    cases = [outcome([analysed(scan) for scan in scans], *growth) for scans, *growth in necks]
    report_rescans(cases)
    report_growth(cases)


if __name__ == "__main__":
    main()
