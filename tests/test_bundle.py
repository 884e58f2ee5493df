"""The bundle, through MONAI's own tools."""

import json
from pathlib import Path

import numpy as np
import pytest
from runs import contours_mm, files_in, require, results_in, succeed
from studies import oblique_scan, turned

import polarwall
from polarwall.core.geometry import Grid
from polarwall.core.resampling import ON_CPU
from polarwall.localisation.stack import axial_stack
from polarwall.networks.engine import NETWORKS, load_networks, shipped_bundle
from polarwall.settings import Plane, Settings
from polarwall.simulation.files import write_study
from polarwall.simulation.study import simulate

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


def data_format(name):
    return json.loads(Path(METADATA).read_text())["network_data_format" if name == "polar" else f"{name}_data_format"]


def shape_of(tensor):
    return (tensor["num_channels"], *(eval(str(size), dict(SIZES)) for size in tensor["spatial_shape"]))


def test_the_metadata_verifies():
    monai.bundle.verify_metadata(METADATA, SCHEMA)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_takes_and_gives_what_the_metadata_says(name):
    described = {"_meta_#network_data_format": data_format(name)}
    monai.bundle.verify_net_in_out(f"{name}_def", METADATA, DEFINITIONS, "cpu", **SIZES, **described)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_loads_through_monai_and_matches_its_export(name):
    parser = monai.bundle.ConfigParser()
    parser.read_config(DEFINITIONS)
    untrained, weights = parser.get_parsed_content(f"{name}_def"), f"models/{name}.pt"
    assert (BUNDLE / weights).is_file()  # MONAI would try to download it.
    module = monai.bundle.load(BUNDLE.name, untrained, model_file=weights, bundle_dir=BUNDLE.parent, device="cpu")

    image = np.random.default_rng(0).random((2, *shape_of(data_format(name)["inputs"]["image"])), np.float32)
    with torch.no_grad():
        found = module.eval()(torch.from_numpy(image)).numpy()
    inputs = {"image": image} | ({"pose": np.zeros((2, 3), np.float32)} if name == "polar" else {})
    (exported,) = onnxruntime.InferenceSession(BUNDLE / "models" / f"{name}.onnx").run(None, inputs)
    assert found.shape == (2, *shape_of(data_format(name)["outputs"]["pred"]))
    np.testing.assert_allclose(found, exported, rtol=1e-3, atol=1e-3)


def assert_same_analysis(found, expected):
    assert files_in(found) == files_in(expected)
    assert results_in(found)["settings"] == results_in(expected)["settings"]
    assert contours_mm(found).shape == contours_mm(expected).shape
    assert np.linalg.norm(contours_mm(found) - contours_mm(expected), axis=-1).max() <= TOLERANCE_MM


def test_torch_and_onnx_give_the_same_contours(tmp_path):
    scan, networks = simulate("2d", 2).scan, load_networks(device="cpu")
    polarwall.analyze(scan, bundle=networks).save(tmp_path / "onnx")
    polarwall.analyze(scan, bundle=in_torch(networks, BUNDLE, "cpu")).save(tmp_path / "torch")
    assert_same_analysis(tmp_path / "torch", tmp_path / "onnx")


def test_monai_runs_a_whole_analysis(tmp_path):
    write_study(simulate("2d", 1), tmp_path / "2024")
    polarwall.analyze(polarwall.read(tmp_path / "2024"), device="cpu").save(tmp_path / "expected")
    options = ["--config_file", INFERENCE, "--bundle_root", BUNDLE, "--device", "cpu"]
    succeed("-m", "monai.bundle", "run", *options, "--input", "2024", "--output_dir", "found", cwd=tmp_path)
    assert_same_analysis(tmp_path / "found", tmp_path / "expected")


def test_the_inference_config_takes_a_sites_settings(tmp_path):
    write_study(simulate("2d", 1), tmp_path / "study")
    (tmp_path / "site.yaml").write_text("plane: acquired")
    parser = monai.bundle.ConfigParser()
    parser.read_config(INFERENCE)
    parser.update({"input": str(tmp_path / "study"), "settings_file": str(tmp_path / "site.yaml")})
    parser.update({"bundle_root": str(BUNDLE), "device": "cpu"})
    assert parser.get_parsed_content("analysis").settings == Settings(plane=Plane.ACQUIRED)


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((2, 0, 1), (1, 0, 1))])
def test_torch_resamples_as_the_cpu_does_within_a_scan_and_beyond_it(order, flips):
    scan, sampler = turned(oblique_scan((22, 18, 16), (0.6, 0.7, 0.9)), order, flips), TorchSampler("cpu")
    axes = oblique_scan(degrees=(40, 10, -70)).grid.axes
    grids = [Grid.around(centre, axes, 0.5, (1, 30, 40)) for centre in ((0, 0, 0), (3, -2, 5))]
    assert np.abs(sampler.planes(scan, grids) - ON_CPU.planes(scan, grids)).max() < 0.05
    assert np.abs(axial_stack(scan, sampler).voxels - axial_stack(scan).voxels).max() < 0.05
