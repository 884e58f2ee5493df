"""Workers that die, and jobs that crash or hang, cost nothing else."""

import operator
import os
import time
from unittest.mock import patch

import psutil
from cohorts import by_study, exam, table
from distributed import LocalCluster
from necks import polarwall as run
from runs import ROOT, python

from polarwall.cohort.outcomes import Fault
from polarwall.cohort.running import batch
from polarwall.cohort.workers import start_workers

KILLED = """
import os
from polarwall.cohort.workers import start_workers
print("started", flush=True)
with start_workers(1, None, 60) as pool:
    print(next(pool.each_done(os.getpid, [()]))[1], flush=True)
    os.kill(os.getpid(), 9)
"""


def test_a_job_that_crashes_hangs_or_fails_leaves_the_others_done_in_a_lasting_process():
    jobs = [(os.getpid,), (os._exit, 9), (time.sleep, 600), (operator.getitem, {}, "Secret^Name"), (os.getpid,)]
    with start_workers(2, None, timeout_s=12) as pool:
        results = dict(pool.each_done(operator.call, jobs))
        processes = {result for _, result in pool.each_done(os.getpid, [()] * 20)}
    assert [results[index].fault for index in (1, 2, 3)] == [Fault.CRASHED, Fault.TIMED_OUT, Fault.INTERNAL]
    assert "KeyError" in results[3].cause
    assert "Secret" not in results[3].cause
    assert isinstance(results[0], int) and isinstance(results[4], int)
    assert len(processes) <= 2
    assert not any(map(psutil.pid_exists, processes))


def test_local_workers_open_no_port():
    before = set(psutil.Process().net_connections())
    with start_workers(1, None, timeout_s=60) as pool:
        ((_, worker),) = pool.each_done(os.getpid, [()])
        assert set(psutil.Process().net_connections()) <= before
        assert not psutil.Process(worker).net_connections()


def test_a_script_needs_no_main_guard_and_its_workers_end_with_it(tmp_path):
    (tmp_path / "script.py").write_text(KILLED)
    started, worker = python(tmp_path / "script.py", PYTHONPATH=ROOT).stdout.split()  # It returns once both have ended.
    assert started == "started"
    assert not psutil.pid_exists(int(worker)) or psutil.Process(int(worker)).status() == psutil.STATUS_ZOMBIE


def test_a_cluster_finishes_with_the_same_numbers_though_a_worker_is_killed(tmp_path):
    for name in "abcd":
        exam(tmp_path / "in" / name)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with patch.dict(os.environ), LocalCluster(**options) as cluster:  # Dask sets OMP_NUM_THREADS and others.
        victims = [cluster.workers[0].pid]

        def kill_one(study, outcome):
            while victims:
                os.kill(victims.pop(), 9)

        batch(tmp_path / "in", tmp_path / "out", scheduler=cluster.scheduler_address, done=kill_one)
    assert not victims
    assert not table(tmp_path / "out", "failures")
    volumes = by_study(tmp_path / "out", "arteries", "wall_volume_mm3")
    assert list(volumes) == list("abcd")
    assert len(set(volumes.values())) == 1


def test_an_address_that_is_no_schedulers_is_refused(tmp_path):
    exam(tmp_path / "in" / "a")
    ran = run("batch", tmp_path / "in", "-o", tmp_path / "out", "--scheduler", "nonsense://")
    assert ran.returncode == 3
    assert "No Dask scheduler answers" in ran.stderr
    assert "Traceback" not in ran.stderr
