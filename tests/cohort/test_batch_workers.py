"""Workers that die, and jobs that crash or hang, cost nothing else."""

import os
import time
from contextlib import closing
from http.client import HTTPConnection
from unittest.mock import patch

import psutil
from cohorts import by_study, exam, table
from distributed import LocalCluster
from necks import polarwall as run

from polarwall.cohort.outcomes import Fault
from polarwall.cohort.running import batch
from polarwall.cohort.workers import connected, each_done


def misbehave(how):
    if how == "hang":
        time.sleep(600)
    if how == "crash":
        os._exit(9)
    if how == "fault":
        raise KeyError("Secret^Name")
    return os.getpid()


def test_a_job_that_crashes_hangs_or_fails_leaves_the_others_done_in_a_lasting_process():
    jobs = [(how,) for how in ("fine", "crash", "hang", "fault", "fine")]
    with connected(2, None) as client:
        results = dict(each_done(client, misbehave, jobs, timeout_s=12))
        processes = {result for _, result in each_done(client, misbehave, [("fine",)] * 20, timeout_s=60)}
    assert [results[index].fault for index in (1, 2, 3)] == [Fault.CRASHED, Fault.TIMED_OUT, Fault.INTERNAL]
    assert "KeyError" in results[3].cause
    assert "Secret" not in results[3].cause
    assert isinstance(results[0], int) and isinstance(results[4], int)
    assert len(processes) <= 2


def test_local_workers_listen_to_no_network_and_serve_no_page():
    before = set(psutil.Process().net_connections())
    with connected(1, None):
        for connection in set(psutil.Process().net_connections()) - before:
            assert connection.laddr.ip == "127.0.0.1"
            with closing(HTTPConnection(*connection.laddr)) as server:
                server.request("GET", "/health")
                assert server.getresponse().status == 404


def test_a_cluster_finishes_with_the_same_numbers_though_a_worker_is_killed(tmp_path):
    for name in "abcdef":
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
    assert list(volumes) == list("abcdef")
    assert len(set(volumes.values())) == 1


def test_an_address_that_is_no_schedulers_is_refused(tmp_path):
    exam(tmp_path / "in" / "a")
    ran = run("batch", tmp_path / "in", "-o", tmp_path / "out", "--scheduler", "nonsense://")
    assert ran.returncode == 3
    assert "No Dask scheduler answers" in ran.stderr
    assert "Traceback" not in ran.stderr
