"""`polarwall train`, from labelled scans to a bundle that the other programs take."""

import json
from contextlib import redirect_stdout
from functools import partialmethod
from io import StringIO
from unittest.mock import patch

import numpy as np
import pytest
from labelling import LABELLED, LUMEN_MM, MIDDLES, OUTER_MM, cascade_case
from necks import polarwall, usual_study
from runs import python, require, results_in, succeed
from scipy.ndimage import map_coordinates

from polarwall.cli import app
from polarwall.core.geometry import ray_directions
from polarwall.evaluation.labels.survey import survey
from polarwall.evaluation.scored import Mode
from polarwall.evaluation.statistics import Estimate
from polarwall.networks.bundles import NETWORKS, shipped_bundle, weights_path
from polarwall.networks.engine import load_networks
from polarwall.networks.shapes import PATCH_CONTEXT, PATCH_PIXEL_MM, PATCH_PIXELS, Detection, Kind
from polarwall.pipeline import prepare
from polarwall.simulation.files import write_study
from polarwall.simulation.study import simulate
from polarwall.training import convention, records
from polarwall.training.change import Change, Row
from polarwall.training.examples import ABSENT

require("torch", "ignite")

import torch  # noqa: E402
from monai.bundle import ConfigWorkflow  # noqa: E402

from polarwall.training.detector import DetectorTask  # noqa: E402
from polarwall.training.distance import CROP, DistanceTask  # noqa: E402

STEPS, SAVED_AT = 6, 4
SMALL = {"save_every": SAVED_AT, "batch_size": 4, "simulators": 1}  # In the place of the configs' own.
KILLED_AT_FIRST_CHECKPOINT = f"""
import functools, logging, os
from monai.bundle import ConfigWorkflow
from polarwall.cli import main
ConfigWorkflow.__init__ = functools.partialmethod(ConfigWorkflow.__init__, **{SMALL})
logging.getLogger("polarwall.training").addFilter(lambda record: os.kill(os.getpid(), 9))
main()
"""


def train(*arguments):
    """What the command prints. It runs in this process, which has imported torch already."""
    small = partialmethod(ConfigWorkflow.__init__, **SMALL)
    with patch.object(ConfigWorkflow, "__init__", small), redirect_stdout(StringIO()) as printed:
        app(["train", *map(str, arguments)], standalone_mode=False)
    return printed.getvalue()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for case, study in enumerate((usual_study(), simulate("2d", 1, 1))):
        write_study(study, data / f"secret-{case}")
    return data


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """The bundle, and what was said by a run that was killed, one with other options, and one that resumed."""
    bundle = tmp_path_factory.mktemp("trained") / "bundle"
    arguments = [data, "-o", bundle, "--labelled-share", 1, "--steps"]
    killed = python("-c", KILLED_AT_FIRST_CHECKPOINT, "train", *arguments, STEPS)
    assert (killed.returncode, bundle.exists()) == (-9, False), killed.stderr
    return bundle, killed.stdout, polarwall("train", *arguments, STEPS + 1), train(*arguments, STEPS)


def test_a_run_that_is_killed_resumes_and_only_with_its_own_options(trained):
    bundle, _, other, resumed = trained
    assert (other.returncode, "unfinished run" in other.stderr) == (3, True)
    assert f"after step {SAVED_AT}" in resumed
    assert (f"step {SAVED_AT}," in resumed, f"step {STEPS}," in resumed) == (False, True)
    curve = np.genfromtxt(bundle.with_name("bundle-training") / "curves" / "polar.csv", delimiter=",", names=True)
    assert curve["step"].tolist() == [0, SAVED_AT, STEPS]
    assert np.isfinite(curve["held_out_loss"]).all()


def test_the_bundle_says_what_it_learned_from_and_names_nobody(trained):
    bundle, *_, resumed = trained
    weights, card = load_networks(bundle).weights, (bundle / "docs" / "README.md").read_text("utf-8")
    assert "fine-tuned on simulated labels" in weights.trained_on
    assert "1 patient that training did not see" in weights.calibration.calibrated_on
    verdict = json.loads((bundle / "training.json").read_text())["verdict"]
    assert [verdict in text for text in (card, resumed)] == [True, True]
    contents = [path.read_bytes() for path in bundle.rglob("*") if path.is_file()]
    assert not any(secret in content for content in contents for secret in (b"secret-", b"2d-1-00", bytes(bundle)))
    assert not (bundle.with_name("bundle-training") / "unfinished").exists()


def test_evaluate_points_out_the_patient_that_was_trained_on_and_agrees_on_the_other(data, trained, tmp_path):
    printed = succeed("-m", "polarwall", "evaluate", data, "-o", tmp_path, "--bundle", trained[0]).stdout
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    (known,) = (case["case"] for case in metrics["cases"] if case["trained_on"])
    assert f"trained on the patients of {known}," in printed
    assert f"calibrate the result: {known}" not in trained[1]
    after = json.loads((trained[0] / "training.json").read_text())["held_out"]["rows"][0]["after"]
    assert metrics["figures_without_patients_trained_on"]["true centres"]["wall_dice"]["value"] == pytest.approx(after)


@pytest.mark.parametrize("program", ["polarwall", pytest.param("app", marks=pytest.mark.deploy)])
def test_analysis_and_the_deploy_application_use_the_bundle(data, trained, tmp_path, program):
    scan, bundle = data / "secret-0" / "dicom", trained[0]
    if program == "app":
        require("holoscan")
    arguments = ["-i", scan, "--model", bundle] if program == "app" else ["analyze", scan, "--bundle", bundle]
    succeed("-m", program, *arguments, "-o", tmp_path)
    assert results_in(tmp_path)["weights"]["sha256"] == load_networks(bundle).weights.sha256
    assert load_networks(bundle).weights.sha256 != load_networks().weights.sha256


