"""The command line. Each command imports what it needs, so that --help is instant."""

import sys

import typer

from polarwall.cli import analysing, cohorts, learning, reviewing, tracing  # noqa: F401  Each adds its commands.
from polarwall.cli.common import app
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.process import collect_garbage_less_often


def main() -> None:
    run(app, "polarwall")


def run(commands: typer.Typer, name: str) -> None:
    """A refusal ends the program with its message and its status."""
    collect_garbage_less_often()
    try:
        commands(prog_name=name)
    except (InputError, NoArteryError) as refusal:
        typer.echo(f"polarwall: {refusal}", err=True)
        sys.exit(refusal.exit_status)
