"""One reader's way through the studies of a batch."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.networks.engine import Networks
from polarwall.outputs.destination import JOURNAL
from polarwall.review.blinding import codes_for
from polarwall.review.pages import StudyPage
from polarwall.review.reads import begin_read, is_finished, read_folder
from polarwall.review.session import Session, sole_use
from polarwall.review.start import analysed_scan

MOST_OPEN = 2  # Scans in memory, for two visits side by side. Another tab's study is opened again when asked for.
BLIND_FAILURE = "It cannot be opened. Whoever keeps the codes can see why, by opening it without --blind."


class Progress(StrEnum):
    TO_READ = "to read"
    BEGUN = "begun"
    FINISHED = "finished"


@dataclass(frozen=True)
class Entry:
    """An analysed study."""

    name: str
    source: Path
    folder: Path
    subject: str | None = None


@dataclass(frozen=True)
class Options:
    blind: bool = False
    independent: bool = False
    paired: bool = False


class Worklist:
    """A study is known by its name or, if the list is blind, only by its code. Not for several threads at once."""

    def __init__(self, entries: Sequence[Entry], results: Path, networks: Networks, reader: str, options: Options):
        self.networks, self.reader, self.options = networks, reader, options
        self.entries = {entry.name: entry for entry in entries}
        if options.blind:
            codes = codes_for(self.entries, results)
            coded = {codes[name]: entry for name, entry in self.entries.items()}
            self.entries = {code: coded[code] for code in sorted(coded, key=self._place_in_own_order)}
        self.problems: dict[str, str] = {}  # Why a study could not be opened.
        self._open: dict[str, tuple[StudyPage, ExitStack]] = {}  # The least lately used comes first.

    def progress(self, title: str) -> Progress:
        folder = self._folder(title)
        if (folder / JOURNAL).exists():
            return Progress.BEGUN
        return Progress.FINISHED if is_finished(folder) else Progress.TO_READ

    def next_to_read(self) -> str | None:
        waiting = (title for title in self.entries if title not in self.problems)
        return next((title for title in waiting if self.progress(title) != Progress.FINISHED), None)

    def other_visits(self) -> dict[str, list[str]]:
        """For each study, the others of its subject, in the list's own order. None, unless the list is paired."""
        by_subject: dict[str | None, list[str]] = {}
        for title, entry in self.entries.items():
            if self.options.paired and entry.subject:
                by_subject.setdefault(entry.subject, []).append(title)
        return {
            title: [other for other in by_subject.get(entry.subject, ()) if other != title]
            for title, entry in self.entries.items()
        }

    def page(self, title: str) -> StudyPage:
        if title in self._open:
            self._open[title] = self._open.pop(title)
            return self._open[title][0]
        if len(self._open) >= MOST_OPEN:
            self.close(next(iter(self._open)))
        try:
            self._open[title] = self._opened(title)
        except InputError as error:
            self.problems[title] = BLIND_FAILURE if self.options.blind else str(error)
            raise InputError(self.problems[title]) from error
        self.problems.pop(title, None)
        return self._open[title][0]

    def without_paths(self, message: str) -> str:
        """A refusal may name a file that could not be written. Its path then holds the study's name."""
        for title in self._open if self.options.blind else ():
            folder = self.entries[title].folder
            for path in (folder, folder.resolve()):
                message = message.replace(str(path), title)
        return message

    def close(self, *titles: str) -> None:
        """Those studies, or all that are open."""
        for title in titles or list(self._open):
            self._open.pop(title)[1].close()

    def _opened(self, title: str) -> tuple[StudyPage, ExitStack]:
        entry = self.entries[title]
        scan = analysed_scan(entry.source, entry.folder)
        folder = begin_read(entry.folder, scan, self.reader) if self.options.independent else entry.folder
        with ExitStack() as held:
            held.enter_context(sole_use(folder))
            session = Session(folder, scan, self.networks, self.reader)
            return StudyPage(session, title, self.options.blind), held.pop_all()

    def _folder(self, title: str) -> Path:
        study = self.entries[title].folder
        return read_folder(study, self.reader) if self.options.independent else study

    def _place_in_own_order(self, code: str) -> bytes:
        """Each reader has another order, which stays the same from day to day."""
        return hashlib.sha256(f"{code} {self.reader.casefold()}".encode()).digest()
