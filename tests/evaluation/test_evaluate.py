"""`polarwall evaluate`, on the same contours in every format."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from labelling import cascade_case, qvs, write_qvs
from necks import polarwall, usual_study
from PIL import Image
from runs import succeed

from polarwall import Analysis, Settings, evaluate, read
from polarwall.core.artery import Name, Verdict
from polarwall.evaluation.labels.survey import survey
from polarwall.networks.engine import load_networks
from polarwall.simulation.files import write_study

FORMATS = ("truth", "results", "cascade", "nifti", "seg")


@pytest.fixture(scope="module")
def study():
    """With its common and internal carotids."""
    whole = usual_study()
    return replace(whole, truth=tuple(artery for artery in whole.truth if artery.name != Name.ECA))


def save_as_results(arteries, case):
    Analysis(read(case / "dicom"), arteries, Settings(), load_networks().weights).save(case / "out")


@pytest.fixture(scope="module")
def data(study, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    write_study(study, data / "truth")
    for name in FORMATS[1:]:
        shutil.copytree(data / "truth" / "dicom", data / name / "dicom")
    save_as_results(study.truth, data / "results")
    shutil.copy(data / "results" / "out" / "labels.nii.gz", data / "nifti")
    (data / "nifti" / "labels.yaml").write_text("values: polarwall")
    shutil.copy(data / "results" / "out" / "dicom" / "seg.dcm", data / "seg" / "dicom")
    for side in ("left", "right"):
        images = {}
        for section in (each for artery in study.truth if artery.side == side for each in artery.sections):
            lumen, outer = map(study.scan.grid.to_index, (section.lumen_mm, section.outer_mm))
            images[round(lumen[0, 0]) + 1] = {"Lumen": lumen[:, 1:], "Outer Wall": outer[:, 1:]}
        write_qvs(data / "cascade", f"ICA{side[0].upper()}", qvs(images, 512, 512))
    return data


@pytest.fixture(scope="module")
def out(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("scores")
    run = succeed("-X", "importtime", "-m", "polarwall", "evaluate", data, "-o", out)
    assert "Challenge score" in run.stdout
    assert " torch\n" not in run.stderr
    return out


def rows_in(out):
    return list(csv.DictReader((out / "scores.csv").read_text().splitlines()))


@pytest.mark.parametrize("mode", ["true centres", "automatic"])
@pytest.mark.parametrize(
    ("name", "tolerance"), [("results", 0.001), ("cascade", 0.003), ("nifti", 0.015), ("seg", 0.015)]
)
def test_the_same_contours_score_alike_in_every_format(out, mode, name, tolerance):
    found, expected = (
        np.array(
            [[row["wall_dice"], row["lumen_dice"], row["challenge_score"], row["true_nwi"]] for row in rows], float
        )
        for case in (name, "truth")
        for rows in [[row for row in rows_in(out) if (row["case"].split("/")[1], row["mode"]) == (case, mode)]]
    )
    assert len(found) == len(expected) > 20
    assert expected[:, 0].mean() > 0.6
    assert found.mean(axis=0) == pytest.approx(expected.mean(axis=0), abs=tolerance)


def test_the_figures_summarise_the_sections_and_the_pictures_open(out):
    metrics = json.loads((out / "metrics.json").read_text())
    dice = np.mean([float(row["wall_dice"]) for row in rows_in(out) if row["mode"] == "automatic"])
    assert metrics["figures"]["automatic"]["wall_dice"] == {
        "value": pytest.approx(dice, abs=1e-4),
        "low": None,
        "high": None,
    }
    assert (metrics["patients"], len(metrics["cases"]), metrics["unusable"]) == (1, len(FORMATS), {})
    assert [np.std(Image.open(path)) > 10 for path in out.glob("*.png")] == [True] * 4


def test_an_evaluation_is_not_overwritten_unasked(data, out):
    run = polarwall("evaluate", data, "-o", out)
    assert (run.returncode, "--overwrite" in run.stderr) == (3, True)


def test_rejected_sections_are_not_labels_and_results_need_their_own_scan(study, tmp_path):
    write_study(study, tmp_path / "case")
    (tmp_path / "case" / "truth.json").unlink()
    artery = max(study.truth, key=lambda each: len(each.sections))
    verdicts = (Verdict.ACCEPTED, Verdict.REJECTED, Verdict.EDITED, Verdict.UNREVIEWED)
    sections = tuple(replace(each, verdict=verdict) for each, verdict in zip(artery.sections, verdicts, strict=False))
    save_as_results((replace(artery, sections=sections),), tmp_path / "case")
    shutil.copytree(tmp_path / "case", tmp_path / "other")
    (tmp_path / "other" / "dicom" / "IM0016.dcm").unlink()
    found = survey(tmp_path)
    assert [each.verdict for each in found.cases[0].runs[0].sections] == [verdicts[0], *verdicts[2:]]
    assert "another scan" in found.unusable["other"]


def test_names_stay_text_and_patients_stay_unnamed(tmp_path):
    for name in ("=1+1", "$x^ [red]"):
        cascade_case(tmp_path / "data" / name, patient=f"SECRET{len(name)}")
    printed = succeed("-m", "polarwall", "evaluate", tmp_path / "data", "-o", tmp_path / "out").stdout
    assert {row["case"] for row in rows_in(tmp_path / "out")} == {"./=1+1", "./$x^ [red]"}
    assert "$x^ [red]" in printed
    assert "resampling 2 patients" in printed
    assert "SECRET" not in printed.upper()
    assert not any(b"SECRET" in path.read_bytes().upper() for path in (tmp_path / "out").iterdir())


def test_one_call_evaluates_as_the_command_does(tmp_path):
    cascade_case(tmp_path / "data" / "a")
    evaluation = evaluate(str(tmp_path / "data"), str(tmp_path / "out"))
    dice = np.mean([float(row["wall_dice"]) for row in rows_in(tmp_path / "out") if row["mode"] == "true centres"])
    assert evaluation.figures["true centres"]["wall_dice"].value == pytest.approx(dice, abs=1e-4)
    assert dice > 0.8
