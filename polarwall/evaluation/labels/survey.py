"""Reads a folder of labelled cases, and says of each that cannot be used why not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.evaluation.labels.cascade import read_cascade
from polarwall.evaluation.labels.case import Case, Format, Labelled, ScanInput
from polarwall.evaluation.labels.checks import checked_runs
from polarwall.evaluation.labels.label_maps import read_label_map
from polarwall.evaluation.labels.layout import Found, find_labels
from polarwall.evaluation.labels.own import read_analysed, read_truth
from polarwall.evaluation.labels.patients import marks_of, numbered
from polarwall.evaluation.labels.pictures import tile
from polarwall.evaluation.labels.seg import read_seg
from polarwall.evaluation.labels.stated import Stated, stated_for
from polarwall.pipeline import prepare
from polarwall.reading.damage import printable
from polarwall.reading.volumes import is_component_map

PREVIEWED = (0.15, 0.65, 0.4, 0.9)  # How far through a case's labels.
NO_LABELS = "It holds no labels: no .QVS, DICOM SEG, results.json, truth.json, or volume named label, seg or mask."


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
    if len(found.scans) != 1:
        count = "several scans, and nothing says which is labelled" if found.scans else "labels, but no scan"
        raise InputError(f"It has {count}. Keep one DICOM export, zip or volume beside the labels.")
    labelled = read_labels(found.format, found.files, ScanInput(found.scans[0], stated.series), stated)
    scan = prepare(labelled.scan)
    runs, remarks = checked_runs(labelled, scan)
    labels = [
        (f"{name}\n{run.side or ''} {each}", run.sections[at]) for run in runs for at, each in enumerate(run.names)
    ]
    shown = (labels[int(share * len(labels))] for share in PREVIEWED)
    previews = tuple(tile(title, scan, section) for title, section in shown)
    marks = marks_of(labelled.scan, stated.patient)
    case = Case(name, found.format, found.scans[0], labelled.series, tuple(runs), remarks, previews, marks)
    return replace(case, components=labelled.markings or _components(found))


def _components(found: Found) -> Path | None:
    """polarwall's own files hold them. Other labels may have a map of them in their case's folder."""
    if found.format in (Format.RESULTS, Format.SIMULATED):
        return found.files[0]
    beside = (path for folder in (found.home, found.case) if found.case.is_dir() for path in sorted(folder.iterdir()))
    return next(filter(is_component_map, beside), None)


def read_labels(kind: Format, files: list[Path], scan: ScanInput, stated: Stated) -> Labelled:
    if kind == Format.CASCADE:
        return read_cascade(files, scan)
    if len(files) > 1:
        raise InputError(f"It has {len(files)} files of labels. Merge them, or give each a folder of its own.")
    if kind == Format.SEG:
        return read_seg(files[0], scan, stated.values)
    if kind == Format.LABEL_MAP:
        return read_label_map(files[0], scan, stated.values)
    return read_truth(files[0], scan) if kind == Format.SIMULATED else read_analysed(files[0], scan)
