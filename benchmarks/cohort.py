"""The cohort part of commands.py: a cluster that loses a worker, and how time and memory grow."""

import csv
import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from timing import ROOT, called, polarwall, within

STUDIES, NECKS, BROKEN_EVERY = 200, 10, 20
FEW = 20
KILLED_AFTER = 60  # Studies.
MORE_SLICES = (2, 20)  # Times those of a 2D study.


def cohort(options):
    folder = options.scratch / "cohort"
    polarwall("simulate", "-o", folder, "--count", NECKS, "--seed", options.seed)
    necks = sorted(folder.glob("*/dicom"))
    for neck in necks:
        polarwall("analyze", neck, "-o", neck.with_name("single"))
    cut = sorted(shutil.copytree(necks[0], folder / "broken").iterdir())[5]
    cut.write_bytes(cut.read_bytes()[:9000])
    paths = [folder / "broken" if index % BROKEN_EVERY == 7 else necks[index % NECKS] for index in range(STUDIES)]
    for count in (FEW, STUDIES):
        (folder / f"{count}.csv").write_text("\n".join(["path", *map(str, paths[:count])]))

    print("\nA cohort of 2D studies")
    for count, workers in ((FEW, 1), (FEW, 2), (STUDIES, 2)):
        seconds, gigabytes = batch(folder, count, "--workers", workers)
        print(f"| {count} studies, {workers} local | {seconds:.1f} s | {gigabytes:.2f} GB in all |", flush=True)
    seconds, _ = polarwall("batch", folder / f"{STUDIES}.csv", "-o", folder / "out")
    print(f"| The same again, with nothing changed | {seconds:.1f} s |")
    on_a_cluster(folder)
    for times in MORE_SLICES:
        found, gigabytes = called("measuring_repeated", necks[0], times)
        print(f"| {times} × slices | {found['seconds']:.1f} s, {gigabytes:.2f} GB | {found['sections']} sections |")


def batch(folder, count, *flags, meanwhile=lambda: None, root=ROOT):
    """Seconds, and the peak of all of its processes' memory together."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    command = ["-m", "polarwall", "batch", folder / f"{count}.csv", "-o", folder / "out", *flags]
    start, peak, process = time.perf_counter(), 0, quietly(*command, root=root)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        meanwhile()
        time.sleep(0.2)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e9


def quietly(*arguments, root=ROOT):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen([sys.executable, *map(str, arguments)], **within(root), **pipes)


def on_a_cluster(folder):
    """Two worker processes that nothing restarts."""
    local, contact = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"], folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            process = quietly("-m", "dask", *arguments, *local, "--no-dashboard", "--scheduler-file", contact)
            stack.callback(lambda: process.poll() is None and process.kill())
            return process

        start("scheduler", "--port", 0)
        workers = [start("worker", "--nthreads", 1, "--no-nanny") for _ in range(2)]
        time.sleep(8)

        def kill_one():
            if len(workers) == 2 and len([*folder.glob("out/studies/*")]) > KILLED_AFTER:
                workers.pop().kill()

        address = json.loads(contact.read_bytes())["address"]
        seconds, _ = batch(folder, STUDIES, "--scheduler", address, meanwhile=kill_one)
    assert len(workers) == 1
    arteries, failures = (
        list(csv.DictReader((folder / "out" / name).read_text().splitlines()))
        for name in ("arteries.csv", "failures.csv")
    )
    done = {row["study"]: Path(row["path"]).with_name("single") for row in arteries}
    same = sum(
        (folder / "out/studies" / name / "results.json").read_bytes() == (single / "results.json").read_bytes()
        for name, single in done.items()
    )
    print(
        f"| {STUDIES} studies on a scheduler, one of two workers killed after {KILLED_AFTER} | {seconds:.0f} s | "
        f"{len(done)} analysed, {same} of them identical to single runs; {len(failures)} failed, "
        f"{sum(row['path'].endswith('broken') for row in failures)} of them broken on purpose |"
    )
