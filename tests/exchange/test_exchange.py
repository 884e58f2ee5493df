"""Results out to other tools' formats and back, on arteries whose volumes are known."""

import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest
from labelling import LUMEN_MM, OUTER_MM, cascade_case, label_map, write_nifti, write_scan
from necks import clear_neck
from scipy.ndimage import gaussian_filter
from studies import WEIGHTS, classic, oblique_scan, store, tube, turned
from typer.testing import CliRunner

import polarwall
from polarwall import Analysis, InputError, Settings
from polarwall.cli import app
from polarwall.core.artery import Name, Side, Verdict
from polarwall.core.geometry import unit
from polarwall.outputs.labels import rasterise
from polarwall.segmentation.sharing import shared_out

TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def forked_neck(slice_mm):
    """A right bifurcation and a plain left carotid: cut in thick slices, or across the arteries in thin ones."""
    scan = oblique_scan((110, 130, round(32 / slice_mm)), (0.6, 0.4, slice_mm))
    left, back, up = scan.grid.axes
    normal = up if slice_mm == 2 else None

    def artery(side, name, start_mm, lean, heights_mm):
        direction = unit(up + lean * back)
        centres = scan.grid.middle_mm + start_mm + np.outer(heights_mm, up + lean * back)
        made = tube(side, name, centres, direction, normal, 2 / (direction @ up))
        sections = (
            replace(each, position_mm=h / (direction @ up)) for each, h in zip(made.sections, heights_mm, strict=True)
        )
        return replace(made, sections=tuple(sections), from_bifurcation=name != Name.CAROTID)

    below, above = np.arange(-11.0, 0, 2), np.arange(1.0, 12, 2)
    arteries = [
        artery(Side.RIGHT, Name.CCA, -20 * left, 0, below),
        artery(Side.RIGHT, Name.ICA, -20 * left + 3.2 * back, 0.25, above),
        artery(Side.RIGHT, Name.ECA, -20 * left - 3.2 * back, -0.3, above),
        artery(Side.LEFT, Name.CAROTID, 20 * left, 0.4, np.append(below, above)),
    ]
    arteries = tuple(shared_out(arteries, may_drop=False))
    labels = rasterise(arteries, scan)
    image = gaussian_filter(np.select([labels == 0, labels % 2 == 0], [350.0, 1000], 50), (0.7, 0.7, 0))
    return replace(scan, voxels=(image + scan.voxels / 20).astype(np.uint16)), arteries


@pytest.fixture(scope="module", params=[2, 1], ids=["2D", "3D"])
def study(request, tmp_path_factory):
    """Its folder, which holds `exam` and `result`, and its analysis."""
    folder = tmp_path_factory.mktemp("study")
    scan, arteries = forked_neck(request.param)
    store(classic(scan) + classic(replace(scan, voxels=scan.voxels[::-1]), 6), folder / "exam")
    analysis = Analysis(polarwall.read(folder / "exam", 5), arteries, Settings(), WEIGHTS, ("A warning.",))
    analysis.save(folder / "result")
    return folder, analysis


def volumes_mm3(analysis, part):
    return {(a.side, a.name): getattr(analysis.summary(a), f"{part}_volume_mm3") for a in analysis.arteries}


def mesh_volume_mm3(path):
    """Of a surface that must be closed: each edge is shared by two triangles, which run along it opposite ways."""
    corners = np.frombuffer(path.read_bytes(), TRIANGLE, offset=84)["corners"]
    faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = list(zip(faces.ravel().tolist(), np.roll(faces, 1, axis=1).ravel().tolist(), strict=True))
    assert len(set(edges)) == len(edges)
    assert {edge[::-1] for edge in edges} == set(edges)
    return np.linalg.det(corners.astype(float)).sum() / 6


def test_meshes_are_watertight_and_hold_the_tables_volumes(study):
    folder, analysis = study
    assert polarwall.export(folder / "exam", folder / "result", "stl", folder / "stl") == ["A warning."]
    for side in Side:
        lumen, wall = (
            sum(volume for (own, _), volume in volumes_mm3(analysis, part).items() if own == side)
            for part in ("lumen", "wall")
        )
        assert mesh_volume_mm3(folder / "stl" / f"{side}-lumen.stl") == pytest.approx(lumen, rel=0.03)
        assert mesh_volume_mm3(folder / "stl" / f"{side}-outer.stl") == pytest.approx(lumen + wall, rel=0.03)
    cylinder_mm3 = np.pi * 3**2 * 24 * np.hypot(1, 0.4)
    assert mesh_volume_mm3(folder / "stl" / "left-lumen.stl") == pytest.approx(cylinder_mm3, rel=0.01)


def test_a_rejected_stretch_is_not_bridged(study, tmp_path):
    folder, analysis = study
    sections = [*analysis.arteries[-1].sections]
    sections[5] = replace(sections[5], verdict=Verdict.REJECTED)
    replace(analysis, arteries=(replace(analysis.arteries[-1], sections=tuple(sections)),)).save(tmp_path / "result")
    assert (
        "left lumen surface is in 2 pieces"
        in polarwall.export(folder / "exam", tmp_path / "result", "stl", tmp_path)[1]
    )
    assert mesh_volume_mm3(tmp_path / "left-lumen.stl") == pytest.approx(np.pi * 9 * 22 * np.hypot(1, 0.4), rel=0.01)


