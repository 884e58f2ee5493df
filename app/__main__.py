"""python -m app -i IN -o OUT, or in a container python3 /opt/holoscan/app.

The SDK's own parser is not used: it creates the output folder, and refuses in other words than `polarwall analyze`.
"""

import os
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from polarwall import cli, console, outputs
from polarwall.cli import common
from polarwall.networks.engine import load_networks
from polarwall.settings import Device, Settings, load_settings

MANIFEST_NAMES = ("application", "resources")  # What app.yaml holds beside the settings.
INTERRUPTED = 130  # The exit status of `polarwall analyze` after Ctrl-C.

command = common.Program(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@command.command()
def analyze(
    source: Annotated[Path, typer.Option("--input", "-i", envvar="HOLOSCAN_INPUT_PATH", help="One exam.")],
    output: Annotated[Path, typer.Option("--output", "-o", envvar="HOLOSCAN_OUTPUT_PATH", help="Where to write.")],
    bundle: Annotated[
        Path | None, typer.Option("--model", "-m", envvar="HOLOSCAN_MODEL_PATH", help="A polarwall bundle's folder.")
    ] = None,
    settings_file: Annotated[
        Path | None, typer.Option("--settings", "--config", envvar="HOLOSCAN_CONFIG_PATH", help="A site's settings.")
    ] = None,
    series: common.Series = None,
    centres: common.Centres = None,
    device: common.Where = Device.AUTO,
    overwrite: common.Overwrite = False,
) -> None:
    """Find and outline both carotids as a MONAI Deploy application. For research use only."""
    settings = Settings() if settings_file is None else load_settings(settings_file, ignoring=MANIFEST_NAMES)
    outputs.check_destination(output, overwrite)
    os.environ.setdefault("HOLOSCAN_LOG_LEVEL", "OFF")  # It would log each refusal as a crash. Errors are still raised.
    # Holoscan asks for a larger stack, but only Python runs on it here, just as on the command line.
    warnings.filterwarnings("ignore", "Current stack size")
    from app import sdk

    if device == Device.CPU or (device == Device.AUTO and not sdk.has_nvidia_driver()):
        sdk.import_sdk_without_torch()
    from app.chain import CarotidWallApp
    from polarwall.outputs.notice import notifying

    with notifying(source, output) if settings.refusal_notice else nullcontext():
        networks = load_networks(bundle, device)  # After the SDK has imported MONAI, so that `auto` takes any GPU.
        application = CarotidWallApp(source, output, networks, settings, series, centres, overwrite)
        application.run()
    if application.writer.written is None:  # Holoscan catches SIGINT and SIGTERM, and may return as if it were done.
        typer.echo("polarwall: Stopped before the end. Nothing was saved.", err=True)
        raise typer.Exit(INTERRUPTED)
    console.show_analysis(application.writer.written, output)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parents[1]))  # A folder that is run is not importable by its name.
    cli.run(command, "python -m app")
