"""Times every feature through every interface, and three other networks: python benchmarks/commands.py [PART ...]

The parts are analysis, features and cohort. They need 10 GB of disk, and the batch, review and torch extras.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cohort import cohort
from timing import called, median_of, polarwall, show

STUDIES = {"2d": ("2d", 0), "merge, coronal": ("merge", 0), "merge, axial": ("merge", 1), "space": ("space", 0)}
SIZES = {"small": ("2d", 112), "large": ("merge, coronal", 256)}  # A study, and the side of a volume of vessels.
TRAINING_STEPS = 20


def cost(seconds, gigabytes):
    return f"{seconds:.2f} s, {gigabytes:.2f} GB"


def prepared(name, options):
    """The study's folder, and a point in its common carotid."""
    folder, (protocol, case) = options.scratch / name, STUDIES[name]
    if not folder.exists():
        start, _ = called("prepare", protocol, options.seed, case, folder)
        (folder / "start").write_text(start)
    return folder, (folder / "start").read_text()


def analysis(options):
    (published_s, lighter_s), _ = called("paper", options.device)
    print(f"A pass of 26 rotations: {published_s:.2f} s as published, {lighter_s:.3f} s with the bundle's Polar-Reg")
    for name in STUDIES:
        folder, _ = prepared(name, options)
        source = folder / "data/study/dicom"
        print(f"\n{name}")
        show("Python, warm, files to files", cost(*called("analyze", source, folder / "api")))
        found, gigabytes = called("measuring", source, options.device)
        show("Python, warm, scan to measurements", cost(found["seconds"], gigabytes), f"{found['sections']} sections")
        references = {"Polar-Reg as published": published_s * found["passes"]}
        references["The bundle's Polar-Reg"] = lighter_s * found["passes"]
        if name.startswith("merge"):
            references["DynUNet"], _ = called("dynunet", options.device, *found["shape"])
        for title, seconds in references.items():
            show(
                f"{title}, untrained, extrapolated",
                f"{seconds:.0f} s",
                f"{seconds / found['seconds']:.0f} times as long",
            )


def features(options):
    show("--help", cost(*median_of(5, partial(polarwall, "--help"))))
    show("demo", cost(*polarwall("demo", "-o", options.scratch / "demo", "--overwrite")))
    for size, (name, side) in SIZES.items():
        folder, start = prepared(name, options)
        root, _ = called("prepare_trees", side, options.seed, folder)
        data, results, later, output = (folder / each for each in ("data", "data-results", "later-results", "scratch"))
        source = data / "study/dicom"
        print(f"\n{size}: the command, cold; and Python, warm")
        for title, command, inputs, flags, has_api in [
            ("analyze --centres", "analyze", [source], ["--centres", results / "sections.csv"], True),
            ("analyze --start", "analyze", [source], ["--start", start], True),
            ("compare", "compare", [results, later], [], True),
            ("batch of one", "batch", [data], [], True),
            ("trace, photograph", "trace", [folder / "tree.png"], [], True),
            ("trace --start, volume", "trace", [folder / "tree.nii"], ["--start", root], True),
            ("simulate", "simulate", [], ["--protocol", STUDIES[name][0], "--seed", options.seed], False),
            ("evaluate", "evaluate", [data], [], False),
            (f"train, {TRAINING_STEPS} steps", "train", [data], ["--steps", TRAINING_STEPS], False),
        ]:
            cells = [cost(*polarwall(command, *inputs, "-o", output, *flags))]
            show(title, *cells, cost(*called(command, *inputs, output, *flags)) if has_api else "")
            shutil.rmtree(output)
        show("inspect", cost(*polarwall("inspect", source)), cost(*called("inspect", source)))
        opening = polarwall("review", source, "-o", shutil.copytree(results, output), "--no-browser", until="Review at")
        show("review: to open; to open and finish", cost(*opening), cost(*called("review", source, results, output)))
        shutil.rmtree(output)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (analysis, features, cohort)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--seed", type=int, default=2031, help="Nothing was tuned to this one.")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for part in options.parts or parts:
            parts[part](options)
