"""What version 0.1.0 stored. release/make_stored.py says how it was made."""

import tarfile
from pathlib import Path


def unpacked(folder):
    """Holds scans/, results/, unfinished/, finished/, batch/, comparison/, simulated/ and bundle/."""
    with tarfile.open(Path(__file__).parent / "release" / "stored-0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
