"""Small exact studies for the tests of reading and outputs, and the many ways in which DICOM can store one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pydicom import Dataset, dcmwrite, uid
from pydicom.dataset import FileMetaDataset
from pydicom.fileset import FileSet
from scipy.spatial.transform import Rotation

from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Name, Reason, Scores, Section, Side
from polarwall.core.geometry import plane_axes, ray_directions, unit
from polarwall.core.scan import Scan
from polarwall.measurement.weights import Weights
from polarwall.settings import Settings

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data in ../shared/data is absent")

PATIENT = {"PatientName": "Secret^Name", "PatientID": "SECRET-ID", "PatientBirthDate": "19470321"}
WEIGHTS = Weights("ab" * 32, "The weights were trained on simulated necks.")
LUMEN_MM, OUTER_MM = 3.0, 4.5


def new_uid(*names):
    return uid.generate_uid(entropy_srcs=[repr(names)])


def oblique_scan(shape=(22, 18, 6), spacing_mm=(0.6, 0.7, 2.0), degrees=(8, -5, 12), seed=0):
    """Noise on a tilted, anisotropic grid indexed [column, row, slice], whose middle is near the origin."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing_mm
    affine[:3, 3] = (0.31, -0.23, 0.17) - affine[:3, :3] @ (np.array(shape) - 1) / 2
    voxels = np.random.default_rng(seed).integers(1, 1000, shape).astype(np.uint16)
    voxels[0, 0, 0] = 0
    return Scan(voxels, affine)


def turned(scan, order, flips):
    """The same voxels in the patient, with the array's axes permuted and then flipped."""
    voxels, affine = scan.voxels.transpose(order), scan.affine[:, [*order, 3]].copy()
    for axis in np.flatnonzero(flips):
        voxels = np.flip(voxels, axis)
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
    return Scan(voxels, affine)


def assert_same_scan(found, expected, tolerance=0.0, tolerance_mm=0.002):
    """Every voxel of `found` has the value of the voxel of `expected` at the same place in the patient."""
    assert found.voxels.size == expected.voxels.size
    indices = np.indices(found.voxels.shape).reshape(3, -1)
    points = found.affine[:3, :3] @ indices + found.affine[:3, 3:]
    there = np.linalg.solve(expected.affine[:3, :3], points - expected.affine[:3, 3:]).round().astype(int)
    assert there.min() >= 0
    assert np.abs(expected.affine[:3, :3] @ there + expected.affine[:3, 3:] - points).max() <= tolerance_mm
    assert np.abs(found.voxels.ravel().astype(float) - expected.voxels[*there]).max() <= tolerance


def classic(scan, number=5, **tags):
    """One MR dataset for each index of the last axis: a T1 spin echo, unless `tags` say otherwise."""
    spacing = np.linalg.norm(scan.affine[:3, :3], axis=0)
    images = []
    for index in range(scan.voxels.shape[2]):
        image = Dataset()
        image.update(
            PATIENT
            | {
                "SOPClassUID": uid.MRImageStorage,
                "SOPInstanceUID": new_uid(number, index, tags, scan.affine.tolist()),
                "StudyInstanceUID": new_uid("study"),
                "SeriesInstanceUID": new_uid("series", number),
                "FrameOfReferenceUID": new_uid("frame"),
                "Modality": "MR",
                "PatientSex": "F",
                "StudyDate": "20240506",
                "StudyTime": "101500",
                "StudyID": "7",
                "AccessionNumber": "A1",
                "Manufacturer": "Maker",
                "ManufacturerModelName": "Model 3T",
                "SeriesNumber": number,
                "SeriesDescription": "neck",
                "InstanceNumber": index + 1,
                "ImageType": ["ORIGINAL", "PRIMARY", "M"],
                "ScanningSequence": "SE",
                "MRAcquisitionType": "2D",
                "RepetitionTime": 800,
                "EchoTime": 10,
                "SliceThickness": f"{spacing[2]:.4f}",
                "PixelSpacing": [f"{spacing[1]:.7f}", f"{spacing[0]:.7f}"],
                "ImageOrientationPatient": [f"{x:.7f}" for x in (scan.affine[:3, :2] / spacing[:2]).T.ravel()],
                "ImagePositionPatient": [f"{x:.5f}" for x in scan.affine[:3] @ [0, 0, index, 1]],
            }
        )
        pixels = np.ascontiguousarray(scan.voxels[:, :, index].T)
        image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        image.update(tags)
        images.append(image)
    return images


def enhanced(images, shared=False):
    """The images as one multi-frame dataset. Unless `shared`, it repeats the geometry in every frame, as vendors do."""
    groups = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
        "MRTimingAndRelatedParametersSequence": ["RepetitionTime"],
    }

    def functional_groups(image, names):
        item = Dataset()
        for name in names:
            setattr(item, name, [Dataset({image[key].tag: image[key] for key in groups[name] if key in image})])
        return item

    moved = {"EchoTime", "PixelData", *(key for keys in groups.values() for key in keys)}
    whole = Dataset()
    whole.update({element.keyword: element.value for element in images[0] if element.keyword not in moved})
    own, common = list(groups)[: 2 if shared else 5], list(groups)[2 if shared else 5 :]
    whole.SharedFunctionalGroupsSequence = [functional_groups(images[0], common)]
    whole.PerFrameFunctionalGroupsSequence = [functional_groups(image, own) for image in images]
    for item, image in zip(whole.PerFrameFunctionalGroupsSequence, images, strict=True):
        item.MREchoSequence = [Dataset()]
        item.MREchoSequence[0].EffectiveEchoTime = float(image.get("EchoTime") or 0)
    whole.SOPClassUID = uid.EnhancedMRImageStorage
    whole.NumberOfFrames = len(images)
    whole.add_new("PixelData", "OW", b"".join(image.PixelData for image in images))
    return [whole]


