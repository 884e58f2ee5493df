"""The commands that take results."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from polarwall.cli.common import Bundle, Input, Output, Overwrite, Series, SettingsFile, app, settings_from
from polarwall.core.errors import InputError


@app.command()
def review(
    source: Input,
    output: Output,
    reader: Annotated[str | None, typer.Option(metavar="NAME", help="For the record. By default, your login.")] = None,
    series: Series = None,
    settings_file: SettingsFile = None,
    bundle: Bundle = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="On this machine. 0 is any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, or only print its address.")] = True,
) -> None:
    """Correct the contours in a browser, analysing first if need be."""
    if not (find_spec("flask") and find_spec("filelock")):
        raise InputError('Reviewing needs Flask and filelock. In a clone of polarwall, run: pip install ".[review]"')
    from polarwall import console
    from polarwall.networks.engine import load_networks
    from polarwall.review import server, start
    from polarwall.review.session import Session, sole_use

    def announce(address: str) -> None:
        typer.echo(f"Review at {address}\nEdits are saved as you make them. Ctrl+C stops, and this command resumes.")

    reader = start.reader_name(reader)
    settings, networks = settings_from(settings_file) if settings_file else None, load_networks(bundle)
    with console.stages() as begin:
        scan = start.scan_with_results(source, output, series, settings, networks, begin)
    with sole_use(output):
        session = Session(output, scan, networks, reader)
        server.serve(session, port, browser, announce)
    if session.finished:
        console.show_analysis(session.finished, output)
    elif session.edits:
        typer.echo(f"Your edits are saved, but the outputs in {output} change only when you finish the review.")


@app.command()
def compare(
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="The folder of the earlier visit's results.")],
    follow_up: Annotated[Path, typer.Argument(metavar="FOLLOW_UP", help="The folder of the later visit's.")],
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Measure how the walls changed between two analysed visits."""
    from polarwall import comparison
    from polarwall.comparison.writing import NO_FINDING, sentence

    compared = comparison.compare(baseline, follow_up, output, overwrite=overwrite)
    for line in [sentence(compared, stretch) for stretch in compared.findings] or [NO_FINDING]:
        typer.echo(line.replace("−", "-"))  # Windows cannot write a true minus to a pipe.
    for warning in compared.warnings:
        typer.echo(f"Warning: {warning}")
    typer.echo(f"Results are in {output}")
