"""polarwall's speed, against the cost of reading and writing alone and against a checkout of another version.

python benchmarks/speed.py --release ../polarwall-0.1.0

It prints the table of docs/speed.md, and needs the batch extra. Run it with nothing else at work.
"""

import argparse
import compileall
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from cohort import batch
from timing import ROOT, called, polarwall, python, show

PROTOCOLS = ("2d", "merge", "space")
SIMULATED_AT_ONCE = 2


def simulated(options):
    """Each study's folder, by its kind. `merge` is exported as coronal and as axial slices in turn."""

    def folders_of(protocol):
        folders = [options.data / f"{protocol}-{options.seed}-{case:03d}" for case in range(options.studies)]
        if not all(folder.exists() for folder in folders):
            counts = ("--seed", options.seed, "--count", options.studies)
            polarwall("simulate", "-o", options.data, "--protocol", protocol, *counts, "--overwrite")
        return folders

    with ThreadPoolExecutor(SIMULATED_AT_ONCE) as threads:
        found = dict(zip(options.protocols, threads.map(folders_of, options.protocols), strict=True))
    merge = found.pop("merge", [])
    kinds = {f"`{name}`": folders for name, folders in found.items()}
    kinds |= {"`merge`, coronal": merge[::2], "`merge`, axial": merge[1::2]}
    return {kind: kinds[kind] for kind in sorted(kinds) if kinds[kind]}


def cold_runs(kind, studies, scratch):
    """Of the study that is furthest above its floor."""
    runs = []
    for study in studies:
        seconds, gigabytes = polarwall("analyze", study / "dicom", "-o", scratch / "results")
        called("floor_labels", scratch / "results", scratch / "labels.npy")
        floor_s, *_ = python(ROOT / "benchmarks/floor.py", study / "dicom", scratch / "labels.npy", scratch)
        runs.append((seconds / floor_s, seconds, floor_s, gigabytes))
        shutil.rmtree(scratch / "results")
    ratio, seconds, floor_s, _ = max(runs)
    cost = f"{seconds:.1f} s, {max(run[-1] for run in runs):.2f} GB"
    show(f"`analyze`, {kind}, worst of {len(runs)}", cost, f"The floor: {floor_s:.1f} s", f"{ratio:.2f}")


def scan_to_measurements(kind, study, release):
    own, other = (called("to_measurements", study / "dicom", root=root)[0] for root in (ROOT, release))
    own_cell, other_cell = (f"{each['seconds']:.1f} s, {each['sections']} sections" for each in (own, other))
    ratio = own["seconds"] / other["seconds"]
    show(f"From a loaded scan to measurements, {kind}", own_cell, f"The release: {other_cell}", f"{ratio:.2f}")


def batches(studies, count, scratch, release):
    few = max(2, count // 10)  # One study would start only one worker.
    for size in (few, count):
        paths = (studies[index % len(studies)] / "dicom" for index in range(size))
        (scratch / f"{size}.csv").write_text("\n".join(["path", *map(str, paths)]))
    (_, few_gb), (seconds, gigabytes) = batch(scratch, few), batch(scratch, count)
    if release:
        own, other = 60 * count / seconds, 60 * count / batch(scratch, count, root=release)[0]
        show(
            f"`batch` of {count} `2d` studies", f"{own:.0f} a minute", f"The release: {other:.0f}", f"{own / other:.2f}"
        )
    show("The batch's memory", f"{gigabytes:.2f} GB", f"A batch of {few}: {few_gb:.2f} GB", f"{gigabytes / few_gb:.2f}")


def other_programs(study, scratch):
    command_s, _ = polarwall("analyze", study / "dicom", "-o", scratch / "analyze")
    programs = {"`evaluate`": ("polarwall", "evaluate", study)}
    if find_spec("holoscan"):
        programs["The Deploy application"] = ("app", "-i", study / "dicom")
    for title, command in programs.items():
        seconds, gigabytes, _ = python("-m", *command, "-o", scratch / command[0])
        cost = f"{seconds:.1f} s, {gigabytes:.2f} GB"
        show(f"{title}, one `2d` study", cost, f"`analyze`: {command_s:.1f} s", f"{seconds / command_s:.2f}")


def main(options, scratch):
    for root in filter(None, (ROOT, options.release)):
        compileall.compile_dir(root / "polarwall", quiet=1)  # As installing would.
    kinds = simulated(options)
    print("| | This version | Against | Ratio |\n|---|---|---|---|")
    for kind, studies in kinds.items():
        cold_runs(kind, studies, scratch)
    if options.release and (coronal := kinds.get("`merge`, coronal")):
        scan_to_measurements("`merge`", coronal[0], options.release)
    if stacks := kinds.get("`2d`"):
        batches(stacks, options.cohort, scratch, options.release)
        other_programs(stacks[0], scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--release", type=lambda text: Path(text).resolve(), help="The other version's folder.")
    parser.add_argument("--studies", type=int, default=1, help="Of each protocol. The second `merge` is axial.")
    parser.add_argument("--cohort", type=int, default=20, help="The studies in a batch.")
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=PROTOCOLS)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), help="Keeps the studies for another run.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        options.data = options.data or Path(scratch, "studies")
        main(options, Path(scratch))
