"""The studies of a cohort, whichever way it is given."""

from pathlib import Path

from polarwall.cohort.manifest import listed_studies
from polarwall.cohort.study import Study, named
from polarwall.cohort.tree import found_studies


def studies_of(cohort: Path, output: Path) -> list[Study]:
    """`cohort` is a folder tree, in which `output` may lie, or a manifest."""
    return named(found_studies(cohort, output) if cohort.is_dir() else listed_studies(cohort), cohort)