def test_a_bundle_is_not_overwritten_unasked_and_other_folders_never_are(data, trained):
    assert "--overwrite" in polarwall("train", data, "-o", trained[0]).stderr
    (data / "models").mkdir()
    (data / "models" / "mine.pt").touch()
    assert "not part of an earlier result" in polarwall("train", data, "-o", data, "--overwrite").stderr


def test_without_torch_training_prints_the_install_line(data, tmp_path):
    without_torch = "import sys; sys.modules['torch'] = None; from polarwall.cli import main; main()"
    run = python("-c", without_torch, "train", data, "-o", tmp_path / "bundle")
    assert (run.returncode, 'pip install ".[torch]"' in run.stderr) == (3, True)


def test_checking_shows_the_labels_and_trains_nothing(data, tmp_path):
    run = succeed("-X", "importtime", "-m", "polarwall", "train", data, "-o", tmp_path / "bundle", "--check")
    assert "2 scans of 2 patients" in run.stdout
    assert " torch\n" not in run.stderr
    assert {path.name for path in tmp_path.rglob("[!.]*")} == {"bundle-training", "data.txt", "labels.png"}


def test_all_four_networks_train_from_nothing_on_one_sparse_case(tmp_path):
    case, bundle = cascade_case(tmp_path / "case"), tmp_path / "bundle"
    printed = train(case, "-o", bundle, "--steps", 1, "--network", "all", "--from-nothing")
    assert "nothing shows whether the new weights are better or worse" in printed
    assert "not for these" in load_networks(bundle).weights.calibration.calibrated_on
    for name in NETWORKS:
        new, shipped = (next(iter(torch.load(weights_path(x, name)).values())) for x in (bundle, shipped_bundle()))
        assert abs(np.corrcoef(new.flatten(), shipped.flatten())[0, 1]) < 0.3


@pytest.mark.parametrize(
    ("changes", "words"), [((0.03, -0.01), "WORSE"), ((0.001, -0.001), "no better"), ((0.03, 0), "are better")]
)
def test_the_verdict_is_plain(changes, words):
    rows = (Row(mode, "wall_dice", 0.8, 0.8 + each, Estimate(each)) for mode, each in zip(Mode, changes, strict=True))
    assert words in Change("", tuple(rows)).verdict


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    (case,) = survey(cascade_case(tmp_path_factory.mktemp("sparse") / "case")).cases
    return case.runs, prepare(case.scan())


def test_a_labels_radii_lie_on_the_edges_in_its_patch(sparse):
    made = records.sections(*sparse)
    assert len(made) % (len(MIDDLES) * len(LABELLED)) == 0
    for image, (lumen, outer) in zip(made["image"][:, PATCH_CONTEXT // 2].astype(float), made["radii_mm"], strict=True):
        assert (lumen.min(), outer.max()) == pytest.approx((LUMEN_MM.min(), OUTER_MM.max()), abs=0.02)
        for radii, edge in ((lumen, (0.05 + 1) / 2), (outer, (0.35 + 1) / 2)):
            pixels = radii[:, None] * ray_directions(len(radii)) / PATCH_PIXEL_MM + (PATCH_PIXELS - 1) / 2
            on_contour = map_coordinates(image, pixels.T[::-1], order=1) * 0.35 / np.median(image)
            assert np.abs(on_contour - edge).mean() < 0.09


def test_simulated_contours_are_moved_to_where_the_site_draws(sparse):
    made = records.sections(*sparse)
    drawn = np.array([convention.redrawn(record, [-0.2, 0.3]) for record in made])
    assert (drawn["radii_mm"] - made["radii_mm"]).mean(axis=(0, 2)) == pytest.approx([-0.2, 0.3], abs=1e-4)
    own, moved = (convention.offsets_mm([each], load_networks().polar) for each in (made, drawn))
    assert np.subtract(moved, own) == pytest.approx([-0.2, 0.3], abs=0.002)
    assert own == pytest.approx([0, 0], abs=0.15)


def test_a_slabs_lumens_are_dark_and_its_unlabelled_slices_unknown(sparse):
    made = records.slab(*sparse)
    assert {int(index) for index in np.nonzero(made["names"] > ABSENT)[1]} == set(LABELLED)
    assert ABSENT not in made["names"]
    for record, index, slot in np.argwhere(made["names"] > ABSENT):
        row, column = made["lumens"][record, index, slot].mean(axis=0)
        assert made["image"][record, index, round(row), round(column)] < 0.4
        assert (column > 59) == (slot == 2)


@pytest.mark.parametrize(
    ("task", "channels", "stride"), [(DetectorTask, len(Detection), 2), (DistanceTask, 1 + len(Kind), 1)]
)
def test_an_unlabelled_artery_is_not_taught_as_background(sparse, task, channels, stride):
    runs, scan = sparse
    batch = task().batch([records.slab(runs[:1], scan)[0]] * 8, np.random.default_rng(0))
    found = torch.zeros(8, channels, *(size // stride for size in CROP), requires_grad=True)
    torch.manual_seed(0)
    (task((CROP,)) if task is DetectorTask else task()).loss(lambda image: found, batch).backward()
    taught_mm2 = (found.grad.abs() > 1e-3 * found.grad.abs().max()).any(dim=1).sum(dim=(1, 2)) * (0.65 * stride) ** 2
    assert 0 < taught_mm2.max() < 1.3 * np.pi * (OUTER_MM.max() + 1) ** 2
