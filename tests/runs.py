"""Whole runs of polarwall's programs, and the comparison of what they write."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from pydicom import dcmread

ROOT = Path(__file__).resolve().parents[1]


def require(*modules):
    """A missing module skips the tests, except in CI."""
    for name in modules:
        if find_spec(name) is None:
            if os.environ.get("CI"):
                pytest.fail(f"{name} is not installed")
            pytest.skip(f"{name} is not installed", allow_module_level=True)


def python(*arguments, cwd=ROOT, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)


def succeed(*arguments, **options):
    done = python(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def files_in(folder):
    """But for hidden ones."""
    return sorted(path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file())


def assert_same_outputs(found, expected):
    """Byte for byte, but for the dates and times in the DICOM files."""
    assert files_in(found) == files_in(expected)
    assert Path("dicom/sr.dcm") in files_in(found)
    for name in files_in(expected):
        read = _undated if name.suffix == ".dcm" else Path.read_bytes
        assert read(found / name) == read(expected / name), name


def _undated(path):
    elements = (element for element in dcmread(path).iterall() if element.VR not in ("DA", "DT", "TM", "SQ"))
    return [(element.tag, element.value) for element in elements]


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def contours_mm(folder):
    """[section, boundary, ray, 3]."""
    sections = [section for artery in results_in(folder)["arteries"] for section in artery["sections"]]
    return np.array([(section["lumen_mm"], section["outer_mm"]) for section in sections])
