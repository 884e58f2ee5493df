"""One reader's review of one folder of results."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from polarwall.analysis import Analysis, Edit, Review
from polarwall.core.artery import without_rejected
from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.outputs.checksum import checksum_of
from polarwall.outputs.destination import JOURNAL, RESULTS, result_folder
from polarwall.outputs.saved import read_results
from polarwall.outputs.succession import instances_of
from polarwall.outputs.tables import results_json
from polarwall.results import files_of
from polarwall.review.cautions import warnings_after
from polarwall.review.edits import Request
from polarwall.review.journal import Journal
from polarwall.review.outliner import Outliner
from polarwall.review.plaque import with_new_sides, with_plaque_warnings
from polarwall.review.record import now, record_of
from polarwall.review.rules import check_rules
from polarwall.web.report.tracks import in_order

LOCK = ".polarwall-review.lock"


class OutOfDateError(InputError):
    """A page asked to change something other than what it shows."""


class Session:
    """Every change names the revision that its reader saw. Not for several threads at once."""

    def __init__(self, folder: Path, scan: Scan, networks: Networks, reader: str) -> None:
        self.folder, self.reader = folder, reader
        self.before = read_results(folder).analysis(scan)
        self.results = (folder / RESULTS).read_bytes()
        earlier = self.before.review
        self.automatic = earlier.automatic if earlier else self.before.arteries
        grades, plaque = earlier.grades if earlier else (), self.before.plaque.composer.edits
        self.journal = Journal(folder / JOURNAL, self.results, self.before.arteries, grades, plaque)
        self.outliner = Outliner(self.before, networks)
        self.finished: Analysis | None = None

    @property
    def analysis(self) -> Analysis:
        """With every edit so far, as it would be if the reader finished now."""
        return self._with(self._review())

    @property
    def edits(self) -> list[Edit]:
        return [step.edit for step in self.journal.steps if step.edit]

    def edit(self, revision: str, request: Request) -> None:
        self._check(revision)
        last = self.journal.last
        outcome = request.apply(self.analysis, self.outliner)
        grades = last.grades
        if outcome.grade and outcome.grade not in grades:
            grades = (*(each for each in grades if each.side != outcome.grade.side), outcome.grade)
        if outcome.sections or outcome.plaque or grades != last.grades:
            check_rules(outcome.arteries, last.arteries, grades)
            plaque = with_new_sides(self.before, outcome.arteries, outcome.plaque or last.plaque)
            self.journal.add(in_order(outcome.arteries), grades, record_of(self.reader, last.arteries, outcome), plaque)

    def undo(self, revision: str) -> None:
        self._check(revision)
        if self.edits:
            self.journal.undo()

    def finish(self, revision: str) -> None:
        """Rewrite every output. The journal leaves the folder in the same step."""
        self._check(revision)
        check_rules(self.journal.last.arteries, self.automatic)  # Version 0.1.0 let edits break them.
        review, source = self._review(), self.before.scan.source
        if source.images and without_rejected(self.before.arteries):
            review = replace(review, predecessors=instances_of(source, self.results.decode()))
        checksum = checksum_of(json.loads(results_json(self._with(review))))
        reviewed = self._with(replace(review, checksum=checksum))
        result_folder(self.folder).publish(files_of(reviewed), lambda: self._check(revision))
        self.finished = reviewed

    def _review(self) -> Review:
        earlier = self.before.review
        return Review(
            self.reader,
            now(),
            edits=(*(earlier.edits if earlier else ()), *self.edits),
            predecessors=earlier.predecessors if earlier else (),
            automatic=self.automatic,
            earlier_sign_offs=earlier.sign_offs if earlier else (),
            grades=self.journal.last.grades,
            plaque=self.journal.last.plaque,
        )

    def _with(self, review: Review) -> Analysis:
        arteries = self.journal.last.arteries
        warnings = warnings_after(self.before, arteries, review.grades)
        return with_plaque_warnings(
            self.before, replace(self.before, arteries=arteries, warnings=warnings, review=review)
        )

    def _check(self, revision: str) -> None:
        if self.finished:
            raise OutOfDateError("This review was finished in another tab. Run `polarwall review` to go on with it.")
        if revision != self.journal.last.revision:
            raise OutOfDateError("The study was changed in another tab. Reload this page to see it as it is now.")
        results = self.folder / RESULTS
        if not results.is_file() or results.read_bytes() != self.results:
            raise OutOfDateError("The results were replaced since this review began. Run `polarwall review` again.")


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
