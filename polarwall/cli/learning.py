"""The commands that take labelled scans."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polarwall.cli.common import Bundle, Output, Overwrite, Where, app
from polarwall.settings import Device

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder for each case, with its scan and its labels.")]


class Network(StrEnum):
    POLAR = "polar"
    DETECTOR = "detector"
    DISTANCE = "distance"
    TRIPLET = "triplet"
    ALL = "all"


@app.command()
def train(
    data: Data,
    output: Output,
    steps: Annotated[int | None, typer.Option(min=1, max=10**7, metavar="N", help="For each network.")] = None,
    network: Annotated[list[Network], typer.Option(help="Which to train. Repeat it for several.")] = [Network.POLAR],  # noqa: B006
    bundle: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Start from these weights.")] = None,
    from_nothing: Annotated[bool, typer.Option("--from-nothing", help="Start from random weights.")] = False,
    labelled_share: Annotated[
        float | None, typer.Option(min=0.01, max=1, metavar="SHARE", help="Of each batch. The rest is simulated.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only show what was found.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune on labelled scans, and write a bundle."""
    from polarwall.training import running

    running.train(
        data,
        output,
        networks=[name.value for name in Network if name != Network.ALL and {name, Network.ALL} & set(network)],
        steps=steps,
        bundle=bundle,
        from_nothing=from_nothing,
        labelled_share=labelled_share,
        check=check,
        overwrite=overwrite,
        say=typer.echo,
    )


@app.command()
def evaluate(
    data: Data, output: Output, bundle: Bundle = None, device: Where = Device.AUTO, overwrite: Overwrite = False
) -> None:
    """Score the networks against labelled scans."""
    from polarwall import console
    from polarwall.evaluation import report, running
    from polarwall.evaluation.labels.summary import describe

    with console.stages() as begin:
        evaluation = running.evaluate(data, output, bundle=bundle, device=device, overwrite=overwrite, progress=begin)
    typer.echo(f"{describe(evaluation.survey)}\n\n{report.table(evaluation)}\n\nResults are in {output}")
