"""A whole batch: list the studies, work on each, compare the visits, and write the tables."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from polarwall.cohort.changes import changes
from polarwall.cohort.jobs import Recipe, corrected_elsewhere, has_moved, holds_another_scan, work_on
from polarwall.cohort.listing import studies_of
from polarwall.cohort.outcomes import Measured, Outcome, Status
from polarwall.cohort.results import Cohort
from polarwall.cohort.study import Study
from polarwall.cohort.tables import FAILURES
from polarwall.cohort.visits import intervals
from polarwall.cohort.workers import Workers, start_workers
from polarwall.cohort.writing import FILES, contents, record
from polarwall.core.errors import InputError
from polarwall.core.folder import Folder
from polarwall.networks.engine import load_networks
from polarwall.outputs.destination import BATCH, STUDIES
from polarwall.settings import STUDY_TIMEOUT_S, Device, Settings

Place = str | PathLike[str]
Done = Callable[[Study, Outcome | None], object]


def batch(
    cohort: Place,
    output: Place,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    settings: Settings | None = None,
    bundle: Place | None = None,
    device: str = Device.AUTO,
    timeout_s: float = STUDY_TIMEOUT_S,
    overwrite: bool = False,
    begin: Callable[[str, int | None], object] = lambda stage, count: None,
    done: Done = lambda study, outcome: None,
) -> Cohort:
    """Analyse a folder of studies or a manifest into `output`. `workers` counts only without a `scheduler`.

    `begin` hears each stage and its number of steps, and `done` each step: a study's outcome, or None for a comparison.
    """
    cohort, tables = Path(cohort), Folder(Path(output), (BATCH, *FILES))
    _check(cohort, tables)
    weights = load_networks(bundle, Device.CPU).weights
    own_bundle = Path(bundle).absolute() if bundle else None
    recipe = Recipe(tables.path.absolute(), settings or Settings(), own_bundle, weights.sha256, device, overwrite)
    if device == Device.CUDA and not scheduler:
        load_networks(bundle, device)  # Refused once, not for each study.
    begin("Listing the studies", None)
    studies = studies_of(cohort, tables.path)
    with start_workers(workers, scheduler, timeout_s) as pool:
        _make_folder(recipe.output / STUDIES)
        if not overwrite and (moved := [study for study in studies if has_moved(study, recipe)]):
            begin("Checking that the earlier results are of these scans", None)
            _refuse_another_cohort(pool, moved, recipe)
        begin("Analysing" if pool.is_ready else "Waiting for workers, then analysing", len(studies))
        result = _analysed(pool, studies, recipe, done)

        pairs, found = list(intervals(result.measured)), {}
        jobs = [(recipe.folder(p.baseline.study), recipe.folder(p.follow_up.study), p.years) for p in pairs]
        begin("Comparing the visits", len(pairs))
        for index, change in pool.each_done(changes, jobs):
            found[index] = change
            done(pairs[index].follow_up.study, None)
    result = replace(result, changes=[(pair, found[index]) for index, pair in enumerate(pairs)])
    files = {BATCH: record(result, cohort, studies, recipe), **contents(result, recipe, weights)}
    _publish(files, result, cohort, tables)
    return result


def _refuse_another_cohort(pool: Workers, moved: list[Study], recipe: Recipe) -> None:
    """Before any work, so that the earlier cohort's tables stay too."""
    for index, is_another in pool.each_done(holds_another_scan, [(study, recipe) for study in moved]):
        if is_another is True:  # A study that cannot be read fails later, on its own.
            raise InputError(
                f"{recipe.folder(moved[index])} holds the results of another scan than {moved[index].path}. Choose "
                "another folder, list both cohorts in one manifest, or replace those results with --overwrite."
            )


def _analysed(pool: Workers, studies: list[Study], recipe: Recipe, done: Done) -> Cohort:
    """A study whose scan was corrected under another name takes that name, and so keeps its corrections."""
    corrected = corrected_elsewhere(studies, recipe)
    outcomes, renamed = {}, []
    for index, outcome in pool.each_done(work_on, [(study, recipe) for study in studies]):
        outcomes[index] = studies[index], outcome
        if isinstance(outcome, Measured) and outcome.status == Status.AUTOMATIC and outcome.fingerprint in corrected:
            renamed.append((index, replace(studies[index], name=corrected[outcome.fingerprint])))
        done(studies[index], outcome)
    for place, outcome in pool.each_done(work_on, [(study, recipe) for _, study in renamed]):
        index, study = renamed[place]
        outcomes[index] = study, outcome
    return Cohort([outcomes[index] for index in range(len(studies))])


def _publish(files: dict[str, bytes], result: Cohort, cohort: Path, tables: Folder) -> None:
    """A run in which every study failed, as when a drive is not mounted, replaces only the list of failures."""
    if result.failed_throughout and (earlier := tables.earlier()):
        files = {name: (tables.path / name).read_bytes() for name in earlier} | {FAILURES: files[FAILURES]}
    tables.publish(files, lambda: _check(cohort, tables))


def _check(cohort: Path, tables: Folder) -> None:
    tables.check(overwrite=True)
    if cohort.resolve() in (tables.path.resolve(), *(path.resolve() for path in tables.files())):
        raise InputError(f"The results would be written over {cohort}, or among its studies. Choose another folder.")


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {path}: {error.strerror}. Choose another folder.") from error
