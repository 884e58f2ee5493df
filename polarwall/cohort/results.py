"""What a batch found."""

from collections.abc import Sequence
from dataclasses import dataclass

from polarwall.cohort.changes import Changes
from polarwall.cohort.outcomes import Failure, Outcome
from polarwall.cohort.study import Study
from polarwall.cohort.visits import Interval, Visit


@dataclass(frozen=True)
class Cohort:
    """In the order in which they were listed."""

    outcomes: Sequence[tuple[Study, Outcome]]
    changes: Sequence[tuple[Interval, Changes | Failure]] = ()

    @property
    def measured(self) -> list[Visit]:
        return [Visit(study, outcome) for study, outcome in self.outcomes if not isinstance(outcome, Failure)]

    @property
    def failures(self) -> list[tuple[Study, Failure]]:
        return [(study, outcome) for study, outcome in self.outcomes if isinstance(outcome, Failure)]

    @property
    def failed_throughout(self) -> bool:
        """But for corrected studies, which keep their numbers even if their input is gone."""
        return bool(self.failures) and not any(visit.measured.input_found for visit in self.measured)
