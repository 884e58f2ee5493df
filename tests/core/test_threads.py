import time
from threading import Lock

import pytest

from polarwall.core.threads import in_threads


class Gauge:
    """Counts the threads that are at work at once."""

    def __init__(self):
        self.lock, self.now, self.most = Lock(), 0, 0

    def work(self, item):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.01)
        with self.lock:
            self.now -= 1
        return item


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_nested_work_uses_as_many_threads_as_the_limit_and_no_more(monkeypatch, limit):
    monkeypatch.setenv("OMP_NUM_THREADS", str(limit))
    gauge, items = Gauge(), [[[(a, b, c) for c in range(4)] for b in range(3)] for a in range(2)]
    assert in_threads(lambda outer: in_threads(lambda inner: in_threads(gauge.work, inner), outer), items) == items
    assert gauge.most == limit


def test_an_error_reaches_the_caller_and_frees_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda number: 1 / number, [3, 2, 1, 0, 1])
    gauge = Gauge()
    in_threads(gauge.work, range(30))
    assert gauge.most == 3
