"""Registration, signal ratios and plaque components on simulated exams: python benchmarks/contrasts.py --count 50"""

import argparse
import pickle
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import stenoses

from polarwall import pipeline
from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Side
from polarwall.core.components import Component
from polarwall.core.contrasts import Contrast
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import Grid
from polarwall.measurement.coverage import counted
from polarwall.networks.engine import load_networks
from polarwall.plaque.patch import PIXEL_MM, Patch
from polarwall.plaque.regions import holds
from polarwall.plaque.registration import moved
from polarwall.plaque.views import View
from polarwall.settings import Settings
from polarwall.simulation.canvas import voxel_centres_mm
from polarwall.simulation.exam.study import Exam, simulate_exam

LARGE_MM3 = 20.0
STEP_MM = 0.6  # Of the grid on which true volumes are counted.


def outlined(protocol: str, seed: int, case: int, cache: Path | None) -> tuple[Exam, tuple[Artery, ...]]:
    """An exam, and the arteries that are found in its T1."""
    path = cache and cache / f"{protocol}-{seed}-{case}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    exam = simulate_exam(protocol, seed, case)
    try:
        arteries = pipeline.analyze(replace(exam.study.scan, others=())).arteries
    except (InputError, NoArteryError):
        arteries = ()
    if path:
        path.write_bytes(pickle.dumps((exam, arteries)))
    return exam, arteries


def true_volumes_mm3(exam: Exam, side: Side) -> dict[Component, float]:
    """Within the T1's field of view."""
    carotid, grid = exam.lesions[side].carotid, exam.study.scan.grid
    fork_mm = carotid.main.centre_at(np.array(carotid.divider_mm)) + exam.study.shift_mm
    box = Grid.around(fork_mm, grid.axes, STEP_MM, np.array([52, 36, 36]) / STEP_MM)
    points_mm = np.moveaxis(voxel_centres_mm(box), 0, -1)[grid.covers(box)]
    return {component: mask.sum() * STEP_MM**3 for component, mask in exam.masks(side, points_mm).items()}


def true_ratio(exam: Exam, side: Side, contrast: Contrast, patch: Patch) -> float:
    """The same pixels, read where the tissue truly lies, over the simulator's own muscle and coil."""
    series = {each.facts.contrast: each.scan for each in exam.study.scan.others} | {Contrast.T1: exam.study.scan}
    values = View(series[contrast], exam.movements.get((side, contrast), np.eye(4))).at(patch.points_mm)
    affine = np.eye(4)
    steps = [patch.points_mm[at] - patch.points_mm[0, 0] for at in ((1, 0), (0, 1))]
    affine[:3] = np.column_stack([patch.section.normal, *steps, patch.points_mm[0, 0] - exam.study.shift_mm])
    grid = Grid((1, *values.shape), affine)
    return float((values / exam.coil.gain(grid, voxel_centres_mm(grid))[0])[patch.wall].mean() / exam.muscle[contrast])


def score(exam: Exam, outlines: tuple[Artery, ...], rows: dict[str, list]) -> None:
    analysis = pipeline.with_contrasts(Analysis(exam.study.scan, outlines, Settings(), load_networks().weights))
    for side in exam.lesions:
        arteries = [each for each in analysis.arteries if each.side == side]
        volumes = true_volumes_mm3(exam, side)
        found = [analysis.plaque.summaries[each].haemorrhage.volume_mm3 for each in arteries]
        rows["haemorrhage"].append((volumes[Component.HAEMORRHAGE], sum(filter(None, found)), None in found))
        if not arteries:
            continue
        composer, sections = analysis.plaque.composer, counted(s for each in arteries for s in each.sections)
        wall_mm = np.concatenate([section.outer_mm for section in sections])
        for contrast in composer.others:
            own = composer.registration(side, contrast)
            errors_mm = moved(own.matrix, wall_mm) - moved(exam.movements[side, contrast], wall_mm)
            rows["registration"].append((np.linalg.norm(errors_mm, axis=1).mean(), bool(own.failure)))

        overlaps = defaultdict(lambda: np.zeros(3))
        for section in sections:
            composition, patch = composer.composition(side, section), Patch.of(section)
            for contrast, signal in composition.signals.items():
                rows["ratio"].append(signal.mean / true_ratio(exam, side, contrast, patch) - 1)
            truth = exam.masks(side, patch.points_mm)
            for component, region in composition.proposals.items():
                proposed = holds(section, region, patch.points_mm)
                true = truth[component] & (patch.outer_depth_mm > -1)  # Not that of the artery beside it.
                counts = [(proposed & true).sum(), proposed.sum(), true.sum()]
                overlaps[component] += np.array(counts) * PIXEL_MM**2 * section.length_mm
        for component in (Component.CORE, Component.CALCIUM):
            rows[component].append(overlaps[component])
        rows["ulcer"].append((volumes[Component.ULCER], overlaps[Component.ULCER][1]))

        flow = analysis.plaque.flow.get(side)
        if flow and flow.reference_diameter_mm and (reference_mm := stenoses.true_reference_mm(exam, side)):
            rows["reference"].append(flow.reference_diameter_mm / reference_mm - 1)
        rows["stenosis"] += stenoses.with_and_without(exam, analysis, side)
        if flow and flow.occlusion:
            rows["occlusion"].append((side in exam.study.thrombi_mm, str(flow.occlusion)))
        rows["slow flow"].append(any(f"wall of the {side}" in text for text in analysis.warnings))


