"""The files of a folder or a zip. A zip is read where it lies and never unpacked, so it cannot write anywhere."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO

from polarwall.core.errors import InputError
from polarwall.reading import limits
from polarwall.reading.damage import printable, refusing_damage

ZIP_ENCRYPTED_FLAG = 0x1


@dataclass(frozen=True, eq=False)
class File:
    name: str  # For messages only.
    size: int
    open: Callable[[], IO[bytes]]


@contextmanager
def open_files(path: Path) -> Iterator[list[File]]:
    """Every file in a folder, a zip or a single file, in order of name."""
    if path.suffix.lower() == ".zip" and os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise.)
        with refusing_damage(path):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _in_order(_limited(_members(archive, path), path))
    else:
        with refusing_damage(path):
            files = _in_order(map(on_disk, paths_in(path)))
        yield files


def paths_in(path: Path) -> list[Path]:
    """The files in a folder and below it, or the file itself."""
    with refusing_damage(path):
        if path.is_dir():
            return _limited(_walk(path), path)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Give a file or a folder.")
        return [path]


def on_disk(path: Path) -> File:
    return File(printable(path), path.stat().st_size, lambda: path.open("rb"))


def _limited[T](files: Iterator[T], path: Path) -> list[T]:
    found = list(islice(files, limits.MAX_FILES + 1))
    if len(found) > limits.MAX_FILES:
        raise InputError(f"{path} holds more than the limit of {limits.MAX_FILES:,} files. Give one exam at a time.")
    return found


def _in_order(files: Iterable[File]) -> list[File]:
    return sorted((file for file in files if not PurePath(file.name).name.startswith("._")), key=lambda file: file.name)


def _walk(root: Path) -> Iterator[Path]:
    """Follows links, since cohorts are often built from them, but enters each folder once."""
    pending, seen = [root], {root.resolve()}
    while pending:
        folder = pending.pop()
        with refusing_damage(printable(folder)):
            for path in folder.iterdir():
                if path.is_file():
                    yield path
                elif path.is_dir() and not path.name.startswith(".") and path.resolve() not in seen:
                    seen.add(path.resolve())
                    pending.append(path)


def _members(archive: zipfile.ZipFile, path: Path) -> Iterator[File]:
    """zipfile reads no further than a member's declared size, so the declared sizes can be trusted."""
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if sum(member.file_size for member in members) > limits.MAX_UNPACKED_BYTES:
        limit = limits.MAX_UNPACKED_BYTES / 1e9
        raise InputError(f"{path} unpacks to more than the limit of {limit:g} GB. Give one exam at a time.")
    if any(member.flag_bits & ZIP_ENCRYPTED_FLAG for member in members):
        raise InputError(f"{path} is protected by a password. Unpack it, and give the folder.")
    for member in members:
        yield File(printable(f"{path}/{member.filename}"), member.file_size, partial(archive.open, member))
