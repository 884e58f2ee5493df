"""One reader's review of one folder of results."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from polarwall import pipeline
from polarwall.analysis import Analysis, Edit, Place, Review
from polarwall.core.artery import without_rejected
from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.outputs import files_of
from polarwall.outputs.destination import JOURNAL, RESULTS, result_folder
from polarwall.outputs.saved import read_results
from polarwall.outputs.succession import instances_of
from polarwall.review.edits import Drag, Judge, MoveBifurcation, Outcome, Rename
from polarwall.review.journal import Journal
from polarwall.review.outlining import AddArtery, MoveCentre, Outliner
from polarwall.web.report.tracks import in_order

LOCK = ".polarwall-review.lock"
Request = Drag | Judge | Rename | MoveBifurcation | MoveCentre | AddArtery


class OutOfDateError(InputError):
    """A page asked to change something other than what it shows."""


class Session:
    """Every change names the revision that its reader saw. Not for several threads at once."""

    def __init__(self, folder: Path, scan: Scan, networks: Networks, reader: str) -> None:
        self.folder, self.networks, self.reader = folder, networks, reader
        self.before = read_results(folder).analysis(scan)
        self.results = (folder / RESULTS).read_bytes()
        self.journal = Journal(folder / JOURNAL, self.results, self.before.arteries)
        self.finished: Analysis | None = None

    @property
    def analysis(self) -> Analysis:
        """With every edit so far."""
        before, arteries = self.before, self.journal.last.arteries
        old, new = (
            list(pipeline.warnings_of(before.scan, without_rejected(each), searched=True))
            for each in (before.arteries, arteries)
        )
        standing = [text for text in before.warnings if text in new or text not in old]
        return replace(before, arteries=arteries, warnings=(*standing, *(text for text in new if text not in old)))

    @property
    def edits(self) -> list[Edit]:
        return [step.edit for step in self.journal.steps if step.edit]

    def edit(self, revision: str, request: Request) -> None:
        self._check(revision)
        arteries = self.journal.last.arteries
        if isinstance(request, MoveCentre | AddArtery):
            outcome = request.apply(arteries, self._outliner)
        else:
            outcome = request.apply(arteries)
        if outcome.sections:
            self.journal.add(in_order(outcome.arteries), Edit(self.reader, _now(), outcome.action, _places(outcome)))

    def undo(self, revision: str) -> None:
        self._check(revision)
        if self.edits:
            self.journal.undo()

    def finish(self, revision: str) -> None:
        """Rewrite every output. The journal leaves the folder in the same step."""
        self._check(revision)
        before, earlier = self.before, self.before.review
        had_dicom = before.scan.source.images and without_rejected(before.arteries)
        predecessors = instances_of(before.scan.source, self.results.decode()) if had_dicom else ()
        review = Review(
            self.reader,
            _now(),
            edits=(*(earlier.edits if earlier else ()), *self.edits),
            predecessors=predecessors or (earlier.predecessors if earlier else ()),
            automatic=earlier.automatic if earlier else before.arteries,
        )
        reviewed = replace(self.analysis, review=review)
        result_folder(self.folder).publish(files_of(reviewed), lambda: self._check(revision))
        self.finished = reviewed

    def _check(self, revision: str) -> None:
        if self.finished:
            raise OutOfDateError("This review was finished in another tab. Run `polarwall review` to go on with it.")
        if revision != self.journal.last.revision:
            raise OutOfDateError("The study was changed in another tab. Reload this page to see it as it is now.")
        results = self.folder / RESULTS
        if not results.is_file() or results.read_bytes() != self.results:
            raise OutOfDateError("The results were replaced since this review began. Run `polarwall review` again.")

    @cached_property
    def _outliner(self) -> Outliner:
        if self.networks.weights.sha256 != self.before.weights.sha256:
            raise InputError("These results were made with other weights. Run `polarwall review` with their --bundle.")
        return Outliner(pipeline.prepare(self.before.scan), self.networks, self.before.settings)


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """The system frees the lock even if the process is killed."""
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is open in another `polarwall review`. Finish or stop that one first.") from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _places(outcome: Outcome) -> tuple[Place, ...]:
    changed = set(outcome.sections)
    return tuple(
        Place(artery.side, artery.name, section.position_mm, tuple(section.centre_mm))
        for artery in outcome.arteries
        for section in artery.sections
        if section in changed
    )
