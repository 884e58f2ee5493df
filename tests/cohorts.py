"""Small cohorts, and what a batch writes for them."""

import csv
from contextlib import nullcontext
from functools import cache

import numpy as np
import pytest
from necks import clear_neck
from runs import require
from studies import classic, new_uid, store

from polarwall import Scan

require("distributed")


def shared_pool():
    """The body of a fixture. Starting a process for each batch would take most of the time."""
    from polarwall.cohort import running

    with running.start_workers(1, None, 120) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "start_workers", lambda *_: nullcontext(pool))
        yield


@cache
def neck(seed):
    """Indexed [column, row, slice], as DICOM is."""
    scan = clear_neck(seed, shape=(12, 130, 210), spacing_mm=(2, 0.55, 0.55))[0].reordered([2, 1, 0], [1, 1, 1])
    return Scan((300 * scan.voxels).astype(np.uint16), scan.affine)


def exam(folder, seed=1, number=5, study=None, **tags):
    store(classic(neck(seed), number, StudyInstanceUID=new_uid(study or str(folder)), **tags), folder)
    return folder


def table(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by_study(folder, name, column):
    return {row["study"]: row[column] for row in table(folder, name)}
