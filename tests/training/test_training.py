"""The bundle's configs train each network, and export a bundle that analysis takes."""

import shutil

import numpy as np
import pytest
from necks import sections_of, straight_tube, write_centres
from runs import ROOT, require

from polarwall import analyze
from polarwall.networks.bundles import NETWORKS, shipped_bundle, weights_path
from polarwall.networks.engine import load_networks
from polarwall.networks.shapes import PATCH_CONTEXT, PATCH_PIXELS, RAYS

require("torch", "ignite")

import monai.bundle  # noqa: E402
import torch  # noqa: E402

from polarwall.networks.in_torch import load_module  # noqa: E402
from polarwall.networks.muon import Muon  # noqa: E402
from polarwall.networks.paper import CartesianUNet, square_mm  # noqa: E402
from polarwall.networks.polar import ray_vectors  # noqa: E402
from polarwall.training.polar import PolarTask, radii_from  # noqa: E402
from polarwall.training.schedule import TimedCosineSchedule  # noqa: E402

CONFIGS = shipped_bundle() / "configs"
VARIANTS = {"polar_reg": 4.6e6, "polar_res_reg": 45e6, "cart_reg": 4.6e6, "cart_unet": None}  # The paper's sizes.
SHORT = {"necks": 4, "batch_size": 2, "learning_rate": 1e-4, "simulators": 1}


def files(*configs):
    return [str(CONFIGS / f"{name}.yaml") for name in configs]


def train(folder, bank, *overlays, **options):
    options = SHORT | {"output_dir": str(folder), "bank_dir": str(bank), "steps": 2} | options
    monai.bundle.run(config_file=files("train", *overlays), **options)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return tmp_path_factory.mktemp("bank")


@pytest.mark.parametrize("overlays", [(), ("fine_tune",)])
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_trains_from_its_config(tmp_path, bank, name, overlays):
    generator, start = torch.Generator().manual_seed(0), tmp_path / "start.pt"
    weights = torch.load(weights_path(shipped_bundle(), name))  # Disturbed, so that even a small batch has a loss.
    torch.save(
        {
            k: v + v.std() * 3 * torch.randn(v.shape, generator=generator).half() if v.dim() > 1 else v
            for k, v in weights.items()
        },
        start,
    )
    train(tmp_path, bank, *overlays, name=name, start_from=str(start), batch_size=6)
    before, after = (torch.load(path) for path in (start, weights_path(tmp_path, name)))
    assert all(value.isfinite().all() for value in after.values())
    kernels = [key for key in before if before[key].dim() == 4]
    assert not any(torch.equal(before[key], after[key]) for key in kernels)
    assert all((before[key] - after[key]).abs().max() < 0.01 for key in kernels)  # It did start from those weights.


@pytest.mark.parametrize("name", NETWORKS)
def test_each_task_teaches_its_network(bank, name):
    workflow = monai.bundle.ConfigWorkflow(
        files("train"), name=name, bank_dir=str(bank), steps=12, batch_size=4, necks=4
    )
    network, task, optimizer, (batch, *_) = map(
        workflow.parser.get_parsed_content, ("network", "task", "optimizer", "validate::dataset")
    )
    losses = []
    for _ in range(12):
        torch.manual_seed(0)
        losses.append(task(batch, network))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]


