"""Puts a set of files in a folder whole or not at all, and touches nothing else there.

Files are written to a hidden workspace. A new folder then appears in one rename. In a folder that exists, which may be
a mount point or hold the user's own files, the earlier set is moved aside and the new one moved in. The set's marker
leaves first and arrives last, so it is only ever seen beside a whole set.

A gateway that watches the folder would send on any DICOM file that a killed run left in the workspace. So files wait
there in disguise, with another suffix and without DICOM's signature.
"""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from polarwall.core.errors import InputError

WAITING = ".part"
SIGNATURE, SIGNATURE_AT = b"DICM", 128


@dataclass(frozen=True)
class Folder:
    path: Path
    patterns: tuple[str, ...]  # Of the set's files. The first is the name of its marker.

    def check(self, overwrite: bool) -> None:
        """Refuse a folder that the set could not be saved in. Cheap, so that it can come before the work."""
        with self._refusing_failure():
            existing = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
            if not existing.is_dir():
                raise InputError(f"{existing} is a file, so results cannot be written to {self.path}. Choose a folder.")
            if not os.access(existing, os.W_OK | os.X_OK):
                raise InputError(f"You may not write to {existing}. Choose another folder, or change its permissions.")
            for workspace in self.path.glob(f"{self._prefix}*"):
                self._undo(workspace)
            if (earlier := self.files()) and earlier[0] != self.path / self.patterns[0]:
                raise InputError(
                    f"{earlier[0]} already exists, and is not part of an earlier result. Choose another folder."
                )
            if earlier and not overwrite:
                raise InputError(f"{earlier[0]} already exists. Choose another folder, or replace it with --overwrite.")

    def files(self) -> list[Path]:
        """The marker comes first."""
        return self._files(self.path)

    def publish(self, contents: Mapping[str, bytes], check: Callable[[], object]) -> None:
        """`contents` is by path within the folder. `check` runs just before the move, and raises to stop it."""
        with self._refusing_failure():
            target = self.path.resolve()
            workspace = self._make_workspace(target)
            try:
                new = workspace / "new"
                _write_disguised(contents, new)
                check()
                if target.exists():
                    self._swap(workspace)
                else:
                    _show(self._files(new, WAITING), new, new)
                    new.rename(target)
            finally:
                self._undo(workspace)
                shutil.rmtree(workspace, ignore_errors=True)

    @property
    def _prefix(self) -> str:
        return f".polarwall-unfinished-{self.patterns[0]}-"

    def _files(self, root: Path, suffix: str = "") -> list[Path]:
        return [path for pattern in self.patterns for path in sorted(root.glob(pattern + suffix)) if not path.is_dir()]

    @contextmanager
    def _refusing_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = "Nothing was saved. Free some space or choose another folder."
            raise InputError(f"Cannot write to {self.path}: {error.strerror or error}. {remedy}") from error

    def _make_workspace(self, target: Path) -> Path:
        """On the same disk as `target`, so that renaming works. Clears away what killed runs have left."""
        beside = f".{target.name}{self._prefix}"
        home, prefix = (target, self._prefix) if target.exists() else (target.parent, beside)
        home.mkdir(parents=True, exist_ok=True)
        abandoned = [*target.glob(f"{self._prefix}*"), *target.parent.glob(f"{glob.escape(beside)}*")]
        workspace = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
        for path in abandoned:
            with suppress(OSError):  # Renamed first, so that a run that is still alive fails and publishes nothing.
                shutil.rmtree(path.rename(workspace / path.name))
        (workspace / "new").mkdir()
        return workspace

    def _swap(self, workspace: Path) -> None:
        """The name of the earlier set's folder records how far the swap got."""
        leaving, new = workspace / "leaving", workspace / "new"
        leaving.mkdir()
        for path in self.files():
            _move(path, leaving / f"{path.relative_to(self.path)}{WAITING}")
        leaving.rename(workspace / "left")
        _show(self._files(new, WAITING)[::-1], new, self.path)
        self._drop_empty_folders()

    def _undo(self, workspace: Path) -> None:
        """Put the earlier set back if a swap stopped half way."""
        leaving, left = workspace / "leaving", workspace / "left"
        if left.exists() and (workspace / "new" / f"{self.patterns[0]}{WAITING}").exists():
            for path in self.files():
                path.unlink()
            left.rename(leaving)
        if leaving.exists():
            for path in self._files(leaving, WAITING)[::-1]:
                _move(path, self.path / path.relative_to(leaving).with_suffix(""))
            self._drop_empty_folders()

    def _drop_empty_folders(self) -> None:
        for inner in {Path(pattern).parent for pattern in self.patterns} - {Path()}:
            with suppress(OSError):
                (self.path / inner).rmdir()


def _write_disguised(contents: Mapping[str, bytes], root: Path) -> None:
    for name, content in contents.items():
        path = root / f"{name}{WAITING}"
        path.parent.mkdir(exist_ok=True)
        hidden = content.replace(SIGNATURE, bytes(len(SIGNATURE)), 1) if name.endswith(".dcm") else content
        with path.open("wb") as file:
            file.write(hidden)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave empty files in the place of the earlier ones.


def _show(paths: list[Path], source: Path, target: Path) -> None:
    """Each file gets its signature back as it moves to its own name."""
    for path in paths:
        if path.stem.endswith(".dcm"):
            with path.open("r+b") as file:
                file.seek(SIGNATURE_AT)
                file.write(SIGNATURE)
        _move(path, target / path.relative_to(source).with_suffix(""))


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    path.rename(target)
