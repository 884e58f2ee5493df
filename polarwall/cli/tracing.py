"""The command that traces trees of vessels."""

import math
from pathlib import Path
from typing import Annotated

import typer

from polarwall.cli.common import Bundle, Output, Overwrite, Series, app
from polarwall.core.errors import InputError
from polarwall.vessel_tree import Vessels

Image = Annotated[Path, typer.Argument(metavar="IMAGE", help="A fundus photograph, or a 3D scan as `analyze` takes.")]
Start = Annotated[
    str | None, typer.Option(metavar="POINT", help="Only the tree through COLUMN,ROW, or X,Y,Z in LPS mm.")
]


def point_from(text: str | None) -> list[float] | None:
    """The numbers of a --start, as they are typed or pasted from a viewer."""
    if text is None:
        return None
    try:
        point = [float(word) for word in text.replace("−", "-").strip("()[] ").replace(",", " ").split()]
    except ValueError:
        point = []
    if not point or not all(map(math.isfinite, point)):
        raise typer.BadParameter(
            f"{text!r} is no point. Write numbers and commas, as in 12.5,-30,4", None, None, "--start"
        )
    return point


def _size(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("Give a size above 0.")
    return value


@app.command()
def trace(
    source: Image,
    output: Output,
    start: Start = None,
    vessels: Annotated[Vessels, typer.Option(help="How they look.")] = Vessels.AUTO,
    pixel_mm: Annotated[
        float | None, typer.Option(metavar="MM", callback=_size, help="A photograph's scale, for results in mm.")
    ] = None,
    voxel_mm: Annotated[
        float | None, typer.Option(metavar="MM", callback=_size, help="Trace a scan in voxels of this size.")
    ] = None,
    series: Series = None,
    bundle: Bundle = None,
    overwrite: Overwrite = False,
) -> None:
    """Trace vessels as trees; write a mask, branches and centrelines."""
    point = point_from(start)
    from polarwall import console
    from polarwall.vessel_tree import model, subject, tracing, writing

    writing.check_destination(output, overwrite)
    with console.stages() as begin:
        begin("Reading the image")
        image = subject.read_subject(source, series, voxel_mm, vessels)
        if pixel_mm and image.dims == 3:
            raise InputError(f"{source} is a scan, which states its own scale. Leave out --pixel-mm.")
        begin("Tracing the vessels")
        traced = tracing.trace(image, point, vessels, model.load_model(image.dims, bundle))
        begin("Writing the results")
        summary = writing.save(traced, output, overwrite, pixel_mm)
    console.show_series(image.source)
    figures = "Trees: {trees}. Branches: {branches}. Length: {length:.0f} {unit}. The vessels are {vessels}."
    typer.echo(f"{figures.format(**summary)}\nResults are in {output}")
