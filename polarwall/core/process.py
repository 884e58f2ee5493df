"""For a process that is polarwall's own, and not a user's program."""

import atexit
import gc

ALLOCATIONS_BETWEEN_SWEEPS = 100_000


def collect_garbage_less_often() -> None:
    """Sweeping the libraries' tables, all along and again on the way out, takes a quarter of a short run."""
    gc.set_threshold(ALLOCATIONS_BETWEEN_SWEEPS)
    atexit.register(gc.freeze)
