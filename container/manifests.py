"""Writes a MAP's app.json and pkg.json from app.yaml, as `monai-deploy package` does.

python container/manifests.py APP_FOLDER gpu|cpu OUT_FOLDER
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path

from holoscan_cli.packager.config_reader import ApplicationConfiguration
from holoscan_cli.packager.parameters import PackageBuildParameters

GPU_RESOURCES = ("gpu", "gpuMemory")


def write_manifests(app: Path, device: str, folder: Path) -> None:
    config, build = ApplicationConfiguration(), PackageBuildParameters()
    config.read(app / "app.yaml")
    build.application = app
    application, package = config.populate_app_manifest(build), config.populate_package_manifest(build)
    application.sdk, application.sdk_version = "monai-deploy", version("monai-deploy-app-sdk")
    package.models = {config.title(): package.model_root}
    package.platform_config = "dgpu"  # The only kind that x86-64 has, with a GPU or without.
    if device == "cpu":
        package.resources = {name: need for name, need in package.resources.items() if name not in GPU_RESOURCES}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.json").write_text(json.dumps(application.data, indent=2))
    (folder / "pkg.json").write_text(json.dumps(package.data, indent=2))


if __name__ == "__main__":
    write_manifests(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
