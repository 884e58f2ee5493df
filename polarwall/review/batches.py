"""The studies that a batch last analysed. Its folder may also hold others, from earlier runs."""

import json
from pathlib import Path

import msgspec

from polarwall.cohort.listing import studies_of
from polarwall.core.errors import InputError
from polarwall.outputs.destination import BATCH, RESULTS, STUDIES
from polarwall.review.worklist import Entry


class _LastRun(msgspec.Struct):
    """Of a batch.json. Version 0.1.0 wrote neither field."""

    cohort: str | None = None
    folders: dict[str, str] | None = None


def is_batch(folder: Path) -> bool:
    return (folder / BATCH).is_file()


def study_folders(results: Path) -> dict[str, Path]:
    """By name. `results` is the folder of a batch, or of one study."""
    folders = _by_listed_name(results).values() if is_batch(results) else [results.absolute()]
    if not (found := {folder.name: folder for folder in sorted(folders) if (folder / RESULTS).is_file()}):
        raise InputError(f"{results} holds no results. Give a folder that `polarwall batch` or `analyze` wrote.")
    return found


def worklist_entries(results: Path, cohort: Path | None) -> list[Entry]:
    """In the cohort's own order. With no `cohort`, it is the one that the batch was given."""
    if cohort is None:
        cohort = Path(recorded) if (recorded := _last_run(results).cohort) else None
        if not (cohort and cohort.exists()):
            remedy = f"Say where it is now: polarwall review COHORT -o {results}"
            raise InputError(f"Cannot find the cohort that {results} was made from. {remedy}")
    folders = _by_listed_name(results)
    entries = [
        Entry(folder.name, study.path, folder, study.known.get("subject", "").casefold())
        for study in studies_of(cohort, results)
        if (folder := folders.get(study.name))
    ]
    if not entries:
        raise InputError(f"{results} holds no study of {cohort}. Give the cohort that the batch was given.")
    return entries


def _by_listed_name(results: Path) -> dict[str, Path]:
    """A study that was moved after a reader had worked on it has a new name in the cohort, but keeps its folder."""
    present = {path.parent.name: path.parent for path in results.absolute().glob(f"{STUDIES}/*/{RESULTS}")}
    folders = _last_run(results).folders
    return present if folders is None else {name: present[own] for name, own in folders.items() if own in present}


def _last_run(results: Path) -> _LastRun:
    try:
        return msgspec.convert(json.loads((results / BATCH).read_bytes()), _LastRun)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {results / BATCH}. Move it away, and run `polarwall batch` again.") from error
