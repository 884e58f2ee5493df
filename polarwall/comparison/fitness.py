"""Whether a difference between two results can be taken for a change in the patient."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from polarwall.comparison.filed import filed
from polarwall.comparison.pairs import VISITS
from polarwall.core.errors import InputError
from polarwall.outputs.destination import JOURNAL
from polarwall.outputs.saved import Saved

SAME_PROTOCOL = 1.5  # Voxels whose longest sides differ by more than this factor blur a wall too differently.
SAME_VOXELS = 1.1


def check_comparable(before: Saved, after: Saved) -> None:
    if before.scan.contrast != after.scan.contrast:
        first, second = (visit.scan.contrast or "not stated" for visit in (before, after))
        raise InputError(f"The visits differ in contrast: {first} and {second}. Analyse the same series of both.")
    if before.version != after.version:
        raise InputError(
            f"The visits were analysed by different versions of polarwall, {before.version} and {after.version}, "
            "which can look like a change. Analyse both with the same."
        )
    if before.weights.sha256 != after.weights.sha256:
        raise InputError("The visits were analysed with different weights. Analyse both with the same bundle.")
    if differing := [name for name, value in vars(before.settings).items() if value != vars(after.settings)[name]]:
        raise InputError(f"The visits differ in their settings: {', '.join(differing)}. Analyse both with the same.")
    for name, visit in zip(VISITS, (before, after), strict=True):
        if not visit.scan.wall_is_measurable:
            raise InputError(f"The voxels of the {name} are too coarse to measure a wall. Give a vessel wall scan.")
    if _voxel_ratios(before, after)[-1] > SAME_PROTOCOL:
        first, second = (f"{visit.scan.spacing_mm.max():.2g} mm" for visit in (before, after))
        raise InputError(f"The visits differ in protocol: voxels of {first} and {second}. Give two scans of one kind.")


def warnings_about(before: Saved, after: Saved, *folders: Path) -> Iterator[str]:
    """`folders` are where the two were read from."""
    if before.scan.fingerprint == after.scan.fingerprint:
        yield "Both visits are the same scan."
    if before.scan.contrast is None:
        yield "The files do not state their contrast. Make sure that it is the same."
    if before.scan.scanner != after.scan.scanner or max(_voxel_ratios(before, after)) > SAME_VOXELS:
        yield "The scanner or the voxel size differs, which can look like a change. The intervals do not allow for it."
    if bool(before.review) != bool(after.review):
        yield f"Only the {VISITS[bool(after.review)]} was reviewed, and a reader's corrections can look like a change."
    for name, folder in zip(VISITS, folders, strict=True):
        if (folder / JOURNAL).exists():
            yield f"The review of the {name} is unfinished, so its edits are not included."
    yield from _filing_warnings(folders)
    for name, visit in zip(VISITS, (before, after), strict=True):
        yield from (f"{name.capitalize()}: {warning}" for warning in visit.warnings)


def _filing_warnings(folders: tuple[Path, ...]) -> Iterator[str]:
    """Anonymisers often give each visit an ID of its own."""
    first, second = map(filed, folders)
    if not (first and second):
        yield "The files do not say who was scanned. Make sure that both visits are of one person."
        return
    if first.patient != second.patient:
        yield "The visits have different patient IDs or birth dates. Make sure that they are of one person."
    if first.day and second.day and second.day < first.day:
        yield "The follow-up is dated before the baseline. Check their order."


def _voxel_ratios(before: Saved, after: Saved) -> list[float]:
    """Of the larger over the smaller, from the voxels' shortest sides to their longest."""
    first, second = (np.sort(visit.scan.spacing_mm) for visit in (before, after))
    return np.maximum(first / second, second / first).tolist()
