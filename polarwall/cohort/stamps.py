"""What a study's results were made from, so that a later run can tell whether its input has changed."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from polarwall.reading.damage import printable, refusing_damage
from polarwall.reading.files import paths_in
from polarwall.reading.payload import data_file
from polarwall.reading.volumes import ITK_READERS

STAMP = "input.json"


@dataclass(frozen=True)
class Input:
    """Sizes and times say cheaply that nothing changed. Contents decide when they differ, as after a copy."""

    path: Path
    series: str | None
    output: Path  # The batch's, which may lie inside.

    @cached_property
    def listing(self) -> str:
        with refusing_damage(printable(self.path)):
            states = [(path, path.stat()) for path in self._files]
        return self._digest(f"{path} {state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}" for path, state in states)

    @cached_property
    def contents(self) -> str:
        return self._digest(map(_sha256, self._files))

    def matches(self, stamp: dict[str, Any]) -> bool:
        return self.listing == stamp.get("listing") or self.contents == stamp.get("contents")

    @cached_property
    def _files(self) -> list[Path]:
        paths = [path for path in paths_in(self.path) if self.output not in path.parents]
        with refusing_damage(printable(self.path)):
            detached = (
                [data_file(self.path)] if self.path.suffix.lower() in ITK_READERS and paths == [self.path] else []
            )
        return [path for path in paths if path == self.path or not path.name.startswith(".")] + [
            path for path in detached if path != self.path and path.is_file()
        ]

    def _digest(self, parts: Iterable[str]) -> str:
        return hashlib.sha256(ascii([self.series, *sorted(parts)]).encode()).hexdigest()


def read_stamp(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / STAMP).read_bytes()))
    return {}


def write_stamp(folder: Path, stamp: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STAMP).write_text(json.dumps(stamp) + "\n", encoding="utf-8")


def _sha256(path: Path) -> str:
    with refusing_damage(printable(path)), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