def report(rows: dict[str, list]) -> None:
    errors_mm, marked = np.array(rows["registration"]).T
    marked = marked.astype(bool)
    print(f"Registrations: {len(marked)}, of which {np.mean((errors_mm <= 0.3) & ~marked):.1%} within 0.3 mm.")
    print(f"  Median {np.median(errors_mm):.2f} mm. Marked as failed: {marked.sum()}.")
    print(f"  Unmarked: worst {errors_mm[~marked].max():.2f} mm, {(errors_mm[~marked] > 1).sum()} over 1 mm.")

    true, found, blank = np.array(rows["haemorrhage"]).T
    large, none = true >= LARGE_MM3, true == 0
    errors = found[large] / true[large] - 1
    print(f"Haemorrhage of {LARGE_MM3:g} mm3 or more: found on {(found[large] > 0).sum()} of {large.sum()} sides.")
    print(
        f"  None reported on {(found[none] == 0).sum()} of {none.sum()} without; {blank.sum():.0f} sides have a blank."
    )
    print(
        f"  Volume: {(np.abs(errors) <= 0.2).sum()} within 20%; median error {np.median(np.abs(errors)):.1%}, ", end=""
    )
    print(f"median bias {np.median(errors):+.1%}.")

    errors = np.array(rows["ratio"])
    errors = errors[np.isfinite(errors)]
    print(f"Ratios: {len(errors)}, of which {np.mean(np.abs(errors) <= 0.1):.1%} within 10%; ", end="")
    print(f"median error {np.median(np.abs(errors)):.1%}, bias {np.median(errors):+.1%}.")
    for component in (Component.CORE, Component.CALCIUM):
        both, proposed, true = np.array(rows[component]).T
        sides = (2 * both / (proposed + true + 1e-9))[true >= LARGE_MM3]
        print(f"Proposed {component}: pooled Dice {2 * both.sum() / (proposed + true).sum():.2f}; ", end="")
        print(f"mean {sides.mean():.2f} on the {len(sides)} sides with {LARGE_MM3:g} mm3 or more.")
    true, proposed = np.array(rows["ulcer"]).T > 0
    print(f"Ulcers: proposed on {proposed[true].sum()} of {true.sum()} sides with one, ", end="")
    print(f"and on {proposed[~true].sum()} of {(~true).sum()} without.")
    errors = np.array(rows["reference"] or [np.nan])
    print(
        f"Time of flight: {len(rows['reference'])} reference diameters, median error {np.median(np.abs(errors)):.1%}, ",
        end="",
    )
    print(f"bias {np.median(errors):+.1%}. Slow flow warned of on {sum(rows['slow flow'])} sides.")
    print(f"  Occlusions, as (truly occluded, verdict): {rows['occlusion']}")
    stenoses.report_exams(rows["stenosis"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--count-3d", type=int, default=2, help="How many of them have a 3D T1.")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--cache", type=Path, help="A folder that keeps each exam and its outlines for the next run.")
    options, rows = parser.parse_args(), defaultdict(list)
    for case in range(options.count):
        protocol = "merge" if case >= options.count - options.count_3d else "2d"
        score(*outlined(protocol, options.seed, case, options.cache), rows)
    report(rows)


if __name__ == "__main__":
    main()
