"""The hidden record of the files that polarwall wrote into a folder. Only what it lists is ever replaced."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from polarwall.core.unrecorded import unrecorded_files

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Record:
    files: dict[str, str]  # The SHA-256 of each, by its path within the folder.
    format_version: int = FORMAT_VERSION


def record_name(marker: str) -> str:
    """Each kind of output has its own, so that several can share a folder."""
    return f".polarwall-{Path(marker).stem}.json"


def record_of(contents: Mapping[str, bytes]) -> bytes:
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    return msgspec.json.format(msgspec.json.encode(Record(digests))) + b"\n"


def recorded_digests(folder: Path, marker: str) -> dict[str, str]:
    """Empty if there is no record, or it is damaged. Nothing outside the folder counts."""
    try:
        record = msgspec.json.decode((folder / record_name(marker)).read_bytes(), type=Record)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return {}
    return {name: digest for name, digest in record.files.items() if not (Path(name).anchor or ".." in name)}


def written_files(folder: Path, marker: str) -> list[str]:
    """Those that polarwall wrote and that are still there, changed or not."""
    names = recorded_digests(folder, marker) or unrecorded_files(folder, marker)
    return [name for name in names if (folder / name).is_file()]


def changed_files(folder: Path, marker: str) -> list[str]:
    """Those that something else has written to since."""
    digests = recorded_digests(folder, marker)
    return [name for name in digests if (folder / name).is_file() and _digest(folder / name) != digests[name]]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
