"""The commands that take results."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwall.cli.common import Bundle, Contrasts, Output, Overwrite, Series, SettingsFile, app, settings_from
from polarwall.core.errors import InputError

if TYPE_CHECKING:
    from polarwall.review.worklist import Entry

Results = Annotated[Path, typer.Argument(metavar="RESULTS", help="The folder of a batch, or of one study's results.")]


@app.command()
def review(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A scan, or the cohort that a batch was given.")],
    output: Output,
    reader: Annotated[str | None, typer.Option(metavar="NAME", help="For the record. By default, your login.")] = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="Keep a read of your own, apart from others'.")
    ] = False,
    blind: Annotated[bool, typer.Option("--blind", help="Show a batch's studies by code, in random order.")] = False,
    paired: Annotated[bool, typer.Option("--paired", help="Offer a subject's visits side by side.")] = False,
    series: Series = None,
    contrasts: Contrasts = "auto",
    settings_file: SettingsFile = None,
    bundle: Bundle = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="On this machine. 0 is any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, or only print its address.")] = True,
) -> None:
    """Correct the contours of a study or a batch in a browser, analysing a study first if need be."""
    _require_extra()
    from polarwall import console
    from polarwall.networks.engine import load_networks
    from polarwall.outputs.destination import BATCH
    from polarwall.review import reads, routes, server, start
    from polarwall.review.session import Session, sole_use
    from polarwall.review.worklist import Options, Worklist

    def announce(address: str) -> None:
        typer.echo(f"Review at {address}\nEdits are saved as you make them. Ctrl+C stops, and this command resumes.")

    reader, networks = start.reader_name(reader), load_networks(bundle)
    if (output / BATCH).is_file():
        if series or settings_file or contrasts != "auto":
            remedy = "Leave out --series and --settings, and --contrasts."
            raise InputError(f"A batch's studies keep their series and settings. {remedy}")
        worklist = Worklist(_entries(source, output), output, networks, reader, Options(blind, independent, paired))
        try:
            server.serve(lambda token, stop: routes.worklist_app(worklist, token), port, browser, announce)
        finally:
            worklist.close()
        return
    if blind or paired:
        raise InputError(f"--blind and --paired are for a batch, and {output} holds none. Run `polarwall batch` first.")

    settings = settings_from(settings_file) if settings_file else None
    with console.stages() as begin:
        scan = start.scan_with_results(source, output, series, settings, networks, begin, contrasts)
        folder = reads.begin_read(output, scan, reader) if independent else output
    with sole_use(folder):
        session = Session(folder, scan, networks, reader)
        server.serve(partial(routes.study_app, session), port, browser, announce)
    if session.finished:
        console.show_analysis(session.finished, folder)
    elif session.edits:
        typer.echo(f"Your edits are saved, but the outputs in {folder} change only when you finish the review.")


@app.command()
def agreement(results: Results, output: Output, overwrite: Overwrite = False) -> None:
    """Measure how well the independent reads of two or more readers agree."""
    _require_extra()
    from polarwall.review.agreement import measure_agreement, summary_lines

    found = measure_agreement(_studies_in(results), output, overwrite)
    typer.echo("\n".join([*summary_lines(found), f"Results are in {output}"]))


@app.command()
def final(
    results: Results,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Whose read becomes the result.")],
    study: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this study. May be repeated.")] = None,
) -> None:
    """Make one reader's independent read the result of each study."""
    _require_extra()
    from polarwall.review.reads import check_can_be_final, make_final

    studies = _studies_in(results)
    if unknown := set(study or ()) - set(studies):
        raise InputError(f"{results} has no study named {min(unknown)}. Give a name from its index.html.")
    chosen = [folder for name, folder in studies.items() if not study or name in study]
    for folder in chosen:  # So that a refusal changes none of them.
        check_can_be_final(folder, reader)
    for folder in chosen:
        make_final(folder, reader)
    typer.echo(f"The read of {reader} is now final in {len(chosen)} of {len(studies)} studies.")


def _require_extra() -> None:
    if not (find_spec("flask") and find_spec("filelock")):
        raise InputError('Reviewing needs Flask and filelock. In a clone of polarwall, run: pip install ".[review]"')


def _studies_in(results: Path) -> dict[str, Path]:
    from polarwall.cohort.jobs import STUDIES
    from polarwall.outputs.destination import BATCH, RESULTS

    pattern = f"{STUDIES}/*/{RESULTS}" if (results / BATCH).is_file() else RESULTS
    if not (found := sorted(results.absolute().glob(pattern))):
        raise InputError(f"{results} holds no results. Give a folder that `polarwall batch` or `analyze` wrote.")
    return {path.parent.name: path.parent for path in found}


def _entries(cohort: Path, results: Path) -> list["Entry"]:
    """The cohort's analysed studies, in its own order."""
    from polarwall.cohort.manifest import listed_studies
    from polarwall.cohort.study import named
    from polarwall.cohort.tree import found_studies
    from polarwall.review.worklist import Entry

    folders = _studies_in(results)
    studies = named(found_studies(cohort, results) if cohort.is_dir() else listed_studies(cohort), cohort)
    entries = [
        Entry(study.name, study.path, folders[study.name], study.known.get("subject", "").casefold())
        for study in studies
        if study.name in folders
    ]
    if not entries:
        raise InputError(f"{results} holds no study of {cohort}. Give the cohort that the batch was given.")
    return entries


@app.command()
def compare(
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="The folder of the earlier visit's results.")],
    follow_up: Annotated[Path, typer.Argument(metavar="FOLLOW_UP", help="The folder of the later visit's.")],
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Measure how the walls changed between two analysed visits."""
    from polarwall import comparison
    from polarwall.comparison.writing import conclusions

    compared = comparison.compare(baseline, follow_up, output, overwrite=overwrite)
    for line in conclusions(compared):
        typer.echo(line.replace("−", "-").replace("–", "-"))  # Windows cannot write a true minus to a pipe.
    for warning in compared.warnings:
        typer.echo(f"Warning: {warning}")
    typer.echo(f"Results are in {output}")