def test_wall_volume_comes_back_from_cascade_files(study):
    folder, analysis = study
    for words in ("export exam result --format cascade -o cascade", "analyze exam -o back --contours cascade"):
        arguments = [str(folder / word) if word in ("exam", "result", "back") else word for word in words.split()]
        done = CliRunner().invoke(app, [*arguments[:-1], str(folder / "cascade")])
        assert done.exit_code == 0, done.exception
    images = ElementTree.parse(folder / "cascade" / "CASCADE-ICAL" / "E1S5_L.QVS").getroot().findall("QVAS_Image")
    assert [image.get("ImageName") for image in images[:2]] == ["E1S5I1", "E1S5I2"]
    back = json.loads((folder / "back" / "results.json").read_text())
    found = {(each["side"], each["artery"]): each["summary"]["wall_volume_mm3"] for each in back["arteries"]}
    assert found == pytest.approx(volumes_mm3(analysis, "wall"), rel=0.02)
    assert back["scan"]["series_number"] == 5
    assert back["arteries"][1]["sections"][0]["position_mm"] == pytest.approx(analysis.scan.grid.spacing_mm[2] / 2, 0.1)
    assert (folder / "back" / "dicom" / "sr.dcm").is_file()


def test_a_seg_nrrd_holds_the_labels_with_their_names(study):
    itk = pytest.importorskip("itk")
    folder, analysis = study
    polarwall.export(folder / "exam", folder / "result", "seg.nrrd", folder / "slicer")
    image = itk.imread(str(folder / "slicer" / "labels.seg.nrrd"))
    labels = np.asarray(nib.load(folder / "result" / "labels.nii.gz").dataobj)
    assert np.sum(labels != itk.array_from_image(image).T) < 0.002 * np.sum(labels > 0)  # Saved contours are rounded.
    assert list(image.TransformIndexToPhysicalPoint([9, 8, 7])) == pytest.approx(analysis.scan.grid.to_mm([9, 8, 7]))
    assert (image["Segment3_Name"], image["Segment3_LabelValue"]) == ("right ICA wall", "4")
    assert len({image[f"Segment{number}_Color"] for number in range(6)}) == 6
    back = polarwall.measure_contours(folder / "exam", folder / "slicer" / "labels.seg.nrrd", series=5)
    assert volumes_mm3(back, "lumen") == pytest.approx(volumes_mm3(analysis, "lumen"), rel=0.05)


@pytest.mark.parametrize("name", ["labels.nii.gz", "dicom/seg.dcm"])
def test_polarwalls_own_labels_are_measured_wherever_they_lie(study, tmp_path, name):
    folder, analysis = study
    back = polarwall.measure_contours(folder / "exam", shutil.copy(folder / "result" / name, tmp_path), series=5)
    assert volumes_mm3(back, "lumen") == pytest.approx(volumes_mm3(analysis, "lumen"), rel=0.05)
    assert {section.verdict for artery in back.arteries for section in artery.sections} == {Verdict.EDITED}


def test_an_export_needs_its_own_scan_and_overwrites_only_when_told(study, tmp_path):
    folder, analysis = study
    with pytest.raises(InputError, match="another scan"):
        polarwall.export(store(classic(oblique_scan()), tmp_path / "other"), folder / "result", "stl", tmp_path)
    with pytest.raises(InputError, match="axial images"):
        coronal = store(classic(turned(analysis.scan, (0, 2, 1), ())), tmp_path / "coronal")
        polarwall.export(coronal, folder / "result", "cascade", tmp_path)
    polarwall.export(folder / "exam", folder / "result", "seg.nrrd", tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        polarwall.export(folder / "exam", folder / "result", "seg.nrrd", tmp_path)


def test_sparse_contours_count_only_their_own_slices(tmp_path):
    case = cascade_case(tmp_path / "case")
    analysis = polarwall.measure_contours(case / "dicom", case)
    assert [artery.side for artery in analysis.arteries] == [Side.RIGHT, Side.LEFT]
    for summary in map(analysis.summary, analysis.arteries):
        assert summary.wall_volume_mm3 == pytest.approx(6 * np.pi * (OUTER_MM.prod() - LUMEN_MM.prod()), rel=0.01)
        assert summary.unseen_length_mm == pytest.approx(4, abs=0.1)


def test_contours_that_do_not_fit_the_scan_are_refused(tmp_path):
    case = write_scan(tmp_path / "case")
    write_nifti(tmp_path / "drawn.nii", np.roll(label_map({("left", "lumen"): 1, ("left", "wall"): 2}), 12, axis=2))
    (tmp_path / "labels.yaml").write_text("values: {1: lumen, 2: wall}")
    with pytest.raises(InputError, match=r"drawn\.nii cannot be measured.*dark lumens"):
        polarwall.measure_contours(case, tmp_path / "drawn.nii")
    with pytest.raises(InputError, match="holds no contours"):
        polarwall.measure_contours(case, case)


def test_the_networks_name_the_arteries_of_a_map_that_has_only_lumen_and_wall(tmp_path):
    scan, _ = clear_neck(3)
    automatic = polarwall.analyze(scan)
    labels = rasterise(automatic.arteries, scan)
    for name, voxels in (("t1.nii", scan.voxels), ("drawn.nii", np.where(labels > 0, 2 - labels % 2, 0).astype("u1"))):
        nib.save(nib.Nifti1Image(voxels, np.diag([-1, -1, 1, 1]) @ scan.affine), tmp_path / name)
    (tmp_path / "labels.yaml").write_text("values: {1: lumen, 2: wall}")
    back = polarwall.measure_contours(tmp_path / "t1.nii", tmp_path / "drawn.nii")
    assert {Name.CCA, Name.ICA, Name.ECA} <= {artery.name for artery in back.arteries}
    assert volumes_mm3(back, "lumen") == pytest.approx(volumes_mm3(automatic, "lumen"), rel=0.05)
    assert "so the networks did" in back.warnings[0]
