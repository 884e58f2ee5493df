"""A simulated exam on disk: every series as DICOM, and a truth that has the components and the movements too."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from polarwall.core.artery import Section, Side
from polarwall.core.geometry import plane_axes
from polarwall.simulation.exam.study import OTHER_SERIES, Exam
from polarwall.simulation.files import publish, series_files, truth_of


def write_exam(exam: Exam, folder: Path, *, overwrite: bool = False) -> None:
    """As `write_study`."""
    study, truth = exam.study, truth_of(exam.study)
    for artery, written in zip(study.truth, truth["arteries"], strict=True):
        for section, row in zip(artery.sections, written["sections"], strict=True):
            row["components_mm"] = _outlines(exam, artery.side, section)
    truth["movements"] = [
        {"side": side, "contrast": contrast, "matrix": matrix.round(7).tolist()}
        for (side, contrast), matrix in exam.movements.items()
    ]
    images = dict(series_files(study))
    for series in study.scan.others:
        assert series.scan and series.facts.contrast
        contrast, number = series.facts.contrast, int(series.facts.label)
        tags = OTHER_SERIES[contrast].sequence | {"SeriesNumber": number, "PixelRepresentation": 1}
        images |= series_files(replace(study, scan=series.scan, coronal=False), f"{contrast}-", tags)
    publish(truth, images, folder, overwrite)


def _outlines(exam: Exam, side: Side, section: Section) -> dict[str, list]:
    """The rings of each component within the section's outer contour, in LPS mm."""
    from skimage.draw import polygon2mask
    from skimage.measure import find_contours

    axes, step_mm = plane_axes(section.normal), 0.15
    outer = (section.outer_mm - section.centre_mm) @ axes.T
    corner = outer.min(axis=0) - 2 * step_mm
    within = polygon2mask((np.ptp(outer, axis=0) / step_mm + 5).astype(int), (outer - corner) / step_mm)

    def in_patient(indices: np.ndarray) -> np.ndarray:
        return section.centre_mm + (corner + indices * step_mm) @ axes

    masks = exam.masks(side, in_patient(np.moveaxis(np.indices(within.shape), 0, -1)))
    return {
        component: [in_patient(ring[:-1]).round(2).tolist() for ring in find_contours(mask & within, 0.5)]
        for component, mask in masks.items()
    }
