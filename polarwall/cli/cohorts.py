"""The command that takes many studies."""

from pathlib import Path
from typing import Annotated

import typer

from polarwall.cli.common import Bundle, Output, SettingsFile, Where, app, settings_from
from polarwall.core.errors import InputError
from polarwall.settings import STUDY_TIMEOUT_S, Device


@app.command()
def batch(
    cohort: Annotated[Path, typer.Argument(metavar="COHORT", help="A folder of studies, or a CSV with their paths.")],
    output: Output,
    workers: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="On this machine. By default, one a core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster's, to work there.")] = None,
    settings_file: SettingsFile = None,
    bundle: Bundle = None,
    device: Where = Device.AUTO,
    timeout: Annotated[int, typer.Option(min=1, max=10**6, metavar="SECONDS", help="For a study.")] = STUDY_TIMEOUT_S,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Analyse unchanged studies again, but never corrected ones.")
    ] = False,
) -> None:
    """Analyse a cohort into one table. Run it again to resume or update."""
    if workers and scheduler:
        raise typer.BadParameter("Give --workers or --scheduler, not both.")
    from polarwall.cohort import progress, running

    with progress.Display() as display:
        result = running.batch(
            cohort,
            output,
            workers=workers,
            scheduler=scheduler,
            settings=settings_from(settings_file),
            bundle=bundle,
            device=device,
            timeout_s=timeout,
            overwrite=overwrite,
            begin=display.begin,
            done=display.done,
        )
    typer.echo(progress.summary(result, output))
    if result.failed_throughout:
        causes = f"{output / 'failures.csv'} gives the causes"
        raise InputError(f"No study could be analysed. {causes}, and any earlier tables were kept.")
