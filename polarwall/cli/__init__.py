"""The command line. Each command imports what it needs, so that --help is instant."""

import atexit
import gc
import sys

import typer

from polarwall.cli import analysing, cohorts, learning, reviewing, tracing  # noqa: F401  Each adds its commands.
from polarwall.cli.common import app
from polarwall.errors import InputError, NoArteryError

ALLOCATIONS_BETWEEN_SWEEPS = 100_000  # At Python's 700, sweeping the libraries' tables takes a tenth of a run.


def main() -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_SWEEPS)
    atexit.register(gc.freeze)  # Nor are they swept on the way out.
    run(app, "polarwall")


def run(commands: typer.Typer, name: str) -> None:
    """A refusal ends the program with its message and its status."""
    try:
        commands(prog_name=name)
    except (InputError, NoArteryError) as refusal:
        typer.echo(f"polarwall: {refusal}", err=True)
        sys.exit(refusal.exit_status)
