"""The command that traces trees of vessels."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from polarwall.cli.common import Bundle, Output, Overwrite, Series, app
from polarwall.core.errors import InputError
from polarwall.vessel_tree import Vessels

Image = Annotated[
    Path, typer.Argument(metavar="IMAGE", help="A fundus photograph, a 3D scan, a vessel map, or a folder of them.")
]
Disc = Annotated[
    str | None, typer.Option(metavar="COLUMN,ROW,DIAMETER", help="The optic disc, in place of the one found.")
]
Start = Annotated[
    str | None, typer.Option(metavar="POINT", help="Only the tree through COLUMN,ROW, or X,Y,Z in LPS mm.")
]


def point_from(text: str | None, option: str = "--start") -> list[float] | None:
    """The numbers of a point, as they are typed or pasted from a viewer."""
    if text is None:
        return None
    try:
        point = [float(word) for word in text.replace("−", "-").strip("()[] ").replace(",", " ").split()]
    except ValueError:
        point = []
    if not point or not all(map(math.isfinite, point)):
        raise typer.BadParameter(
            f"{text!r} is no point. Write numbers and commas, as in 12.5,-30,4", None, None, option
        )
    return point


def _size(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("Give a number above 0.")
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
    bone_hu: Annotated[
        float | None, typer.Option(metavar="HU", callback=_size, help="In CT, bone is above this. By default 800.")
    ] = None,
    disc: Disc = None,
    series: Series = None,
    bundle: Bundle = None,
    overwrite: Overwrite = False,
) -> None:
    """Trace vessels as trees; write a mask, branches and centrelines."""
    places = {"start": point_from(start), "disc": point_from(disc, "--disc")}
    from polarwall.vessel_tree.running import images_in

    options: dict[str, Any] = {"vessels": vessels, "series": series, "bundle": bundle}
    options |= {"pixel_mm": pixel_mm, "voxel_mm": voxel_mm, "bone_hu": bone_hu}
    if images := images_in(source):
        if len(images) > 1 and any(places.values()):
            raise InputError(f"{source} holds {len(images)} images. Give one of them, or leave out --start and --disc.")
        _trace_all(images, output, overwrite=overwrite, **places, **options)
    else:
        _trace_one(source, output, overwrite=overwrite, **places, **options)


def _trace_one(source: Path, output: Path, **options: Any) -> None:
    from polarwall import console
    from polarwall.vessel_tree import running

    with console.stages() as begin:
        trees = running.trace(source, output, progress=begin, **options)
    console.show_series(trees.tracing.subject.source)
    figures = "Trees: {trees}. Branches: {branches}. Length: {length:.0f} {unit}. The vessels are {vessels}."
    typer.echo(f"{figures.format(**trees.summary)}\nResults are in {output}. Open tree.html there to check them.")


def _trace_all(images: list[Path], output: Path, **options: Any) -> None:
    from polarwall import console
    from polarwall.vessel_tree import running

    with console.stages() as begin:
        rows = running.trace_all(images, output, progress=begin, **options)
    refused = [row for row in rows if row["problem"]]
    for row in refused:
        typer.echo(f"{row['image']}: {row['problem']}")
    typer.echo(f"Traced {len(rows) - len(refused)} of {len(rows)} images. Their table is {output / running.TABLE}")
