"""Reads a folder of labelled cases, and says of each that cannot be used why not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from polarwall.core.artery import Section, Side, sides_are_swapped
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.resampling import sample_at
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.cascade import read_cascade
from polarwall.evaluation.labels.case import Case, Format, Labelled, Run
from polarwall.evaluation.labels.layout import Found, find_labels
from polarwall.evaluation.labels.masks import read_label_map
from polarwall.evaluation.labels.own import read_analysed, read_truth
from polarwall.evaluation.labels.patients import marks_of, numbered
from polarwall.evaluation.labels.pictures import tile
from polarwall.evaluation.labels.seg import read_seg
from polarwall.evaluation.labels.stated import Stated, stated_for
from polarwall.pipeline import prepare
from polarwall.reading.damage import printable

ONE_SIDE_MM = 30.0  # The arteries of one side lie no further apart than this, from left to right.
DARK_LUMENS = 0.6  # The least share of labels whose lumen is darker than its wall. Misplaced ones give about half.
FEWEST_TO_REVERSE, REVERSED_ERRORS = 8, 3.0  # Labels; and standard errors by which the reverse must fit better.
PREVIEWED = (0.15, 0.65, 0.4, 0.9)  # How far through a case's labels.
NO_LABELS = "It holds no labels: no .QVS, DICOM SEG, results.json, truth.json, or volume named label, seg or mask."
SWAPPED = "Check that lumen and wall are both drawn, and not swapped."


@dataclass(frozen=True)
class Survey:
    cases: tuple[Case, ...]
    unusable: dict[str, str]  # Why, by name.

    @property
    def patient_count(self) -> int:
        return len({case.patient for case in self.cases})


def survey(root: Path, progress: Callable[[str], object] = lambda stage: None) -> Survey:
    """At least one case is usable."""
    found, unlabelled = find_labels(root)
    cases, unusable = [], {_name(path, root): NO_LABELS for path in unlabelled}
    shared = len({each.case for each in found}) < len(found)
    for number, each in enumerate(found, 1):
        progress(f"Reading case {number} of {len(found)}")
        name = _name(each.home if shared and each.case.is_dir() else each.case, root)
        try:
            cases.append(_case(name, each, stated_for(each.home, root)))
        except InputError as error:
            unusable[name] = str(error).replace("--series", "`series:` in a labels.yaml")
    if not cases:
        reasons = (f"  {name}: {reason}" for name, reason in unusable.items())
        raise InputError("\n".join([f"No case in {root} can be used. docs/labels.md shows the layouts.", *reasons]))
    return Survey(numbered(cases), unusable)


def _name(path: Path, root: Path) -> str:
    return printable(root.resolve().name if path == root else path.relative_to(root).as_posix())


def _case(name: str, found: Found, stated: Stated) -> Case:
    labelled = _read(found, stated)
    scan, notes = prepare(labelled.scan), labelled.notes
    runs = [within for run in labelled.runs for within in _within(run, scan)]
    notes["left out: outside the scan"] += sum(len(r.sections) for r in labelled.runs) - sum(len(r.names) for r in runs)
    remarks = tuple(f"{count} {'section' if count == 1 else 'sections'} {note}" for note, count in (+notes).items())
    if not runs:
        raise InputError("; ".join(["It has no section with a lumen and an outer wall", *remarks]) + f". {SWAPPED}")
    _check_sides(runs)
    labels = [
        (f"{name}\n{run.side or ''} {each}", run.sections[at]) for run in runs for at, each in enumerate(run.names)
    ]
    _check_place([section for _, section in labels], scan)
    shown = (labels[int(share * len(labels))] for share in PREVIEWED)
    previews = tuple(tile(title, scan, section) for title, section in shown)
    marks = marks_of(labelled.scan, stated.patient)
    return Case(name, found.format, found.scans[0], labelled.series, tuple(runs), remarks, previews, marks)


def _read(found: Found, stated: Stated) -> Labelled:
    if len(found.scans) != 1:
        count = "several scans, and nothing says which is labelled" if found.scans else "labels, but no scan"
        raise InputError(f"It has {count}. Keep one DICOM export, zip or volume beside the labels.")
    if found.format == Format.CASCADE:
        return read_cascade(found.files, found.scans[0], stated.series)
    if len(found.files) > 1:
        raise InputError(f"It has {len(found.files)} files of labels. Merge them, or give each a folder of its own.")
    arguments = found.files[0], found.scans[0], stated.series
    if found.format in (Format.LABEL_MAP, Format.SEG):
        return (read_seg if found.format == Format.SEG else read_label_map)(*arguments, stated.values)
    return (read_truth if found.format == Format.SIMULATED else read_analysed)(*arguments)


def _within(run: Run, scan: Scan) -> Iterator[Run]:
    kept = np.flatnonzero(scan.grid.contains([section.centre_mm for section in run.sections]))
    if len(kept):
        yield replace(run, names=tuple(run.names[i] for i in kept), sections=tuple(run.sections[i] for i in kept))


def _check_sides(runs: list[Run]) -> None:
    if sides_are_swapped((run.side, each.centre_mm) for run in runs if run.side for each in run.sections):
        raise InputError("Its left labels lie on the patient's right. Sides are the patient's, not the screen's.")
    for side in Side:
        centres = np.reshape([each.centre_mm for run in runs if run.side == side for each in run.sections], (-1, 3))
        across, along = (np.abs(centres[:, None, axis] - centres[:, axis]) for axis in (0, 2))
        if np.any((across > ONE_SIDE_MM) & (along < across / 3)):
            raise InputError(
                f"Its {side} labels lie on both sides of the neck. Leave the side out, or label each apart."
            )


def _check_place(sections: list[Section], scan: Scan) -> None:
    """Labels that are flipped, shifted or of another scan would otherwise be learned without a word."""
    contrasts, reversed_contrasts = np.transpose([_contrasts(section, scan) for section in sections])
    gains = reversed_contrasts - contrasts
    may_be_reversed = len(gains) >= FEWEST_TO_REVERSE and np.mean(reversed_contrasts > 0) >= DARK_LUMENS
    if may_be_reversed and gains.mean() > REVERSED_ERRORS * gains.std() / np.sqrt(len(gains)):
        raise InputError("Its labels fit the scan better with their slices reversed. Save them in the scan's order.")
    if np.mean(contrasts > 0) < DARK_LUMENS:
        raise InputError(
            "Its labels do not lie on dark lumens within brighter walls. "
            "Check that they were drawn on this black-blood series, and that neither was flipped or moved since."
        )


def _contrasts(section: Section, scan: Scan) -> Array:
    """How much brighter the wall is than the lumen: where the label lies, and with the slices in reverse order."""
    spokes = section.lumen_mm - section.centre_mm
    nearest = np.linalg.norm(section.lumen_mm[:, None] - section.outer_mm, axis=-1).argmin(axis=1)
    lumen = section.centre_mm + np.concatenate([0.3 * spokes, 0.6 * spokes])
    wall = (section.lumen_mm + section.outer_mm[nearest]) / 2
    scans = (scan, replace(scan, voxels=scan.voxels[::-1]))
    return np.array([sample_at(each, wall).mean() - sample_at(each, lumen).mean() for each in scans])
