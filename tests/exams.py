"""One simulated exam for the tests of the other contrasts. Its contours are the true ones, so no network runs."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from studies import WEIGHTS

from polarwall import read
from polarwall.analysis import Analysis
from polarwall.core.artery import Name, Side
from polarwall.core.components import Component
from polarwall.pipeline import with_contrasts
from polarwall.settings import Settings
from polarwall.simulation.exam.files import write_exam
from polarwall.simulation.exam.study import simulate_exam

SEED, CASE = 100, 4
BLEEDS, OTHER = Side.RIGHT, Side.LEFT
_FOLDER = TemporaryDirectory()


@cache
def exam():
    made = simulate_exam("2d", SEED, CASE)
    parts = {side: {each.component for each in own.deposits} for side, own in made.lesions.items()}
    wanted = {Component.HAEMORRHAGE, Component.CORE} <= parts[BLEEDS] and Component.HAEMORRHAGE not in parts[OTHER]
    assert wanted, (
        "The simulator has changed. Choose a CASE with haemorrhage and a core on the right, and none on the left."
    )
    return made


@cache
def source():
    write_exam(exam(), Path(_FOLDER.name, "exam"))
    return Path(_FOLDER.name, "exam", "dicom")


def analysed(scan, **settings):
    arteries = tuple(artery for artery in exam().study.truth if artery.name != Name.ECA)
    return with_contrasts(Analysis(scan, arteries, Settings(**settings), WEIGHTS))


@cache
def analysis():
    return analysed(read(source()))


@cache
def result():
    """Its folder. Copy it before changing it."""
    analysis().save(Path(_FOLDER.name, "result"))
    return Path(_FOLDER.name, "result")


def only(*contrasts):
    """The exam's scan, with only those other series."""
    scan = analysis().scan
    return replace(scan, others=tuple(each for each in scan.others if each.facts.contrast in contrasts))


def true_volume_mm3(side, component):
    """Counted at points of the simulator's own shapes, slice by slice."""
    grid, volume = exam().study.scan.grid, 0.0
    offsets = np.moveaxis(np.mgrid[-1:2, -50:50, -50:50], 0, -1) * [2 / 3, 0.3, 0.3] @ grid.axes
    for artery in analysis().arteries:
        for section in artery.sections if artery.side == side else ():
            volume += exam().masks(side, section.centre_mm + offsets)[component].sum() * 0.3**2 * 2 / 3
    return volume
