"""Occlusions, invariance, wrong affines and --start: python benchmarks/trees.py [--only PART] [--count N]

Every part draws simulated `clinical` studies. Choose thresholds on any seed but the default.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

import polarwall
from polarwall.core.artery import Name, Side
from polarwall.core.geometry import Grid
from polarwall.core.resampling import sample
from polarwall.core.scan import FileFormat, Scan, Source
from polarwall.networks.engine import load_networks
from polarwall.pipeline import follow, locate, prepare
from polarwall.simulation.clinical.neck import draw_clinical_contrast, draw_clinical_neck
from polarwall.simulation.protocols import PROTOCOLS, draw_clinical_scanner
from polarwall.simulation.random_source import STUDY_STREAM, RandomSource
from polarwall.simulation.study import scan_neck, simulate
from polarwall.tracking.following import follow_lumen

TEST_SEED = 2041
IN_VIEW_MM = 4.0  # Of a thrombus, for its occlusion to count.
SAME_PLACE_MM = 2.0
MIRROR, HALF_TURN, UPSIDE_DOWN = np.diag([-1, 1, 1, 1]), np.diag([-1, -1, 1, 1]), np.diag([1, 1, -1, 1])
WRONG_AFFINES = {"LPS as RAS": HALF_TURN, "back to front": MIRROR @ HALF_TURN, "upside down": UPSIDE_DOWN}


def arteries_of(scan, networks):
    try:
        return polarwall.analyze(scan, bundle=networks).arteries
    except (polarwall.InputError, polarwall.NoArteryError):
        return ()


def tracked(scan, networks):
    """The centres of each artery, before outlining."""
    try:
        return {(line.side, line.names[0]): line.points_mm for line in follow(locate(scan, networks), networks).lines}
    except (polarwall.InputError, polarwall.NoArteryError):
        return {}


def variants(scan, side_x_mm):
    """Other scans of the same neck, each with the matrix that takes its points back."""
    scan, same, shift = scan.upright(), np.eye(4), np.eye(4)
    shift[:3, 3] = 61.3, -47.2, 83.9
    slices, rows, columns = scan.voxels.shape
    middle = round(scan.grid.to_index([side_x_mm, *scan.grid.middle_mm[1:]])[2])
    spacing = np.maximum(scan.grid.spacing_mm, 0.7)
    shape = np.round(scan.grid.shape * scan.grid.spacing_mm / spacing)
    coarse = Grid.around(scan.grid.middle_mm, scan.grid.axes, spacing, shape)

    def part(start, stop):
        voxels = scan.voxels[tuple(map(slice, start, stop))]
        return Scan(voxels, scan.grid.part(start, voxels.shape).affine)

    trimmed = part((0, 3, 7), (slices, rows, columns))
    return {
        "mirrored": (Scan(scan.voxels, MIRROR @ scan.affine), MIRROR),
        "shifted": (replace(trimmed, affine=shift @ trimmed.affine), shift),
        "cut to one side": (part((0, 0, middle), (slices, rows, columns)), same),
        "cut short": (part((slices // 5, 0, 0), (slices - slices // 5, rows, columns)), same),
        "resampled to 0.7 mm": (Scan(sample(scan.voxels, scan.grid, coarse), coarse.affine), same),
    }


def tracked_back(scan, matrix, networks):
    """In the original's place, and with its sides."""
    back, mirrored = np.linalg.inv(matrix), np.linalg.det(matrix) < 0
    sides = dict(zip(Side, list(Side)[:: -1 if mirrored else 1], strict=True))
    lines = tracked(scan, networks).items()
    return {(sides[side], name): points @ back[:3, :3].T + back[:3, 3] for (side, name), points in lines}


def share_followed(points_mm, line_mm):
    if line_mm is None or not len(points_mm):
        return float(not len(points_mm))
    places = np.linspace(0, len(line_mm) - 1, 8 * len(line_mm))
    dense = np.stack([np.interp(places, np.arange(len(line_mm)), axis) for axis in line_mm.T], axis=1)
    return float(np.mean(KDTree(dense).query(points_mm)[0] < SAME_PLACE_MM))


def same_tree(study, original, other, in_view):
    """Both have, or both lack, nine tenths of each true artery, away from the bifurcation."""
    for artery in study.truth:
        points = np.array([each.centre_mm for each in artery.sections])
        points = points[in_view(points) & np.array([abs(each.position_mm) > 4 for each in artery.sections])]
        shares = [share_followed(points, lines.get((artery.side, artery.name))) for lines in (original, other)]
        if len(points) > 2 and abs(shares[0] - shares[1]) > max(0.1, 1.01 / len(points)):
            return False
    return True


