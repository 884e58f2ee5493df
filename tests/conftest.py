"""How the suite spends its time, and which browsers it drives."""

import gc

import browsing
import pytest

from polarwall.core.process import collect_garbage_less_often

SLOWEST_FOLDERS = ("training", "vessel_tree", "review", "plaque", "cohort", "deploy")


def pytest_addoption(parser):
    parser.addoption("--firefox", action="store_true", help="Run all browser tests in Firefox too, over a slow link.")


def pytest_generate_tests(metafunc):
    """Firefox is costly, so by default it takes only the tests that are marked for it."""
    if "browser_name" in metafunc.fixturenames:
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        in_both = "firefox_too" in marks or (metafunc.config.getoption("firefox") and "chromium_only" not in marks)
        metafunc.parametrize("browser_name", ["chromium", "slow_firefox"] if in_both else ["chromium"], scope="module")


@pytest.fixture(scope="module")
def browser(browser_name):
    yield from getattr(browsing, browser_name)()


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with a long one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in SLOWEST_FOLDERS)


def pytest_collection_finish():
    """Every library has been imported by now, and would be swept again and again."""
    collect_garbage_less_often()
    gc.freeze()
