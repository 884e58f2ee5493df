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
from polarwall.core.quality import Quality
from polarwall.simulation.growth import thickened
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.random_source import STUDY_STREAM, RandomSource
from polarwall.simulation.study import draw_subject, scan_neck

TEST_SEED = 2020
GROWTH_MM, GROWTH_LENGTH_MM = 0.3, 10.0
CLEAR_LIMIT_MM = 0.2
MIDDLE_WITHIN_MM = 4.0  # Of the middle of the neck, so that a 2D stack covers the growth at both visits.


def visits(protocol, seed, case):
    """The three scans, and the side and position of the growth."""
    stream = (STUDY_STREAM, seed, case, *protocol.encode())
    u = RandomSource(*stream)
    neck, scanner, spacing = draw_subject(u, PROTOCOLS[protocol], Quality.CLINICAL)
    side = neck.carotids[case % len(neck.carotids)].side
    apex_mm = next(carotid.apex_mm for carotid in neck.carotids if carotid.side == side)
    position_mm = u(-MIDDLE_WITHIN_MM, MIDDLE_WITHIN_MM) - apex_mm
    necks = (neck, neck, thickened(neck, side, position_mm, GROWTH_LENGTH_MM, GROWTH_MM))
    scans = [
        scan_neck(each, protocol, scanner, spacing, RandomSource(*stream, at + 1)).scan for at, each in enumerate(necks)
    ]
    return scans, side, position_mm


def analysed(scan):
    try:
        return polarwall.analyze(scan)
    except (polarwall.InputError, polarwall.NoArteryError):
        return None


def compared(before, after):
    try:
        return before and after and compare_arteries(before.arteries, after.arteries, before.weights.calibration)
    except polarwall.InputError:
        return None


def at_growth(stretches, side, position_mm):
    """The windows whose middle lies in the growth."""
    own = [each for each in stretches if each.pair.side == side and each.artery != Name.ECA and not each.whole]
    return [each for each in own if abs((each.from_mm + each.to_mm) / 2 - position_mm) <= GROWTH_LENGTH_MM / 2]


def report(cases):
    """Each case is three analyses, and the side and position of its growth."""
    plain = [each for (first, second, _), *_ in cases if (each := compared(first, second))]
    quiet = sum(not each.findings for each in plain)
    print(f"Plain rescans: {len(plain)} of {len(cases)} compared, {quiet} with no finding.")
    for whole, kind in ((False, "windows"), (True, "arteries")):
        changes = [s.changes for each in plain for s in each.stretches if s.whole == whole]
        held = {name: np.mean([abs(c[name].change) <= c[name].interval for c in changes]) for name in changes[0]}
        print(f"  Intervals that hold zero, of {len(changes)} {kind}:", *(f"{n} {v:.0%}" for n, v in held.items()))

    rows = []
    for (first, _, last), side, position_mm in cases:
        if (each := compared(first, last)) and (windows := at_growth(each.stretches, side, position_mm)):
            middle = min(windows, key=lambda window: abs((window.from_mm + window.to_mm) / 2 - position_mm))
            found = any(window.thickness.change > 0 for window in at_growth(each.findings, side, position_mm))
            rows.append((found, middle.thickness.change, each.limit_mm(middle)))
    found, change_mm, limit_mm = np.array(rows).T
    clear = limit_mm <= CLEAR_LIMIT_MM
    print(f"Growth of {GROWTH_MM} mm: {len(rows)} of {len(cases)} compared there, {found.sum():.0f} found in place.")
    print(f"  Where the limit is at most {CLEAR_LIMIT_MM} mm: {found[clear].sum():.0f} of {clear.sum()}.")
    print(f"  Medians: {np.median(change_mm):.2f} mm measured, against a limit of {np.median(limit_mm):.2f} mm.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="2d")
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=30)
    options = parser.parse_args()
    necks = (visits(options.protocol, options.seed, case) for case in range(options.count))
    report([([analysed(scan) for scan in scans], side, position_mm) for scans, side, position_mm in necks])


if __name__ == "__main__":
    main()
