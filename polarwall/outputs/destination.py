"""Which files make a result, and which folders may not take one."""

import json
from os import PathLike
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.core.folder import Folder

RESULTS = "results.json"
REPORT = "report.html"
STRAIGHTENED = "straightened.npz"
JOURNAL = "unfinished-review.jsonl"  # Part of the set, so that it leaves in the step that publishes its edits.
ALWAYS = (RESULTS, "sections.csv", "labels.nii.gz", REPORT)
BATCH = "batch.json"  # Marks the folder of a cohort's results.
STUDIES = "studies"  # In that folder: a folder of results for each study.
READS = "reads"  # In a study's folder: a folder of results for each independent reader.
DICOM = ("dicom/seg.dcm", "dicom/sr.dcm")

COMPONENTS, PLAQUE_SEG = "components.nii.gz", "dicom/plaque-seg.dcm"


def result_folder(path: str | PathLike[str]) -> Folder:
    return Folder(Path(path), (*ALWAYS, STRAIGHTENED, *DICOM), scratch=(JOURNAL,))


def check_destination(path: str | PathLike[str], overwrite: bool) -> None:
    """Refuse a folder that a result could not be saved in. Cheap, so that it can come before the work."""
    folder = result_folder(path)
    folder.check(overwrite=True)
    if not folder.earlier() and any(folder.path.glob("dicom/[!.]*")):
        raise InputError(f"{folder.path / 'dicom'} holds other files, which may be the input. Choose another folder.")
    if is_corrected(folder.path):
        raise InputError(
            f"{folder.path} holds a reader's corrections, which are never overwritten. "
            "Choose another folder, or go on with them in `polarwall review`."
        )
    folder.check(overwrite)


def is_corrected(folder: Path) -> bool:
    """Whether a reader has begun or finished a review there."""
    results = folder / RESULTS
    try:
        return (folder / JOURNAL).is_file() or bool(json.loads(results.read_bytes())["review"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return False
    except OSError as error:
        raise InputError(f"Cannot open {results}: {error.strerror}. Choose another folder.") from error
