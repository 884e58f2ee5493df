"""Seconds and peak memory of other processes. Unix only.

This imports nothing large, because a child's peak starts from its parent's.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BYTES = 1 if sys.platform == "darwin" else 1024  # The unit of ru_maxrss.


def show(title, *cells):
    print(f"| {' | '.join([title, *cells])} |", flush=True)


def within(root):
    """The options that make a new process import the polarwall of that checkout."""
    return {"cwd": root, "env": os.environ | {"PYTHONPATH": str(root)}}


def python(*arguments, until=None, root=ROOT):
    """Seconds, the gigabytes of the largest process, and the last line printed. It is stopped on printing `until`."""
    start, last = time.perf_counter(), ""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = subprocess.Popen([sys.executable, "-u", *map(str, arguments)], **within(root), **pipes)
    for last in process.stdout:
        if until and until in last:
            process.kill()
            break
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0 or (until and until in last), (arguments, last)
    return time.perf_counter() - start, usage.ru_maxrss * BYTES / 1e9, last


def polarwall(*arguments, **options):
    return python("-m", "polarwall", *arguments, **options)[:2]


def median_of(count, measure):
    return [statistics.median(each) for each in zip(*(measure()[:2] for _ in range(count)), strict=True)]


def called(function, *arguments, root=ROOT):
    """What a function of calls.py returns, and the peak gigabytes of the process that ran it."""
    _, gigabytes, last = python(Path(__file__).with_name("calls.py"), function, *arguments, root=root)
    return json.loads(last), gigabytes
