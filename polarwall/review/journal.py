"""Saves each edit before the page hears that it is done.

The file has a line of JSON for each edit, holding its result, so that resuming needs no network. A section that an edit
left alone is given by its index among those before. A line that a kill cut short was never confirmed, and is dropped.
"""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from polarwall.analysis import Edit, Grade
from polarwall.core.artery import Artery, Section
from polarwall.core.components import NO_EDITS, PlaqueEdits
from polarwall.core.errors import InputError
from polarwall.outputs.plain import built, plain
from polarwall.review.edits import Arteries
from polarwall.review.positions import sections_of


@dataclass(frozen=True, eq=False)
class Step:
    arteries: Arteries
    grades: tuple[Grade, ...]
    edit: Edit | None  # What led here.
    revision: str  # Names this state: a hash of the results and of every edit since.
    size: int  # Of the file, up to here.
    plaque: PlaqueEdits


class Journal:
    def __init__(
        self, path: Path, results: bytes, arteries: Arteries, grades: tuple[Grade, ...], plaque: PlaqueEdits = NO_EDITS
    ) -> None:
        """`results` is the results.json that the edits apply to, and the other arguments are what it holds."""
        self.path = path
        self.steps = [Step(arteries, grades, None, hashlib.sha256(results).hexdigest(), 0, plaque)]
        *lines, _ = path.read_bytes().split(b"\n") if path.exists() else [b""]
        try:
            for line in lines:
                self.steps.append(self._after(line))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"Edit {len(self.steps)} in {path} is damaged, or was made to other results. "
                "Put back the results.json that it belongs to, or move the file away to start afresh."
            ) from error
        if not lines:
            path.unlink(missing_ok=True)

    @property
    def last(self) -> Step:
        return self.steps[-1]

    def add(self, arteries: Arteries, grades: tuple[Grade, ...], edit: Edit, plaque: PlaqueEdits) -> None:
        before = {section: index for index, section in enumerate(sections_of(self.last.arteries))}
        listed = [vars(each) | {"sections": [before.get(s, s) for s in each.sections]} for each in arteries]
        record = {"after": self.last.revision, "edit": edit, "arteries": listed, "grades": grades}
        if plaque is not self.last.plaque:
            record["plaque"] = plaque
        line = json.dumps(plain(record)).encode()
        step = self._after(line)
        self._rewrite_from(self.last.size, line + b"\n")
        self.steps.append(step)

    def undo(self) -> None:
        self._rewrite_from(self.steps[-2].size, b"")
        self.steps.pop()

    def _rewrite_from(self, size: int, ending: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                if file.tell() < size:
                    raise InputError(f"{self.path} was removed or changed. Finish now to keep your edits so far.")
                file.truncate(size)
                file.write(ending)
                file.flush()
                os.fsync(file.fileno())
            if not (size or ending):
                self.path.unlink()
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Free some space and try again."
            ) from error

    def _after(self, line: bytes) -> Step:
        record, before = json.loads(line), sections_of(self.last.arteries)
        if record["after"] != self.last.revision:
            raise ValueError("made to other results")
        arteries = []
        for artery in record["arteries"]:
            sections = tuple(before[s] if isinstance(s, int) else _section(s) for s in artery["sections"])
            arteries.append(replace(built(Artery, artery | {"sections": []}), sections=sections))
        grades = built(tuple[Grade, ...], record.get("grades", []))  # Version 0.1.0 had none.
        revision = hashlib.sha256(line).hexdigest()
        plaque = built(PlaqueEdits, record["plaque"]) if "plaque" in record else self.last.plaque
        size = self.last.size + len(line) + 1
        return Step(tuple(arteries), grades, built(Edit, record["edit"]), revision, size, plaque)


def _section(fields: dict[str, Any]) -> Section:
    """Version 0.1.0 kept the scores among the other fields."""
    return built(Section, {"scores": fields} | fields)
