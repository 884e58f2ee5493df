"""What a study's results were made from, so that a later run can tell whether its input has changed."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from polarwall.core.scan import Scan
from polarwall.inputs import read
from polarwall.reading.damage import printable, refusing_damage
from polarwall.reading.files import paths_in
from polarwall.reading.payload import data_file
from polarwall.reading.volumes import ITK_READERS
from polarwall.settings import Settings

STAMP = "input.json"


@dataclass(frozen=True)
class Input:
    """The files' sizes and times say cheaply that nothing changed. Where they differ, the scan itself decides."""

    path: Path
    series: str | None
    settings: Settings
    output: Path  # The batch's, which may lie inside.

    @cached_property
    def scan(self) -> Scan:
        return read(self.path, self.series, self.settings)

    @cached_property
    def place(self) -> str:
        """A digest of where it lies."""
        return hashlib.sha256(os.fsencode(os.path.realpath(self.path))).hexdigest()

    @cached_property
    def listing(self) -> str:
        paths = {path for path in paths_in(self.path) if self.output not in path.parents}
        with refusing_damage(printable(self.path)):
            if self.path.suffix.lower() in ITK_READERS and self.path.is_file():
                paths |= set(filter(Path.is_file, [data_file(self.path)]))
            states = [(str(path), path.stat()) for path in sorted(paths)]
        files = [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]
        return hashlib.sha256(ascii([self.series, self.settings.series, files]).encode()).hexdigest()

    @cached_property
    def contents(self) -> str:
        """Of the voxels, and of the headers that the outputs take anything from."""
        scan, images = self.scan, self.scan.source.images
        headers = [str(element.value) for image in images[:1] for element in image]
        facts = [scan.affine.tolist(), replace(scan.source, images=()), headers, [i.SOPInstanceUID for i in images]]
        facts += [(each.facts, each.scan and each.scan.fingerprint) for each in scan.others if each.facts.contrast]
        digest = hashlib.sha256(ascii(facts).encode())
        for plane in scan.voxels.T:
            digest.update(np.ascontiguousarray(plane).data)
        return digest.hexdigest()

    def matches(self, stamp: dict[str, Any]) -> bool:
        return self.listing == stamp.get("listing") or self.contents == stamp.get("contents")


def read_stamp(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / STAMP).read_bytes()))
    return {}


def write_stamp(folder: Path, stamp: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{STAMP}.part"  # Or a full disk would leave an empty stamp.
    draft.write_text(json.dumps(stamp) + "\n", encoding="utf-8")
    draft.replace(folder / STAMP)
