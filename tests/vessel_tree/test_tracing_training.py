"""The tracing networks train through the bundle, on users' own images."""

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from runs import ROOT, require
from vessels import angiogram, retina

from polarwall import InputError
from polarwall.vessel_tree.model import load_model
from polarwall.vessel_tree.scoring import dice
from polarwall.vessel_tree.subject import of_photograph, of_scan
from polarwall.vessel_tree.tracing import trace

require("torch", "ignite")

CONFIGS, MODELS = ROOT / "tracer_bundle" / "configs", ROOT / "tracer_bundle" / "models"
TUBES = [((10, 90), (100, 80), 4), ((100, 80), (190, 20), 3), ((100, 80), (180, 150), 2.5)]


def train(folder, *configs, **choices):
    from monai.bundle import run

    files = [str(CONFIGS / name) for name in ("train.yaml", *configs)]
    run(config_file=files, output_dir=str(folder / "run"), data=str(folder / "data"), batch_size=2, **choices)
    return folder / "run"


def write_drive(folder):
    """Its labels are 1.5 pixels wider than the vessels, which no shipped weights would give."""
    photograph, _ = retina(TUBES, (160, 200))
    labels = retina([(a, b, radius + 1.5) for a, b, radius in TUBES], (160, 200))[1]
    files = {"images/21_training.tif": photograph, "1st_manual/21_manual1.gif": labels.astype(np.uint8) * 255}
    for name, pixels in (files | {"mask/21_training_mask.gif": np.full((160, 200), 255, np.uint8)}).items():
        (folder / "data" / "training" / name).parent.mkdir(parents=True)
        Image.fromarray(pixels).save(folder / "data" / "training" / name)
    return of_photograph(photograph), labels


def test_fine_tuning_on_drives_layout_learns_its_labels(tmp_path):
    subject, labels = write_drive(tmp_path)
    model = load_model(2, train(tmp_path, steps=30, copies=2, start_from=str(MODELS / "model.pt")))
    assert dice(trace(subject, model=model).mask, labels) > max(dice(trace(subject).mask, labels) + 0.05, 0.9)


def test_the_dictionary_gives_back_the_mask_whose_codes_it_is_given(tmp_path):
    import torch

    from polarwall.vessel_tree.learning.dictionary import DictionaryTracer
    from polarwall.vessel_tree.learning.labelled import labelled_examples

    labels = write_drive(tmp_path)[1]
    network = DictionaryTracer(labelled_examples(str(tmp_path / "data"), 2), 12, 128, 3, [8, 8], 0)
    network.coder = torch.nn.Identity()
    codes = network._codes(torch.tensor(labels, dtype=torch.float32)[None, None])
    assert dice(network.vessel(codes, None)[0].numpy() > 0.5, labels) > 0.95


def test_the_dictionary_config_trains_and_exports(tmp_path):
    write_drive(tmp_path)
    small = {"network_def#entries": 32, "network_def#widths": [8, 8], "network_def#fine_blocks": 0}
    model = load_model(2, train(tmp_path, "dictionary.yaml", steps=2, copies=0, **small))
    votes = 36 * model.network(np.random.default_rng(0).normal(0, 1, (1, 3, 240, 240)))[0, 0]
    assert np.allclose(votes, votes.round(), atol=1e-3)  # Of the 6 × 6 binary patches over each pixel.


def test_dark_volumes_train_beside_simulated_ones(tmp_path):
    scan, truth = angiogram(dark=True)
    for name, voxels in (("images", scan.voxels), ("labels", truth.astype(np.uint8))):
        (tmp_path / "data" / name).mkdir(parents=True)
        nib.save(nib.Nifti1Image(voxels, scan.affine), tmp_path / "data" / name / "case.1.nii.gz")
    start = str(MODELS / "trace_volume.pt")
    model = load_model(3, train(tmp_path, name="volume", steps=8, simulated=2, learning_rate=1e-3, start_from=start))
    assert model.sha256 != load_model(3).sha256
    assert dice(trace(of_scan(scan), model=model).mask, truth) > 0.9


def test_a_resumed_optimiser_takes_the_step_that_an_unbroken_one_would(tmp_path):
    import torch

    from polarwall.networks.muon import Muon
    from polarwall.vessel_tree.learning.networks import Tracer

    def started():
        network = Tracer(2, 3, [8, 8], 0).to(memory_format=torch.channels_last)
        return network, Muon(network.parameters(), 0.05)

    def step(network, optimiser, seed):
        optimiser.zero_grad()
        network(torch.randn(2, 3, 16, 16, generator=torch.Generator().manual_seed(seed))).square().mean().backward()
        optimiser.step()

    unbroken, resumed = started(), started()
    step(*unbroken, seed=1)
    torch.save([part.state_dict() for part in unbroken], tmp_path / "checkpoint.pt")
    for part, state in zip(resumed, torch.load(tmp_path / "checkpoint.pt", weights_only=True), strict=True):
        part.load_state_dict(state)
    step(*unbroken, seed=2)
    step(*resumed, seed=2)
    torch.testing.assert_close(resumed[0].state_dict(), unbroken[0].state_dict())


def test_a_missing_or_misfitting_mask_is_refused(tmp_path):
    from polarwall.vessel_tree.learning.labelled import labelled_examples

    write_drive(tmp_path)
    label = tmp_path / "data" / "training" / "1st_manual" / "21_manual1.gif"
    Image.open(label).resize((100, 80)).save(label)
    with pytest.raises(InputError, match="not on the grid"):
        labelled_examples(str(tmp_path / "data"), 2)
    label.unlink()
    with pytest.raises(InputError, match="has no mask"):
        labelled_examples(str(tmp_path / "data"), 2)
