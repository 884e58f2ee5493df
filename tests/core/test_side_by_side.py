import os
import signal
import subprocess
import sys

import pytest

from polarwall import InputError
from polarwall.core.side_by_side import side_by_side

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks."),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_the_second_runs_in_another_process_unless_one_core_is_the_limit(monkeypatch):
    own, other = side_by_side(os.getpid, os.getpid)
    assert own == os.getpid() != other
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert side_by_side(os.getpid, os.getpid) == (own, own)


def refuse():
    raise InputError("No such thing.")


@pytest.mark.parametrize("jobs", [(int, refuse), (refuse, signal.pause)])
def test_a_refusal_by_either_reaches_the_caller(jobs):
    with pytest.raises(InputError, match="No such thing"):
        side_by_side(*jobs)


def test_a_fork_that_is_killed_is_an_error_and_no_wait():
    with pytest.raises(ChildProcessError, match="memory"):
        side_by_side(int, lambda: os.kill(os.getpid(), signal.SIGKILL))


def test_a_fork_whose_parent_is_killed_ends_in_silence():
    script = "import os; from polarwall.core.side_by_side import *; "
    script += "side_by_side(lambda: os.kill(os.getpid(), 9), lambda: bytes(10**7))"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)  # It waits for both.
    assert (ended.returncode, ended.stderr) == (-signal.SIGKILL, b"")
