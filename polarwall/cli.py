"""The command line. Each command imports what it needs, so that --help is instant."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polarwall import __version__
from polarwall.errors import InputError, NoArteryError
from polarwall.settings import Device, Plane, Settings, load_settings

DEMO_SEED = 1

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Input = Annotated[
    Path, typer.Argument(metavar="INPUT", help="A DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file.")
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote there.")]
SettingsFile = Annotated[Path | None, typer.Option("--settings", metavar="FILE", help="A site's YAML settings.")]
Series = Annotated[str | None, typer.Option(metavar="NUMBER|UID", help="In place of the automatic choice.")]
Centres = Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV of lumen centres to outline.")]
Where = Annotated[Device, typer.Option(help="Where the networks run.")]


class Protocol(StrEnum):
    TWO_D = "2d"
    MERGE = "merge"
    SPACE = "space"


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"polarwall {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Carotid lumen and wall contours from black-blood MRI. For research use only."""


@app.command()
def analyze(
    source: Input,
    output: Output,
    series: Series = None,
    centres: Centres = None,
    plane: Annotated[Plane | None, typer.Option(help="Measure across the artery (default) or in axial slices.")] = None,
    settings_file: SettingsFile = None,
    bundle: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Other weights than the shipped ones.")] = None,
    device: Where = Device.AUTO,
    overwrite: Overwrite = False,
) -> None:
    """Outline both carotids; write tables, labels, SEG and SR."""
    from polarwall import console, outputs, pipeline, reading

    settings = _settings(settings_file)
    settings = replace(settings, plane=plane or settings.plane)
    outputs.check_destination(output, overwrite)
    with console.stages() as begin:
        begin("Reading the scan")
        scan = reading.read(source, series, settings)
        analysis = pipeline.analyze(scan, centres, settings=settings, bundle=bundle, device=device, progress=begin)
        begin("Writing the results")
        analysis.save(output, overwrite=overwrite)
    console.show_analysis(analysis, output)


@app.command()
def demo(output: Output = Path("polarwall-demo"), overwrite: Overwrite = False) -> None:
    """Simulate a study, analyse it, and score the result."""
    from polarwall import console, outputs, pipeline, reading
    from polarwall.evaluation.scoring import score
    from polarwall.simulation.files import write_study
    from polarwall.simulation.study import simulate

    outputs.check_destination(output, overwrite)
    with console.stages() as begin:
        begin("Simulating a neck")
        study = simulate(Protocol.TWO_D, DEMO_SEED)
        write_study(study, output / "study", overwrite=overwrite)
        analysis = pipeline.analyze(reading.read(output / "study" / "dicom"), progress=begin)
        begin("Writing the results")
        analysis.save(output, overwrite=overwrite)
    console.show_analysis(analysis, output)
    console.show_score(score(analysis.arteries, study.truth, study.lumens_mm))


@app.command()
def inspect(source: Input, settings_file: SettingsFile = None) -> None:
    """List each series, and why it can or cannot be analysed."""
    from polarwall.reading import inventory

    inventory.print_inventory(inventory.inspect(source, _settings(settings_file)))


@app.command()
def simulate(
    output: Output,
    protocol: Annotated[Protocol, typer.Option(help="The kind of scan.")] = Protocol.TWO_D,
    count: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many studies.")] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Another gives other necks.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write simulated studies as DICOM, each with its exact contours."""
    from polarwall import console
    from polarwall.simulation import files, study

    folders = [output / study.name_of(protocol, seed, case) for case in range(count)]
    for folder in folders:
        files.check_free(folder, overwrite)
    for case, folder in enumerate(folders):
        with console.stages() as begin:
            begin(f"Simulating study {case + 1} of {count}")
            files.write_study(study.simulate(protocol, seed, case), folder, overwrite=overwrite)
        typer.echo(folder)


def _settings(path: Path | None) -> Settings:
    return Settings() if path is None else load_settings(path)


def main() -> None:
    run(app, "polarwall")


def run(commands: typer.Typer, name: str) -> None:
    """A refusal ends the program with its message and its status."""
    try:
        commands(prog_name=name)
    except (InputError, NoArteryError) as refusal:
        typer.echo(f"polarwall: {refusal}", err=True)
        sys.exit(refusal.exit_status)