def report_invariance(studies, networks):
    results = {}
    for study in studies:
        original = tracked(study.scan, networks)
        left = [artery for artery in study.truth if artery.side == Side.LEFT]
        medial = min((each.centre_mm[0] for artery in left for each in artery.sections), default=np.inf) - 12
        for name, (scan, matrix) in variants(study.scan, min(medial, study.scan.grid.middle_mm[0] + 20)).items():
            if name != "cut to one side" or left:
                own = replace(study, truth=tuple(left)) if name == "cut to one side" else study

                def in_view(points, scan=scan, matrix=matrix):
                    return scan.grid.contains(points @ matrix[:3, :3].T + matrix[:3, 3])

                same = same_tree(own, original, tracked_back(scan, matrix, networks), in_view)
                results.setdefault(name, []).append(same)
    for name, same in results.items():
        print(f"The same tree when {name}: {sum(same)} of {len(same)}")


def is_refused(scan, matrix, networks):
    converted = Scan(scan.voxels, matrix @ scan.affine, Source(file_format=FileFormat.NIFTI))
    try:
        follow(locate(converted, networks), networks)
    except (polarwall.InputError, polarwall.NoArteryError) as error:
        return "orientation" in str(error)
    return False


def report_orientation(studies, networks):
    results = {}
    for study in studies:
        results.setdefault("rightly oriented", []).append(is_refused(study.scan, np.eye(4), networks))
        for name, matrix in WRONG_AFFINES.items() if len({artery.side for artery in study.truth}) == 2 else ():
            results.setdefault(f"whole and {name}", []).append(is_refused(study.scan, matrix, networks))
    for name, refused in results.items():
        print(f"Refused when {name}: {sum(refused)} of {len(refused)}")


def report_starts(studies, networks):
    generator, shares = np.random.default_rng(0), {}
    for study in studies:
        artery = study.truth[generator.integers(len(study.truth))]
        points = np.array([each.centre_mm for each in artery.sections])
        try:
            line = follow_lumen(generator.choice(points), prepare(study.scan), networks, artery.side).points_mm
        except polarwall.NoArteryError:
            line = None
        shares.setdefault(artery.name, []).append(share_followed(points, line))
    for name, own in {**shares, "any artery": np.concatenate([*shares.values()])}.items():
        print(f"From a start in {name}, {np.mean(own):.1%} of it is followed, over {len(own)} starts")


def obstructed(protocol, seed, case):
    u = RandomSource(STUDY_STREAM, seed, case, *b"obstructed")
    neck = draw_clinical_neck(u, draw_clinical_contrast(u, PROTOCOLS[protocol]), occluded=0.75, absent=0.3, one_sided=0)
    return scan_neck(neck, protocol, *draw_clinical_scanner(u, PROTOCOLS[protocol]), u)


def obstructions(study, found):
    """For each side: what it truly is, whether anything is measured as open that is not, and whether it is reported."""
    for side in Side:
        own = [artery for artery in found if artery.side == side]
        reported = any(artery.occluded_at_mm is not None for artery in own)
        if (side, False) not in study.lumens_mm:
            yield "absent", bool(own), reported
        elif side not in study.thrombi_mm:
            yield "open", False, reported
        else:
            thrombus = study.thrombi_mm[side][:, :3]
            if np.ptp(np.append(thrombus[study.scan.grid.contains(thrombus), 2], thrombus[0, 2])) >= IN_VIEW_MM:
                main = [each for artery in own if artery.name != Name.ECA for each in artery.sections]
                yield "occluded", any(each.centre_mm[2] > thrombus[0, 2] + SAME_PLACE_MM for each in main), reported


def report_obstructions(studies, networks):
    sides = [side for study in studies for side in obstructions(study, arteries_of(study.scan, networks))]
    for kind in ("occluded", "absent", "open"):
        own = np.reshape([rest for name, *rest in sides if name == kind], (-1, 2)).sum(axis=0)
        count = sum(name == kind for name, *_ in sides)
        print(f"Of {count} {kind} sides, {own[0]} are wrongly measured as open, and {own[1]} are called occluded")


REPORTS = {
    "obstructions": (obstructed, report_obstructions),
    "invariance": (simulate, report_invariance),
    "orientation": (simulate, report_orientation),
    "starts": (simulate, report_starts),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=REPORTS)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="2d")
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--bundle")
    options = parser.parse_args()
    for name, (make, report) in REPORTS.items():
        if options.only in (None, name):
            studies = (make(options.protocol, options.seed, case) for case in range(options.count))
            report(studies, load_networks(options.bundle))


if __name__ == "__main__":
    main()