def test_a_resumed_run_has_only_the_minutes_that_were_left():
    def started():
        return TimedCosineSchedule(Muon(torch.nn.Conv2d(1, 1, 3).parameters(), 0), 0.01, steps=10**6, minutes=10)

    stopped, resumed = started(), started()
    resumed.load_state_dict(stopped.state_dict() | {"seconds": 300.0, "last_epoch": 5000})
    assert (resumed.lr_lambda(5000), resumed.is_over) == (pytest.approx(0.5, abs=0.01), False)
    resumed.load_state_dict({"seconds": 600.0, "last_epoch": 9000})
    assert resumed.is_over


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_of_the_papers_networks_trains_and_answers_as_the_polar_one_does(tmp_path, bank, variant):
    train(tmp_path, bank, variant, steps=1)
    (tmp_path / "configs").mkdir()
    shutil.copy(CONFIGS / f"{variant}.yaml", tmp_path / "configs" / "networks.yaml")
    network = load_module(tmp_path, "polar").train()  # One step leaves batch normalisation without statistics.
    shutil.rmtree(tmp_path)  # A ResNet's checkpoint takes half a gigabyte.
    with torch.no_grad():
        found = network(torch.rand(2, PATCH_CONTEXT, PATCH_PIXELS, PATCH_PIXELS), torch.rand(2, 3))
    assert found.shape == (2, 4, RAYS)
    assert found.isfinite().all()
    assert not torch.equal(found[0], found[1])
    if VARIANTS[variant]:
        assert sum(each.numel() for each in network.parameters()) == pytest.approx(VARIANTS[variant], rel=0.05)


def test_polar_reg_exports_to_a_bundle_that_analysis_takes(tmp_path, bank):
    train(tmp_path, bank, "polar_reg")
    monai.bundle.run(config_file=files("export", "polar_reg"), output_dir=str(tmp_path))
    networks, images = load_networks(tmp_path, "cpu"), torch.rand(2, PATCH_CONTEXT, PATCH_PIXELS, PATCH_PIXELS)
    with torch.no_grad():
        expected = load_module(tmp_path, "polar")(images, torch.ones(2, 3))
    assert networks.polar(images.numpy(), np.ones((2, 3))) == pytest.approx(expected.numpy(), abs=1e-3)
    assert len(set(networks.rotations)) == 26

    scan, middle, _ = straight_tube((2, 0.3, 0.35), length_mm=2)
    (section,) = sections_of(analyze(scan, write_centres(tmp_path / "centres.csv", [middle]), bundle=tmp_path))
    assert np.linalg.norm(section.lumen_mm - middle, axis=1) == pytest.approx(3, abs=0.5)  # Where it starts.


def test_the_u_nets_masks_are_taught_and_read_in_the_same_frame():
    """A stand-in that paints the image's own dark ellipse must give that ellipse's radii, from any pose."""
    angles, axes_mm = ray_vectors(torch.zeros(1), 96)[0], torch.tensor([5.0, 3.0])
    radii = (1 / (angles / axes_mm).norm(dim=-1)).expand(4, 2, 96)
    image = torch.sigmoid(10 * ((square_mm(PATCH_PIXELS, "cpu") / axes_mm).norm(dim=-1) - 1)).expand(
        4, PATCH_CONTEXT, -1, -1
    )

    class Painter(torch.nn.Module):
        def forward(self, view):
            return -10 * (view[:, :2] - (0.6 * view.amax() + 0.4 * view.amin()))

    network, pose = CartesianUNet([4, 8]), torch.tensor([[0.8, -0.5, 0.7]]).expand(4, 3)
    network.unet = Painter()
    assert network(image, pose)[:, :2].numpy() == pytest.approx(radii_from(radii, pose).numpy(), abs=0.2)
    torch.manual_seed(0)
    right, turned = (PolarTask().loss(network, {"image": image, "radii_mm": x}) for x in (radii, radii.roll(24, -1)))
    assert right < turned / 4


def test_training_radii_follow_a_centre_that_is_off():
    pose = torch.tensor([[1.2, -0.7, 0.4]])
    radii = radii_from(torch.tensor([3.0, 4.5])[None, :, None].expand(1, 2, 96), pose)[0]
    points = pose[0, :2] + radii[..., None] * ray_vectors(pose[:, 2])
    assert points.norm(dim=-1).numpy() == pytest.approx(np.repeat([[3], [4.5]], 64, axis=1), abs=0.005)


@pytest.mark.parametrize(("bundle", "most"), [("bundle", 15e6), ("tracer_bundle", 10e6)])
def test_the_shipped_weights_stay_small(bundle, most):
    assert 0 < sum(path.stat().st_size for path in (ROOT / bundle / "models").iterdir()) <= most
