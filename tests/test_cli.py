"""The command line, run as users run it."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import nibabel
import numpy as np
import pytest
from necks import polarwall

OUTPUTS = ["sections.csv", "results.json", "labels.nii.gz", "dicom/seg.dcm", "dicom/sr.dcm"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "out"
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        return folder, polarwall("demo", "-o", folder)


def rows(folder):
    with (folder / "sections.csv").open() as file:
        return list(csv.DictReader(file))


def assert_refused(run, status, words):
    assert run.returncode == status
    assert words in run.stderr
    assert "Traceback" not in run.stderr


def test_the_demo_writes_every_output_and_scores_itself(demo):
    folder, run = demo
    assert run.returncode == 0, run.stderr
    assert all((folder / name).is_file() for name in OUTPUTS)
    assert float(re.search(r"wall Dice ([\d.]+\d)", run.stdout)[1]) > 0.8
    assert "left ICA" in run.stdout


def test_analyze_repeats_the_demo_and_overwrites_only_when_told(demo, tmp_path):
    command = ["analyze", demo[0] / "study" / "dicom", "-o", tmp_path]
    assert polarwall(*command).returncode == 0
    assert rows(tmp_path) == rows(demo[0])
    assert_refused(polarwall(*command), 3, "--overwrite")
    assert (
        polarwall(
            *command,
            "--overwrite",
            "--contrasts",
            "none",
            "--plane",
            "acquired",
            "--centres",
            tmp_path / "sections.csv",
        ).returncode
        == 0
    )
    assert {row["length_mm"] for row in rows(tmp_path)} == {"2.0"}


def test_analysis_imports_neither_torch_nor_monai(demo):
    code = (
        "import polarwall as p, sys; p.analyze(p.read(sys.argv[1])); assert not {'torch', 'monai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, demo[0] / "study" / "dicom"], check=True)


def test_a_clone_finds_its_own_bundle_even_if_polarwall_is_installed_elsewhere():
    code = "import polarwall, importlib.util as u; print(u.find_spec('polarwall.bundle').origin)"
    clone = Path(__file__).parents[1]
    found = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=clone, text=True)
    assert Path(found.strip()).parent.samefile(clone / "bundle")


def test_inspect_names_the_series_that_would_be_chosen(demo):
    assert "Chosen: series 1" in polarwall("inspect", demo[0]).stdout


def test_refusals_have_their_exit_status_and_leave_nothing(demo, tmp_path):
    out, scan = tmp_path / "out", demo[0] / "study" / "dicom"
    (tmp_path / "text.nii.gz").write_text("not a scan")
    noise = np.random.default_rng(0).rayleigh(30, (120, 100, 8)).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(noise, np.diag([0.6, 0.6, 2, 1])), tmp_path / "noise.nii")
    assert_refused(polarwall("analyze", tmp_path / "missing", "-o", out), 3, "missing")
    assert_refused(polarwall("analyze", tmp_path / "text.nii.gz", "-o", out), 3, "text.nii.gz")
    assert_refused(polarwall("analyze", tmp_path / "noise.nii", "-o", out), 4, "No carotid artery")
    assert_refused(polarwall("analyze", scan, "-o", out, "--bundle", tmp_path), 3, "detector.onnx")
    assert_refused(polarwall("analyze", scan), 2, "--output")
    assert not out.exists()


def test_a_run_leaves_nothing_in_the_home_folder_as_telemetry_would(demo, tmp_path, monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    assert polarwall("analyze", demo[0] / "study" / "dicom", "-o", tmp_path / "out", "--contrasts", "5").returncode == 0
    assert not list((tmp_path / "home").iterdir())


def test_the_numbers_do_not_depend_on_the_number_of_threads(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert polarwall("analyze", demo[0] / "study" / "dicom", "-o", tmp_path).returncode == 0
    for name in ("results.json", "labels.nii.gz", "report.html"):
        assert (tmp_path / name).read_bytes() == (demo[0] / name).read_bytes()
    assert {each.name for each in tmp_path.glob("dicom/*")} == {each.name for each in demo[0].glob("dicom/*")}
