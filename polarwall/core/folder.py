"""Puts a set of files in a folder whole or not at all, and touches nothing else there.

Files are written to a hidden workspace. A new folder then appears in one rename. In a folder that exists, which may be
a mount point or hold the user's own files, the earlier set is moved aside and the new one moved in. The set's marker
leaves first and arrives last, so it is only ever seen beside a whole set. The earlier set is what its record lists.

A gateway that watches the folder would send on any DICOM file that a killed run left in the workspace. So files wait
there in disguise, with another suffix and without DICOM's signature.
"""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.core.record import changed_files, record_name, record_of, recorded_digests, written_files

WAITING = ".part"
SIGNATURE, SIGNATURE_AT = b"DICM", 128


@dataclass(frozen=True)
class Folder:
    path: Path
    patterns: tuple[str, ...]  # Of the set's files. The first is the name of its marker.
    scratch: tuple[str, ...] = ()  # Files that polarwall keeps beside the set, and that leave with it.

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
            earlier = self.earlier()  # A user may add files to a set, but a new set is not mixed with others' files.
            matching = [] if earlier else [path.relative_to(self.path).as_posix() for path in self.files()]
            self._refuse_others_files([*self.patterns, *matching])
            if earlier and not overwrite:
                path = self.path / earlier[0]
                raise InputError(f"{path} already exists. Choose another folder, or replace it with --overwrite.")

    def files(self) -> list[Path]:
        """All that match the patterns, whoever wrote them."""
        return [path for pattern in self.patterns for path in sorted(self.path.glob(pattern)) if not path.is_dir()]

    def earlier(self) -> list[str]:
        """The paths, within the folder, of the set that polarwall wrote there."""
        return self._in_order(written_files(self.path, self._marker))

    def changed(self) -> list[str]:
        """Those of the earlier set that are no longer as polarwall wrote them."""
        return changed_files(self.path, self._marker)

    def publish(self, contents: Mapping[str, bytes], check: Callable[[], object]) -> None:
        """`contents` is by path within the folder. `check` runs just before the move, and raises to stop it."""
        with self._refusing_failure():
            target = self.path.resolve()
            workspace = self._make_workspace(target)
            try:
                new, contents = workspace / "new", self._without_copies(contents)
                _write_disguised({**contents, self._record: record_of(contents)}, new)
                check()
                self._refuse_others_files(contents)
                if target.exists():
                    self._swap(workspace)
                else:
                    _show(self._waiting(new), new, new)
                    new.rename(target)
            finally:
                self._undo(workspace)
                shutil.rmtree(workspace, ignore_errors=True)

    @property
    def _marker(self) -> str:
        return self.patterns[0]

    @property
    def _record(self) -> str:
        return record_name(self._marker)

    @property
    def _prefix(self) -> str:
        return f".polarwall-unfinished-{self._marker}-"

    def _in_order(self, names: Iterable[str]) -> list[str]:
        """In which they leave: the marker first, and the record last."""
        return sorted(names, key=lambda name: (name != self._marker, name == self._record, name))

    def _waiting(self, root: Path) -> list[str]:
        """The files in a folder of the workspace, in the order in which they arrive."""
        paths = (path.relative_to(root).with_suffix("") for path in root.rglob(f"*{WAITING}"))
        return self._in_order(path.as_posix() for path in paths)[::-1]

    def _without_copies(self, contents: Mapping[str, bytes]) -> dict[str, bytes]:
        """A user's file that already holds the very bytes to be written stays the user's."""
        others = {name for name in contents.keys() - {self._marker, *self.earlier()} if (self.path / name).is_file()}
        copies = {name for name in others if (self.path / name).read_bytes() == contents[name]}
        return {name: content for name, content in contents.items() if name not in copies}

    def _refuse_others_files(self, names: Iterable[str]) -> None:
        remedy = "Choose another folder, or move it away."
        own = {*self.earlier(), *self.scratch}
        for name in names:
            if name not in own and os.path.lexists(self.path / name):
                raise InputError(f"{self.path / name} already exists, and is not part of an earlier result. {remedy}")
        if changed := self.changed():
            path = self.path / changed[0]
            raise InputError(f"{path} was changed after polarwall wrote it, so it is never replaced. {remedy}")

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
        earlier = self.earlier() + [name for name in (*self.scratch, self._record) if (self.path / name).is_file()]
        for name in earlier:
            _move(self.path / name, leaving / f"{name}{WAITING}")
        leaving.rename(workspace / "left")
        _show(self._waiting(new), new, self.path)
        self._drop_empty_folders(earlier)

    def _undo(self, workspace: Path) -> None:
        """Put the earlier set back if a swap stopped half way."""
        leaving, left = workspace / "leaving", workspace / "left"
        if left.exists() and (workspace / "new" / f"{self._marker}{WAITING}").exists():
            arrived = [*recorded_digests(self.path, self._marker).keys() - self.changed(), self._record]
            for name in arrived:
                (self.path / name).unlink(missing_ok=True)
            self._drop_empty_folders(arrived)
            left.rename(leaving)
        if leaving.exists():
            for name in self._waiting(leaving):
                _move(leaving / f"{name}{WAITING}", self.path / name)

    def _drop_empty_folders(self, names: Iterable[str]) -> None:
        for inner in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (self.path / inner).rmdir()


def _write_disguised(contents: Mapping[str, bytes], root: Path) -> None:
    for name, content in contents.items():
        path = root / f"{name}{WAITING}"
        path.parent.mkdir(parents=True, exist_ok=True)
        hidden = content.replace(SIGNATURE, bytes(len(SIGNATURE)), 1) if name.endswith(".dcm") else content
        with path.open("wb") as file:
            file.write(hidden)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave empty files in the place of the earlier ones.


def _show(names: list[str], source: Path, target: Path) -> None:
    """Each file gets its signature back as it moves to its own name."""
    for name in names:
        path = source / f"{name}{WAITING}"
        if name.endswith(".dcm"):
            with path.open("r+b") as file:
                file.seek(SIGNATURE_AT)
                file.write(SIGNATURE)
        _move(path, target / name)


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
