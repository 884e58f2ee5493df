"""A whole batch: list the studies, work on each, compare the visits, and write the tables."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from polarwall.cohort.jobs import STUDIES, Recipe, corrected_elsewhere, work_on
from polarwall.cohort.manifest import listed_studies
from polarwall.cohort.outcomes import Measured, Outcome, Status
from polarwall.cohort.study import Study, named
from polarwall.cohort.tree import found_studies
from polarwall.cohort.visits import changes, intervals
from polarwall.cohort.workers import Client, connected, each_done
from polarwall.cohort.writing import FILES, Cohort, contents
from polarwall.core.errors import InputError
from polarwall.core.folder import Folder
from polarwall.networks.engine import load_networks
from polarwall.outputs.destination import BATCH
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
    """`cohort` is a folder or a manifest. `workers` counts only without a `scheduler`.

    `begin` hears each stage and its number of steps, and `done` each step: a study's outcome, or None for a comparison.
    """
    cohort, tables = Path(cohort), Folder(Path(output), (BATCH, *FILES))
    _check(cohort, tables)
    weights, own = load_networks(bundle, Device.CPU).weights, Path(bundle).absolute() if bundle else None
    recipe = Recipe(tables.path.absolute(), settings or Settings(), own, weights.sha256, device, overwrite)
    if device == Device.CUDA and not scheduler:
        load_networks(bundle, device)  # Refused once, not for each study.
    begin("Listing the studies", None)
    studies = named(found_studies(cohort, tables.path) if cohort.is_dir() else listed_studies(cohort), cohort)
    with connected(workers, scheduler) as client:
        _make_folder(recipe.output / STUDIES)
        begin("Analysing" if client.nthreads() else "Waiting for workers, then analysing", len(studies))
        result = _analysed(client, studies, recipe, timeout_s, done)

        pairs, rows = list(intervals(result.measured)), {}
        jobs = [(recipe.folder(p.baseline.study), recipe.folder(p.follow_up.study), p.years) for p in pairs]
        begin("Comparing the visits", len(pairs))
        for index, found in each_done(client, changes, jobs, timeout_s):
            rows[index] = found
            done(pairs[index].follow_up.study, None)
    result = replace(result, changes=[(pair, rows[index]) for index, pair in enumerate(pairs)])
    tables.publish(contents(result, recipe, weights), lambda: _check(cohort, tables))
    return result


def _analysed(client: Client, studies: list[Study], recipe: Recipe, timeout_s: float, done: Done) -> Cohort:
    """A study whose scan was corrected under another name takes that name, and so keeps its corrections."""
    corrected, outcomes, renamed = corrected_elsewhere(studies, recipe), {}, []
    for index, outcome in each_done(client, work_on, [(study, recipe) for study in studies], timeout_s):
        outcomes[index] = studies[index], outcome
        if isinstance(outcome, Measured) and outcome.status == Status.AUTOMATIC and outcome.fingerprint in corrected:
            renamed.append((index, replace(studies[index], name=corrected[outcome.fingerprint])))
        done(studies[index], outcome)
    for place, outcome in each_done(client, work_on, [(study, recipe) for _, study in renamed], timeout_s):
        index, study = renamed[place]
        outcomes[index] = study, outcome
    return Cohort([outcomes[index] for index in range(len(studies))])


def _check(cohort: Path, tables: Folder) -> None:
    tables.check(overwrite=True)
    if cohort.resolve() in (tables.path.resolve(), *(path.resolve() for path in tables.files())):
        raise InputError(f"The results would be written over {cohort}, or among its studies. Choose another folder.")


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {path}: {error.strerror}. Choose another folder.") from error
