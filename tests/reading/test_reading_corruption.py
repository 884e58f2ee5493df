"""Seeded damage to valid input gives the right scan or a refusal.

Pixels and a NIfTI file's geometry have no checksum of their own, so changed bytes there make another valid scan. They
are changed only inside a zip or a gzip file. Everywhere else, any byte may be changed, lost or added.
"""

import shutil
from contextlib import suppress

import nibabel as nib
import numpy as np
import pytest
from programs import run
from pydicom import uid
from studies import PATIENT, assert_same_scan, classic, enhanced, oblique_scan, store

from polarwall import InputError, read

SCAN = oblique_scan((34, 32, 5))
PIXEL_DATA_TAGS = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")
ROUNDING_MM = 0.15  # A change to a position's last decimals is within what the reader accepts as rounding.
SEEDS = 50


def as_nifti(path):
    nib.save(nib.Nifti1Image(SCAN.voxels, np.diag([-1, -1, 1, 1]) @ SCAN.affine), path)
    return path


def as_zip(folder):
    shutil.make_archive(folder, "zip", store(classic(SCAN), folder))
    return folder.with_suffix(".zip")


FORMS = {
    "explicit": lambda folder: store(classic(SCAN), folder),
    "implicit": lambda folder: store(classic(SCAN), folder, uid.ImplicitVRLittleEndian),
    "big endian": lambda folder: store(classic(SCAN), folder, uid.ExplicitVRBigEndian, "{}"),
    "RLE": lambda folder: store(classic(SCAN), folder, uid.RLELossless),
    "JPEG-LS": lambda folder: store(classic(SCAN), folder, uid.JPEGLSLossless),
    "JPEG 2000": lambda folder: store(classic(SCAN), folder, uid.JPEG2000Lossless),
    "enhanced": lambda folder: store(enhanced(classic(SCAN)), folder),
    "zip": as_zip,
    "nii": lambda folder: as_nifti(folder.with_suffix(".nii")),
    "nii.gz": lambda folder: as_nifti(folder.with_suffix(".nii.gz")),
}


def corrupted(data, suffix, rng):
    """Cut short, or with a run of bytes replaced, zeroed, lost or added."""
    checked = suffix in (".zip", ".gz")
    kind = rng.choice(["cut", "lose", "add"] if suffix == ".nii" else ["cut", "flip", "replace", "zero", "lose", "add"])
    header_end = len(data) if checked or suffix == ".nii" else max(map(data.rfind, PIXEL_DATA_TAGS))
    at, count = rng.integers(len(data) if kind == "cut" else header_end), rng.integers(1, 9)
    middle, resume = {
        "cut": (b"", len(data)),
        "flip": (bytes([data[at] ^ 1 << rng.integers(8)]), at + 1),
        "replace": (rng.bytes(count), at + count),
        "zero": (bytes(count), at + count),
        "lose": (b"", at + count),
        "add": (rng.bytes(count), at),
    }[kind]
    return data[:at] + middle + data[resume:]


@pytest.mark.parametrize("form", FORMS)
def test_damage_gives_the_right_scan_or_a_refusal(tmp_path, form):
    path = FORMS[form](tmp_path / "scan")
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    for seed in range(SEEDS):
        rng = np.random.default_rng([seed, len(form)])
        file = files[rng.integers(len(files))]
        whole = file.read_bytes()
        file.write_bytes(corrupted(whole, file.suffix, rng))
        try:
            assert_same_scan(read(path), SCAN, tolerance_mm=ROUNDING_MM)
        except InputError as refusal:
            assert not any(secret in str(refusal) for secret in PATIENT.values()), f"seed {seed}"
        except AssertionError:
            pytest.fail(f"seed {seed} was misread")
        file.write_bytes(whole)


@pytest.mark.parametrize("form", ["JPEG", "JPEG-LS", "JPEG 2000"])
def test_damage_to_a_codestreams_own_header_does_not_crash_the_program(tmp_path, form):
    file = FORMS.get(form, FORMS["explicit"])(tmp_path) / "IM0000.dcm"
    if form == "JPEG":
        run("dcmcjpeg", "+e1", file, file)
    whole = file.read_bytes()
    start = whole.rfind(PIXEL_DATA_TAGS[0]) + 32
    for at in range(start, start + 48, 3):
        file.write_bytes(whole[:at] + b"\x7f" + whole[at + 1 :])
        with suppress(InputError):
            assert read(file).voxels.shape == (34, 32, 1)
