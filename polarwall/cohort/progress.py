"""What the command line shows of a batch: a bar on a terminal, and a line for each study in a log."""

import logging
from collections import Counter
from pathlib import Path

from rich import progress
from rich.console import Console

from polarwall.cohort.outcomes import Failure, Outcome, Status
from polarwall.cohort.results import Cohort
from polarwall.cohort.study import Study
from polarwall.cohort.tables import ARTERIES, CHANGES
from polarwall.cohort.writing import INDEX
from polarwall.reading.damage import printable


class Display:
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (
            "{task.description}",
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        self.bar = progress.Progress(
            *columns, console=self.console, transient=True, disable=not self.console.is_terminal
        )

    def __enter__(self) -> "Display":
        for name in ("distributed", "tornado"):  # They would log a traceback for each connection that is lost.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.bar.start()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self.bar.stop()
        if kind is KeyboardInterrupt:
            self.console.print("Stopped. Finished studies are saved, and the same command resumes.")

    def begin(self, stage: str, count: int | None) -> None:
        for task in self.bar.task_ids:
            self.bar.remove_task(task)
        self.bar.add_task(stage, total=count)
        if self.bar.disable and count != 0:
            self.console.print(stage)

    def done(self, study: Study, outcome: Outcome | None) -> None:
        task = self.bar.tasks[0]
        self.bar.advance(task.id)
        if outcome and (self.bar.disable or isinstance(outcome, Failure)):
            cause = f". {printable(outcome.cause)}" if isinstance(outcome, Failure) else ""
            self.console.print(f"{task.completed:.0f}/{task.total} {study.name}: {_word(outcome)}{cause}")


def summary(cohort: Cohort, output: Path) -> str:
    counts = Counter(_word(outcome) for _, outcome in cohort.outcomes)
    parts = ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))
    total = f"{len(cohort.outcomes)} {'study' if len(cohort.outcomes) == 1 else 'studies'}"
    lines = [f"{total}: {parts}."]
    if blank := sum(isinstance(found, Failure) or not pair.has_yearly_change for pair, found in cohort.changes):
        pairs = f"{blank} of {len(cohort.changes)} pairs of visits"
        lines.append(f"Warning: no yearly change for {pairs}. The warnings in {output / CHANGES} say why.")
    if not cohort.failed_throughout:
        lines.append(f"The table is {output / ARTERIES}. Open {output / INDEX} to check the studies.")
    return "\n".join(lines)


def _word(outcome: Outcome) -> str:
    if isinstance(outcome, Failure):
        return "failed"
    return "stale" if outcome.status == Status.STALE else "analysed" if outcome.fresh else "unchanged"
