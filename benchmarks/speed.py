"""Where the time goes: python benchmarks/speed.py [--seed N]

Times a cold `polarwall analyze` on a simulated study of each kind, then its stages in another cold process. Unix only.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

REPEATS = 3
STUDIES = {"2d": ("2d", 0), "merge, coronal": ("merge", 0), "merge, axial": ("merge", 1), "space": ("space", 0)}


def stages(source, output):
    marks = []

    def begin(stage):
        marks.append((stage, time.perf_counter()))

    begin("Importing")
    from polarwall import analyze, read

    begin("Reading")
    analysis = analyze(read(source), progress=begin)
    begin("Writing")
    analysis.save(output, overwrite=True)
    begin("")
    print(json.dumps({stage: end - start for (stage, start), (_, end) in pairwise(marks)}))


def cold(*arguments):
    """Seconds and peak gigabytes of one command."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "polarwall", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main(seed):
    for name, (protocol, case) in STUDIES.items():
        with TemporaryDirectory() as folder:
            cold("simulate", "-o", folder, "--protocol", protocol, "--seed", seed, "--count", case + 1)
            source, output = max(Path(folder).iterdir()) / "dicom", Path(folder) / "out"
            runs = [cold("analyze", source, "-o", output, "--overwrite") for _ in range(REPEATS)]
            seconds, gigabytes = map(statistics.median, zip(*runs, strict=True))
            split = json.loads(subprocess.check_output([sys.executable, __file__, "--stages", source, output]))
        print(f"{name}: {seconds:.1f} s, {gigabytes:.2f} GB")
        for stage, stage_seconds in split.items():
            print(f"    {stage:24}{stage_seconds:5.2f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9)
    parser.add_argument("--stages", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    stages(*options.stages) if options.stages else main(options.seed)
