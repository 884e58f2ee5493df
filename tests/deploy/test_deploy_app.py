"""The Deploy application on the real SDK, against the command line."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
import yaml
from necks import usual_study
from pydicom import dcmread
from runs import ROOT, assert_same_outputs, python, require, results_in, succeed
from studies import SHARED, needs_shared

import polarwall
from polarwall.networks.bundles import shipped_bundle
from polarwall.simulation.files import write_study

require("holoscan")
pytestmark = pytest.mark.deploy

APP_YAML = ROOT / "app" / "app.yaml"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deploy") / "study"
    write_study(usual_study(), folder)
    return folder / "dicom"


def assert_as_on_the_command_line(source, folder, *options):
    found = succeed("-m", "app", "-i", source, "-o", folder / "app", "--device", "cpu", *options)
    expected = succeed("-m", "polarwall", "analyze", source, "-o", folder / "cli", *options)
    assert_same_outputs(folder / "app", folder / "cli")
    assert (found.stdout, found.stderr) == (expected.stdout.replace(str(folder / "cli"), str(folder / "app")), "")


def test_a_simulated_study_gives_what_the_command_line_gives(study, tmp_path):
    assert_as_on_the_command_line(study, tmp_path)


@needs_shared
def test_the_real_neck_gives_what_the_command_line_gives(tmp_path):
    assert_as_on_the_command_line(SHARED / "neck" / "t2-flow-void" / "dicom", tmp_path)


def test_a_site_mounts_its_weights_and_settings(study, tmp_path):
    """Run as a container runs it: the folder by its path, and everything else from the environment."""
    bundle = shutil.copytree(shipped_bundle(), tmp_path / "models")
    polar = onnx.load(bundle / "models" / "model.onnx")
    next(fact for fact in polar.metadata_props if fact.key == "trained_on").value = "The site's own scans."
    onnx.save(polar, bundle / "models" / "model.onnx")
    (tmp_path / "app.yaml").write_text(APP_YAML.read_text() + "plane: acquired\n")
    (tmp_path / "out").mkdir()
    paths = {"INPUT": study, "OUTPUT": tmp_path / "out", "MODEL": bundle, "CONFIG": tmp_path / "app.yaml"}
    succeed(ROOT / "app", cwd=tmp_path, **{f"HOLOSCAN_{name}_PATH": path for name, path in paths.items()})
    results = results_in(tmp_path / "out")
    assert results["weights"]["trained_on"] == "The site's own scans."
    assert results["settings"]["plane"] == "acquired"


def test_given_centres_give_what_the_command_line_gives(study, tmp_path):
    polarwall.analyze(polarwall.read(study)).save(tmp_path / "first")
    assert_as_on_the_command_line(study, tmp_path, "--centres", tmp_path / "first" / "sections.csv")


def empty(study, folder):
    folder.mkdir()
    return []


def blank(study, folder):
    folder.mkdir()
    for path in study.iterdir():
        image = dcmread(path)
        image.PixelData = (image.pixel_array * 0 + 100).tobytes()
        image.save_as(folder / path.name)
    return []


def misspelt_setting(study, folder):
    folder.symlink_to(study)
    folder.with_suffix(".yaml").write_text("plain: acquired")
    return ["--settings", folder.with_suffix(".yaml")]


@pytest.mark.parametrize("prepare", [empty, blank, misspelt_setting])
def test_a_refusal_is_that_of_the_command_line_and_leaves_nothing(study, tmp_path, prepare):
    options = ["-o", tmp_path / "out", *prepare(study, tmp_path / "in")]
    (tmp_path / "out").mkdir()
    found = python("-m", "app", "-i", tmp_path / "in", *options)
    assert not list((tmp_path / "out").iterdir())
    expected = python("-m", "polarwall", "analyze", tmp_path / "in", *options)
    assert expected.returncode in (3, 4)
    assert (found.returncode, found.stdout, found.stderr) == (expected.returncode, "", expected.stderr)


def test_a_site_can_ask_for_a_notice_of_a_refusal(study, tmp_path):
    blank(study, tmp_path / "in")
    (tmp_path / "site.yaml").write_text("refusal_notice: true")
    done = python("-m", "app", "-i", tmp_path / "in", "-o", tmp_path / "out", "--settings", tmp_path / "site.yaml")
    assert done.returncode in (3, 4)
    notice = dcmread(tmp_path / "out" / "dicom" / "notice001.dcm")
    assert done.stderr.removeprefix("polarwall: ").strip() in notice.ImageComments
    assert notice.StudyInstanceUID == dcmread(next(study.iterdir())).StudyInstanceUID


def test_missing_weights_are_refused_and_not_replaced_by_the_shipped_ones(study, tmp_path):
    done = python("-m", "app", "-i", study, "-o", tmp_path / "out", HOLOSCAN_MODEL_PATH=tmp_path / "unmounted")
    assert done.returncode == 3
    assert "unmounted" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("device", "gpus"), [("gpu", 1), ("cpu", 0)])
def test_the_manifests_follow_app_yaml_and_suit_the_runner(tmp_path, device, gpus):
    from holoscan_cli.common.utils import get_requested_gpus

    succeed("container/manifests.py", "app", device, tmp_path)
    application, package = (json.loads((tmp_path / name).read_text()) for name in ("app.json", "pkg.json"))
    assert application["version"] == package["version"] == polarwall.__version__
    assert package["resources"]["memory"] == yaml.safe_load(APP_YAML.read_text())["resources"]["memory"]
    assert get_requested_gpus(package) == gpus
    dockerfile = (ROOT / "Dockerfile").read_text()
    for name in ("APPLICATION", "CONFIG_PATH", "INPUT_PATH", "MODEL_PATH", "OUTPUT_PATH"):
        path = Path(application["workingDirectory"], application["environment"][f"HOLOSCAN_{name}"])
        assert f"HOLOSCAN_{name}={path}" in dockerfile.split()
