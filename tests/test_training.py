"""The bundle's configs train each network, resume, and export a bundle that analysis takes."""

import subprocess
import sys

import numpy as np
import pytest
from necks import sections_of, straight_tube, write_centres

from polarwall import analyze
from polarwall.networks.engine import NETWORKS, shipped_bundle

torch = pytest.importorskip("torch")
CONFIGS = shipped_bundle() / "configs"


def run_bundle(configs, **options):
    flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
    files = str([str(CONFIGS / f"{name}.yaml") for name in configs])
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", files, *flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return run.stdout


def train(folder, name, steps, **more):
    options = {"necks": 6, "batch_size": 6, "epoch_length": 2, "learning_rate": 1e-4} | more
    return run_bundle(["networks", "train"], name=name, output_dir=folder, steps=steps, **options)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_trains_from_its_config(runs, name):
    shipped = shipped_bundle() / "models" / f"{name}.pt"
    assert f"{name}: step 4," in train(runs, name, 4, start_from=shipped)
    before, after = (torch.load(path) for path in (shipped, runs / "models" / f"{name}.pt"))
    assert all(value.isfinite().all() for value in after.values())
    assert not all(torch.equal(before[key], after[key]) for key in before)


def test_a_run_resumes_and_exports_to_a_bundle_that_analysis_takes(tmp_path):
    train(tmp_path, "polar", 2, start_from=shipped_bundle() / "models" / "polar.pt")
    log = train(tmp_path, "polar", 6)
    assert "after step 2" in log
    assert ("step 2," in log, "step 6," in log) == (False, True)

    run_bundle(["export"], output_dir=tmp_path)
    scan, middle, _ = straight_tube((2, 0.3, 0.35), length_mm=2)
    centres = write_centres(tmp_path / "centres.csv", [middle])
    shipped, tuned = analyze(scan, centres), analyze(scan, centres, bundle=tmp_path)
    assert tuned.weights.sha256 != shipped.weights.sha256
    assert 0 < np.abs(sections_of(tuned)[0].outer_mm - sections_of(shipped)[0].outer_mm).max() < 0.3


def test_training_radii_follow_a_centre_that_is_off():
    from polarwall.networks.polar import ray_vectors
    from polarwall.training.outlining import radii_from

    pose = torch.tensor([[1.2, -0.7, 0.4]])
    radii = radii_from(torch.tensor([3.0, 4.5])[None, :, None].expand(1, 2, 96), pose)[0]
    points = pose[0, :2] + radii[..., None] * ray_vectors(pose[:, 2])
    assert points.norm(dim=-1).numpy() == pytest.approx(np.repeat([[3], [4.5]], 64, axis=1), abs=0.005)


def test_the_shipped_weights_total_at_most_15_mb():
    assert 0 < sum(path.stat().st_size for path in (shipped_bundle() / "models").iterdir()) <= 15e6