def store(images, folder, syntax=uid.ExplicitVRLittleEndian, name="IM{:04d}.dcm"):
    """Write the datasets, which this may change, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        image.file_meta = FileMetaDataset()
        image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
        image.file_meta.MediaStorageSOPInstanceUID = image.get("SOPInstanceUID", "1.2")
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
        if syntax.is_compressed:
            image.compress(syntax, generate_instance_uid=False)
        elif syntax == uid.ExplicitVRBigEndian:
            image.PixelData = np.frombuffer(image.PixelData, "<u2").byteswap().tobytes()
        dcmwrite(folder / name.format(index), image, enforce_file_format=True)
    return folder


def tube(side, name, centres_mm, directions, normal=None, length_mm=1.0, marked=()):
    """A round artery. Its contours lie across `directions`, or in planes with the given `normal`."""
    sections = []
    directions = unit(np.broadcast_to(np.asarray(directions, float), np.shape(centres_mm)))
    for index, (centre, direction) in enumerate(zip(np.asarray(centres_mm, float), directions, strict=True)):
        across = direction if normal is None else normal
        ring = ray_directions(64) @ plane_axes(direction)
        ring -= np.outer(ring @ across / (direction @ across), direction)
        contours = centre + LUMEN_MM * ring, centre + OUTER_MM * ring
        reasons = (Reason.UNCERTAIN, Reason.CUT) if index in marked else ()
        scores = Scores(lumen_sd_mm=0.06, outer_sd_mm=0.08, uncertainty=0.125)
        sections.append(Section(index * length_mm, length_mm, centre, across, direction, *contours, scores, reasons))
    return Artery(side, name, tuple(sections))


def neck_scan(slice_mm=2.0):
    """An odd number of pixels in a slice, so that a SEG's frames do not end on whole bytes."""
    return oblique_scan((75, 45, round(24 / slice_mm)), (0.6, 0.5, slice_mm))


def analysis_of(scan, grid=None):
    """A straight right CCA and ICA and a shorter left carotid, with a section in each slice of `grid`."""
    grid = grid or scan.grid
    count, normal = grid.shape[2], grid.axes[2]
    half = count // 2

    def along(side, name, column, row, slices, **options):
        centres = grid.to_mm(np.reshape([(column, row, index) for index in slices], (-1, 3)))
        return tube(side, name, centres, normal, length_mm=grid.spacing_mm[2], **options)

    arteries = (
        along(Side.RIGHT, Name.CCA, 17.3, 20.2, range(half)),
        along(Side.RIGHT, Name.ICA, 17.3, 20.2, range(half, count), marked=[1]),
        along(Side.LEFT, Name.CAROTID, 55.6, 26.1, range(1, count - 1)),
    )
    return Analysis(scan, tuple(a for a in arteries if a.sections), Settings(), WEIGHTS, ("A warning.",))


SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
)
STRIPPED = (
    *PATIENT,
    *("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime", "SliceThickness", "FrameOfReferenceUID"),
    *("Manufacturer", "ManufacturerModelName", "SeriesDescription", "SeriesNumber", "InstanceNumber", "ImageType"),
    *("ScanningSequence", "MRAcquisitionType", "RepetitionTime", "EchoTime"),
)


def stripped(images, keywords=STRIPPED):
    for image in images:
        for keyword in keywords:
            image.pop(keyword, None)
    return images


def add_strays(folder):
    """What lies among the images of real exports."""
    (folder / "__MACOSX").mkdir()
    (folder / "__MACOSX" / "._IM0001.dcm").write_bytes(b"\x00\x05\x16\x07" + bytes(200))
    (folder / ".DS_Store").write_bytes(b"\x00\x00\x00\x01Bud1" + bytes(200))
    (folder / "IM0001.dcm.json").write_text('{"00080060": {"vr": "CS"}}')
    (folder / "LOCKFILE").touch()
    for kind in (
        uid.SecondaryCaptureImageStorage,
        uid.BasicTextSRStorage,
        uid.GrayscaleSoftcopyPresentationStateStorage,
    ):
        store(classic(oblique_scan(), SOPClassUID=kind)[:1], folder, name=f"{kind.keyword}.dcm")
    (folder / "disc").mkdir()
    FileSet().write(folder / "disc")


def store_somehow(scan, folder, seed):
    """Store the scan in one of the ways that must not change the result, and return the path to read."""
    rng = np.random.default_rng(seed)
    scan = turned(scan, rng.permutation(3), rng.random(3) < 0.5)
    images = classic(scan, SliceThickness=9)
    images = [images[index] for index in rng.permutation(len(images))]
    for number, image in enumerate(images):
        image.InstanceNumber = number
    if rng.random() < 0.4:
        stripped(images)
    if rng.random() < 0.4:
        images = enhanced(images, shared=rng.random() < 0.5)
    syntaxes = SYNTAXES if min(scan.voxels.shape[:2]) >= 32 else SYNTAXES[:-1]  # OpenJPEG needs room for its levels.
    name = "IM{:04d}.dcm" if rng.random() < 0.5 else "{}"
    store(images, folder / "a" / "b", syntaxes[seed % len(syntaxes)], name)
    if rng.random() < 0.5:
        add_strays(folder / "a" / "b")
        shutil.copy(folder / "a" / "b" / name.format(0), folder / "copy")
    return Path(shutil.make_archive(folder, "zip", folder)) if rng.random() < 0.3 else folder
