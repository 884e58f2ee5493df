"""The program, and the arguments that several commands take."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from polarwall import __version__
from polarwall.settings import Device, Settings, load_settings


class Command(TyperCommand):
    """Refuses an option with one value that is given twice, where Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                ctx.fail(f"{option.opts[0]} was given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)


class Program(typer.Typer):
    def command(self, name: str | None = None, **options: Any) -> Any:
        return super().command(name, cls=Command, **options)


app = Program(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Input = Annotated[
    Path, typer.Argument(metavar="INPUT", help="A DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file.")
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote there.")]
SettingsFile = Annotated[Path | None, typer.Option("--settings", metavar="FILE", help="A site's YAML settings.")]
Series = Annotated[str | None, typer.Option(metavar="NUMBER|UID", help="In place of the automatic choice.")]
Contrasts = Annotated[
    str, typer.Option(metavar="auto|none|SERIES,...", help="The exam's other series, as in 4,mprage=7,t2=scan.nii.gz.")
]
Centres = Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV of lumen centres to outline.")]
Where = Annotated[Device, typer.Option(help="Where the networks run.")]
Bundle = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Other weights than the shipped ones.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"polarwall {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Carotid lumen and wall contours from black-blood MRI. For research use only."""


def settings_from(path: Path | None) -> Settings:
    return Settings() if path is None else load_settings(path)
