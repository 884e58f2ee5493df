"""The commands that take results."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from polarwall.cli.common import Bundle, Contrasts, Output, Overwrite, Series, SettingsFile, app, settings_from
from polarwall.core.errors import InputError

Results = Annotated[Path, typer.Argument(metavar="RESULTS", help="The folder of a batch, or of one study's results.")]


@app.command()
def review(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A scan; or a batch's results, or its cohort.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="The results of that scan or cohort.")
    ] = None,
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
    from polarwall.review import batches, reads, routes, server, start
    from polarwall.review.session import Session, sole_use
    from polarwall.review.worklist import Options, Worklist

    def announce(address: str) -> None:
        typer.echo(f"Review at {address}\nEdits are saved as you make them. Ctrl+C stops, and this command resumes.")

    if not (output or batches.is_batch(source)):
        context.fail("Missing option '--output' / '-o'. Only a batch's folder of results needs none.")
    output = output or source
    reader, networks = start.reader_name(reader), load_networks(bundle)
    if batches.is_batch(output):
        if series or settings_file or contrasts != "auto":
            remedy = "Leave out --series and --settings, and --contrasts."
            raise InputError(f"A batch's studies keep their series and settings. {remedy}")
        entries = batches.worklist_entries(output, None if source == output else source)
        worklist = Worklist(entries, output, networks, reader, Options(blind, independent, paired))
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
    from polarwall.review.batches import study_folders

    found = measure_agreement(study_folders(results), output, overwrite)
    typer.echo("\n".join([*summary_lines(found), f"Results are in {output}"]))


@app.command()
def final(
    results: Results,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Whose read becomes the result.")],
    study: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this study. May be repeated.")] = None,
) -> None:
    """Make one reader's independent read the result of each study."""
    _require_extra()
    from polarwall.review.batches import is_batch, study_folders
    from polarwall.review.reads import check_can_be_final, make_final

    studies = study_folders(results)
    if unknown := set(study or ()) - set(studies):
        raise InputError(f"{results} has no study named {min(unknown)}. Give a name from its index.html.")
    chosen = [folder for name, folder in studies.items() if not study or name in study]
    for folder in chosen:  # So that a refusal changes none of them.
        check_can_be_final(folder, reader)
    for folder in chosen:
        make_final(folder, reader)
    typer.echo(f"The read of {reader} is now final in {len(chosen)} of {len(studies)} studies.")
    if is_batch(results):
        typer.echo("Run `polarwall batch` again to bring the tables up to date.")


def _require_extra() -> None:
    if not (find_spec("flask") and find_spec("filelock")):
        raise InputError('Reviewing needs Flask and filelock. In a clone of polarwall, run: pip install ".[review]"')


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
