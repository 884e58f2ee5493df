"""Puts a result in its folder whole or not at all, and touches nothing else there.

Files are written to a hidden workspace. A new folder then appears in one rename. In a folder that exists, which may be
a mount point or hold the user's own files, the earlier result is moved aside and the new one moved in. results.json
leaves first and arrives last, so it is only ever seen beside a whole result.
"""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from polarwall.errors import InputError

MARKER = "results.json"
OUTPUTS = (MARKER, "sections.csv", "labels.nii.gz", "dicom/seg.dcm", "dicom/sr.dcm", "dicom/overlay[0-9]*.dcm")
WORKSPACE = ".polarwall-unfinished-"


def check_destination(folder: str | PathLike[str], overwrite: bool) -> None:
    """Refuse a folder that a result could not be saved in. Cheap, so that it can come before the work."""
    folder = Path(folder)
    with _refusing_failure(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file, so results cannot be written to {folder}. Choose a folder.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise InputError(f"You may not write to {existing}. Choose another folder, or change its permissions.")
        for workspace in folder.glob(f"{WORKSPACE}*"):
            _undo(workspace, folder)
        earlier = _outputs(folder)
        if folder / MARKER not in earlier and set(folder.glob("dicom/[!.]*")) - set(earlier):
            raise InputError(f"{folder / 'dicom'} holds other files, which may be the input. Choose another folder.")
        if earlier and not overwrite:
            raise InputError(f"{earlier[0]} already exists. Choose another folder, or replace it with --overwrite.")


@contextmanager
def publishing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder to write in, whose files reach `folder` if the block succeeds."""
    check_destination(folder, overwrite)
    with _refusing_failure(folder):
        folder = folder.resolve()
        workspace = _make_workspace(folder)
        try:
            yield workspace / "new"
            check_destination(folder, overwrite)  # Another run may have finished meanwhile.
            if folder.exists():
                _swap(workspace, folder)
            else:
                (workspace / "new").rename(folder)
        finally:
            _undo(workspace, folder)
            shutil.rmtree(workspace, ignore_errors=True)


@contextmanager
def _refusing_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free some space or choose another folder."
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}. Nothing was saved. {remedy}") from error


def _outputs(folder: Path) -> list[Path]:
    """The marker comes first."""
    return [path for pattern in OUTPUTS for path in sorted(folder.glob(pattern)) if not path.is_dir()]


def _make_workspace(folder: Path) -> Path:
    """On the same disk as `folder`, so that renaming works. Clears away what killed runs have left."""
    beside = f".{folder.name}{WORKSPACE}"
    home, prefix = (folder, WORKSPACE) if folder.exists() else (folder.parent, beside)
    home.mkdir(parents=True, exist_ok=True)
    abandoned = [*folder.glob(f"{WORKSPACE}*"), *folder.parent.glob(f"{glob.escape(beside)}*")]
    workspace = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
    for path in abandoned:
        with suppress(OSError):  # Renamed first, so that a run that is still alive fails and publishes nothing.
            shutil.rmtree(path.rename(workspace / path.name))
    (workspace / "new").mkdir()
    return workspace


def _move(paths: list[Path], source: Path, target: Path) -> None:
    for path in paths:
        moved = target / path.relative_to(source)
        moved.parent.mkdir(exist_ok=True)
        path.rename(moved)


def _swap(workspace: Path, folder: Path) -> None:
    """The name of the earlier result's folder records how far the swap got."""
    leaving, new = workspace / "leaving", workspace / "new"
    leaving.mkdir()
    _move(_outputs(folder), folder, leaving)
    leaving.rename(workspace / "left")
    _move(_outputs(new)[::-1], new, folder)
    _drop_empty_dicom(folder)


def _undo(workspace: Path, folder: Path) -> None:
    """Put the earlier result back if a swap stopped half way."""
    leaving, left = workspace / "leaving", workspace / "left"
    if left.exists() and (workspace / "new" / MARKER).exists():
        for path in _outputs(folder):
            path.unlink()
        left.rename(leaving)
    if leaving.exists():
        _move(_outputs(leaving)[::-1], leaving, folder)
        _drop_empty_dicom(folder)


def _drop_empty_dicom(folder: Path) -> None:
    with suppress(OSError):
        (folder / "dicom").rmdir()
