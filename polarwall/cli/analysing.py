"""The commands that take or make one scan."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polarwall.cli.common import (
    Bundle,
    Centres,
    Contrasts,
    Input,
    Output,
    Overwrite,
    Series,
    SettingsFile,
    Where,
    app,
    settings_from,
)
from polarwall.cli.tracing import point_from
from polarwall.core.errors import InputError
from polarwall.core.quality import Quality
from polarwall.exchange import ExportFormat
from polarwall.settings import Device, Plane

DEMO_SEED = 1


class Hand(StrEnum):
    """`artery.Side`, without the wait for NumPy."""

    RIGHT = "right"
    LEFT = "left"


class Protocol(StrEnum):
    TWO_D = "2d"
    MERGE = "merge"
    SPACE = "space"


@app.command()
def analyze(
    source: Input,
    output: Output,
    series: Series = None,
    contrasts: Contrasts = "auto",
    centres: Centres = None,
    start: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Follow the artery through this point, in LPS mm, instead.")
    ] = None,
    contours: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Measure these instead: CASCADE, a label map or a SEG.")
    ] = None,
    side: Annotated[Hand | None, typer.Option(help="Of the artery at --start, or of --contours.")] = None,
    plane: Annotated[Plane | None, typer.Option(help="Measure across the artery (default) or in axial slices.")] = None,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="A name for the study, in its report.")] = None,
    settings_file: SettingsFile = None,
    bundle: Bundle = None,
    device: Where = Device.AUTO,
    overwrite: Overwrite = False,
) -> None:
    """Outline both carotids, or one artery; write tables, labels, SEG and SR."""
    from polarwall import console, inputs, outputs, pipeline, results
    from polarwall.core.side_by_side import side_by_side

    point, settings = point_from(start), settings_from(settings_file)
    settings = replace(settings, plane=plane or settings.plane)
    if contours and (centres or start or bundle):
        raise InputError("--contours are measured as they are. Leave out --centres, --start and --bundle.")
    outputs.check_destination(output, overwrite)
    with console.stages() as begin:
        if contours:
            from polarwall.exchange.importing import measure_contours

            analysis = measure_contours(
                source, contours, series=series, side=side, settings=settings, contrasts=contrasts, progress=begin
            )
        else:
            begin("Reading the scan")
            scan = inputs.read(source, series, settings, contrasts=contrasts)
            analysis = pipeline.analyze(
                scan, centres, start=point, side=side, settings=settings, bundle=bundle, device=device, progress=begin
            )
        begin("Writing the results")
        analysis = replace(analysis, label=label)
        results.save(analysis, output, overwrite=overwrite, both=side_by_side)
    console.show_analysis(analysis, output)


@app.command()
def export(
    source: Input,
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="The folder that `analyze` wrote for it.")],
    output: Output,
    kind: Annotated[ExportFormat, typer.Option("--format", help="Surfaces, 3D Slicer's labels, or contours.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a result as STL, for 3D Slicer or for CASCADE."""
    from polarwall.exchange import exporting

    for warning in exporting.export(source, result, kind, output, overwrite=overwrite):
        typer.echo(f"Warning: {warning}")
    typer.echo(f"The files are in {output}")


@app.command()
def demo(output: Output = Path("polarwall-demo"), overwrite: Overwrite = False) -> None:
    """Simulate an exam, analyse it, and score the result."""
    from polarwall import console, inputs, outputs, pipeline
    from polarwall.evaluation.scored import mean_scores
    from polarwall.simulation.exam.files import write_exam
    from polarwall.simulation.exam.study import simulate_exam

    outputs.check_destination(output, overwrite)
    with console.stages() as begin:
        begin("Simulating a neck")
        exam = simulate_exam(Protocol.TWO_D, DEMO_SEED)
        write_exam(exam, output / "study", overwrite=overwrite)
        analysis = pipeline.analyze(inputs.read(output / "study" / "dicom"), progress=begin)
        begin("Writing the results")
        analysis.save(output, overwrite=overwrite)
    console.show_analysis(analysis, output)
    console.show_scores(mean_scores(analysis.arteries, exam.study.truth))


@app.command()
def inspect(source: Input, settings_file: SettingsFile = None) -> None:
    """List each series, and why it can or cannot be analysed."""
    from polarwall.inputs import shows_dark_carotids
    from polarwall.reading import inventory

    inventory.print_inventory(inventory.inspect(source, settings_from(settings_file), shows_dark_carotids))


@app.command()
def simulate(
    output: Output,
    protocol: Annotated[Protocol, typer.Option(help="The kind of scan.")] = Protocol.TWO_D,
    count: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many necks.")] = 1,
    visits: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How often each is scanned.")] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Another gives other necks.")] = 0,
    quality: Annotated[Quality, typer.Option(help="Like patients, or far more varied.")] = Quality.CLINICAL,
    exam: Annotated[bool, typer.Option("--exam", help="With five more contrasts, and plaque components.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write simulated studies as DICOM, each with its exact contours."""
    from polarwall import console
    from polarwall.simulation import running

    with console.stages() as begin:
        folders = running.simulate(
            output,
            protocol,
            count=count,
            visits=visits,
            seed=seed,
            quality=quality,
            exam=exam,
            overwrite=overwrite,
            progress=begin,
        )
    typer.echo("\n".join(map(str, folders)))
