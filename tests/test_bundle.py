"""The bundle, through MONAI's own tools."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from necks import usual_study
from runs import ROOT, contours_mm, files_in, require, results_in, succeed
from studies import oblique_scan, turned

import polarwall
from polarwall.core.geometry import Grid
from polarwall.core.resampling import ON_CPU
from polarwall.localisation.stack import axial_stack
from polarwall.networks.bundles import NETWORKS, definition_key, shipped_bundle, weights_name
from polarwall.networks.engine import load_networks
from polarwall.outputs.saved import read_results
from polarwall.settings import Plane, Settings
from polarwall.simulation.files import write_study

require("torch", "ignite")

import monai.bundle  # noqa: E402
import onnxruntime  # noqa: E402
import torch  # noqa: E402

from polarwall.networks.in_torch import TorchSampler, in_torch  # noqa: E402

BUNDLE = shipped_bundle()
METADATA, DEFINITIONS, INFERENCE = (
    str(BUNDLE / "configs" / name) for name in ("metadata.json", "networks.yaml", "inference.yaml")
)
SCHEMA = Path(__file__).with_name("bundle_schema.json")
SIZES = {"n": 3, "p": 2}  # For the variables in the metadata's shapes.
TOLERANCE_MM = 0.01


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Of the bundle, as the working folder."""
    monkeypatch.chdir(shutil.copytree(BUNDLE, tmp_path / "copy"))
    return tmp_path / "copy"


def data_format(name):
    return json.loads(Path(METADATA).read_text())["network_data_format" if name == "polar" else f"{name}_data_format"]


def shape_of(tensor):
    return (tensor["num_channels"], *(eval(str(size), dict(SIZES)) for size in tensor["spatial_shape"]))


@pytest.mark.parametrize("bundle", ["bundle", "tracer_bundle"])
def test_the_metadata_verifies_and_requires_polarwall(bundle):
    monai.bundle.verify_metadata(ROOT / bundle / "configs" / "metadata.json", SCHEMA)
    loaded = monai.bundle.ConfigParser.load_config_file(ROOT / bundle / "configs" / "metadata.json")
    assert loaded["required_packages_version"] == {"polarwall": polarwall.__version__}


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_takes_and_gives_what_the_metadata_says(copy, name):
    described = {"_meta_#network_data_format": data_format(name)}
    files = "configs/metadata.json", "configs/inference.yaml"
    monai.bundle.verify_net_in_out(definition_key(name), *files, "cpu", **SIZES, **described)


def test_the_tracer_takes_and_gives_what_its_metadata_says():
    configs = ROOT / "tracer_bundle" / "configs"
    monai.bundle.verify_net_in_out("network_def", str(configs / "metadata.json"), str(configs / "train.yaml"), "cpu")


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_loads_and_scripts_through_monai_and_matches_its_export(copy, name):
    parser = monai.bundle.ConfigParser()
    parser.read_config("configs/inference.yaml")
    untrained, weights = parser.get_parsed_content(definition_key(name)), f"models/{weights_name(name)}"
    assert (copy / weights).is_file()  # MONAI would try to download it.
    named = {} if name == "polar" else {"model_file": weights}
    module = monai.bundle.load(copy.name, untrained, bundle_dir=copy.parent, device="cpu", **named)
    monai.bundle.ckpt_export(definition_key(name), config_file="configs/inference.yaml", ckpt_file=weights)

    image = np.random.default_rng(0).random((2, *shape_of(data_format(name)["inputs"]["image"])), np.float32)
    with torch.no_grad():
        found, scripted = (each(torch.from_numpy(image)) for each in (module.eval(), torch.jit.load("models/model.ts")))
    inputs = {"image": image} | ({"pose": np.zeros((2, 3), np.float32)} if name == "polar" else {})
    (exported,) = onnxruntime.InferenceSession((copy / weights).with_suffix(".onnx")).run(None, inputs)
    assert found.shape == (2, *shape_of(data_format(name)["outputs"]["pred"]))
    np.testing.assert_allclose(found, exported, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(found, scripted, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("workflow", ["inference", "train"])
def test_each_workflow_has_the_standard_properties(copy, workflow):
    few = {"necks": 1, "simulators": 0, "batch_size": 1} if workflow == "train" else {}
    configured = monai.bundle.ConfigWorkflow(f"configs/{workflow}.yaml", workflow_type=workflow, **few)
    configured.initialize()
    assert configured.check_properties() == []


def test_the_evaluate_config_scores_the_polar_network(copy):
    workflow = monai.bundle.ConfigWorkflow("configs/evaluate.yaml", necks=3, device="cpu")
    workflow.initialize()
    workflow.run()
    assert 0.8 < workflow.parser.get_parsed_content("validate::evaluator").state.metrics["val_wall_dice"] < 1


def assert_same_analysis(found, expected):
    assert files_in(found) == files_in(expected)
    assert results_in(found)["settings"] == results_in(expected)["settings"]
    assert results_in(found)["weights"] == results_in(expected)["weights"]
    assert contours_mm(found).shape == contours_mm(expected).shape
    assert np.linalg.norm(contours_mm(found) - contours_mm(expected), axis=-1).max() <= TOLERANCE_MM


def test_torch_and_onnx_give_the_same_contours(tmp_path):
    scan, networks = usual_study().scan, load_networks(device="cpu")
    polarwall.analyze(scan, bundle=networks).save(tmp_path / "onnx")
    polarwall.analyze(scan, bundle=in_torch(networks, BUNDLE, "cpu")).save(tmp_path / "torch")
    assert_same_analysis(tmp_path / "torch", tmp_path / "onnx")


def test_monai_runs_a_whole_analysis(tmp_path):
    write_study(usual_study(), tmp_path / "2024")
    polarwall.analyze(polarwall.read(tmp_path / "2024"), device="cpu").save(tmp_path / "expected")
    options = ["--config_file", INFERENCE, "--bundle_root", BUNDLE, "--device", "cpu"]
    succeed("-m", "monai.bundle", "run", *options, "--input", "2024", "--output_dir", "found", cwd=tmp_path)
    assert_same_analysis(tmp_path / "found", tmp_path / "expected")


def test_inference_takes_a_sites_settings_and_names_the_weights_that_ran(copy):
    write_study(usual_study(), copy / "study")
    (copy / "site.yaml").write_text("plane: acquired")
    weights = torch.load("models/model.pt")
    weights["unet.head.bias"] += 1
    torch.save(weights, "models/model.pt")
    monai.bundle.run(config_file="configs/inference.yaml", input="study", settings_file="site.yaml", device="cpu")
    assert read_results("out").settings == Settings(plane=Plane.ACQUIRED)
    assert read_results("out").weights.sha256 != load_networks(copy, "cpu").weights.sha256


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((2, 0, 1), (1, 0, 1))])
def test_torch_resamples_as_the_cpu_does_within_a_scan_and_beyond_it(order, flips):
    scan, sampler = turned(oblique_scan((22, 18, 16), (0.6, 0.7, 0.9)), order, flips), TorchSampler("cpu")
    axes = oblique_scan(degrees=(40, 10, -70)).grid.axes
    grids = [Grid.around(centre, axes, 0.5, (1, 30, 40)) for centre in ((0, 0, 0), (3, -2, 5))]
    assert np.abs(sampler.planes(scan, grids) - ON_CPU.planes(scan, grids)).max() < 0.05
    assert np.abs(axial_stack(scan, sampler).voxels - axial_stack(scan).voxels).max() < 0.05
