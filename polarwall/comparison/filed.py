"""Whom and when a result is filed under. Only its DICOM outputs know."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydicom import config, dcmread

from polarwall.core.errors import InputError
from polarwall.reading.damage import refusing_damage

DAY = re.compile(r"(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d))(?!\d)")


@dataclass(frozen=True)
class Filed:
    patient: str  # A digest of the ID, only ever to be compared.
    numbered: bool  # Whether the ID has a digit, which a stand-in such as ANONYMOUS has not.
    day: date | None


def filed(folder: Path) -> Filed | None:
    with suppress(InputError), refusing_damage(folder), config.disable_value_validation():
        header = dcmread(folder / "dicom" / "sr.dcm", specific_tags=["PatientID", "PatientBirthDate", "StudyDate"])
        patient = hashlib.sha256(f"{header.PatientID} {header.PatientBirthDate}".encode()).hexdigest()
        return Filed(patient, any(mark in "123456789" for mark in header.PatientID), day_of(header.StudyDate))
    return None


def day_of(text: str) -> date | None:
    """Only with the year first, since 01/02/2024 is two different days."""
    with suppress(ValueError):
        if found := DAY.match(str(text)):
            return date(*map(int, filter(None, found.groups())))
    return None
