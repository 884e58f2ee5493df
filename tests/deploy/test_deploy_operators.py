"""The operators in other people's applications, beside the SDK's own."""

from itertools import pairwise

import nibabel
import numpy as np
import pytest
from necks import usual_study
from pydicom import dcmread
from runs import assert_same_outputs, require

import polarwall
from polarwall.simulation.files import write_study

require("holoscan", "torch")
pytestmark = pytest.mark.deploy

from polarwall import operators  # noqa: E402  # isort: skip
from monai.deploy import operators as stock  # noqa: E402
from monai.deploy.conditions import CountCondition  # noqa: E402
from monai.deploy.core import Application, Operator  # noqa: E402

SELECTION = "study_selected_series_list"


class Keep(Operator):
    def setup(self, spec):
        spec.input("message")

    def compute(self, op_input, op_output, context):
        self.message = op_input.receive("message")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators") / "study"
    write_study(usual_study(), folder)
    return folder / "dicom"


@pytest.fixture
def app():
    return Application(["test"])


def stock_selector(app, folder, rules=""):
    loader = stock.DICOMDataLoaderOperator(app, CountCondition(app, 1), input_folder=folder, name="stock_loader")
    selector = stock.DICOMSeriesSelectorOperator(app, rules=rules, name="selector")
    app.add_flow(loader, selector, {("dicom_study_list", "dicom_study_list")})
    return selector


def chain(app, *stages):
    for upstream, downstream in pairwise(stages):
        app.add_flow(upstream, downstream)
    return stages[-1]


def test_the_stages_follow_the_sdks_selector(app, study, tmp_path):
    names = ("SelectedSeriesLoader", "Localisation", "Tracklet", "PolarSegmentation")
    stages = [getattr(operators, f"{name}Operator")(app, name=name) for name in names]
    polar = chain(app, stock_selector(app, study), *stages)
    chain(app, polar, operators.ResultWriterOperator(app, output_folder=tmp_path / "found", name="write"))
    labels = chain(app, polar, operators.LabelImageOperator(app, name="labels"), Keep(app, name="keep"))
    app.run()

    polarwall.analyze(polarwall.read(study)).save(tmp_path / "expected")
    assert_same_outputs(tmp_path / "found", tmp_path / "expected")
    expected = nibabel.load(tmp_path / "expected" / "labels.nii.gz")
    np.testing.assert_array_equal(labels.message.asnumpy().T, expected.dataobj)
    np.testing.assert_allclose(labels.message.metadata()["affine"], expected.affine, atol=1e-4)


def test_the_loader_gives_what_the_sdks_operators_give(app, study):
    loader = operators.SeriesLoaderOperator(app, CountCondition(app, 1), input_folder=study, name="load")
    image, selection = Keep(app, name="image"), Keep(app, name="selection")
    app.add_flow(loader, image, {("image", "message")})
    app.add_flow(loader, selection, {(SELECTION, "message")})
    volume = stock.DICOMSeriesToVolumeOperator(app, name="volume")
    expected = chain(app, stock_selector(app, study), volume, Keep(app, name="expected"))
    app.run()

    np.testing.assert_array_equal(image.message.asnumpy(), expected.message.asnumpy())
    for key in ("affine", "dicom_affine_transform", "nifti_affine_transform"):
        np.testing.assert_allclose(image.message.metadata()[key], expected.message.metadata()[key], atol=1e-3)
    instances = selection.message[0].selected_series[0].series.get_sop_instances()
    uids = {each.get_native_sop_instance().SOPInstanceUID for each in instances}
    assert uids == {dcmread(path).SOPInstanceUID for path in study.iterdir()}


def test_a_selector_that_matches_nothing_is_refused(app, study):
    rules = '{"selections": [{"name": "CT", "conditions": {"Modality": "CT"}}]}'
    loader = operators.SelectedSeriesLoaderOperator(app, name="load")
    chain(app, stock_selector(app, study, rules), loader, Keep(app, name="keep"))
    with pytest.raises(polarwall.InputError, match="chose 0 series"):
        app.run()


def test_a_volume_of_unchecked_geometry_is_refused(app, study):
    volume, localise = stock.DICOMSeriesToVolumeOperator(app, name="volume"), operators.LocalisationOperator(app)
    chain(app, stock_selector(app, study), volume, localise, Keep(app, name="keep"))
    with pytest.raises(polarwall.InputError, match="SelectedSeriesLoaderOperator"):
        app.run()


def test_the_operators_take_a_gpu_when_torch_finds_one(app, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("polarwall.networks.in_torch.in_torch", lambda networks, bundle, device: device)
    assert operators.LocalisationOperator(app).networks == "cuda"
