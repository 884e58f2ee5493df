"""How the suite spends its time."""

import gc

from polarwall.core.process import collect_garbage_less_often

SLOWEST_FOLDERS = ("training", "cohort", "deploy", "review")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with a long one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in SLOWEST_FOLDERS)


def pytest_collection_finish():
    """Every library has been imported by now, and would be swept again and again."""
    collect_garbage_less_often()
    gc.freeze()
