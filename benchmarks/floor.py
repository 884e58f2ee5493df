"""The least that an analysis can cost: python benchmarks/floor.py SERIES LABELS.npy OUT

Reads a series with pydicom, and writes ready labels, numbered from 1, as NIfTI and with highdicom as a SEG.
"""

import sys
from pathlib import Path

import highdicom
import nibabel
import numpy as np
from pydicom import dcmread
from pydicom.sr.codedict import codes

if __name__ == "__main__":
    series, ready, output = map(Path, sys.argv[1:])
    slices = [*map(dcmread, sorted(series.iterdir()))]
    size = np.stack([each.pixel_array for each in slices]).size
    labels = np.load(ready)
    assert labels.size == size
    nibabel.Nifti1Image(labels.T, np.eye(4)).to_filename(output / "labels.nii.gz")
    kind = (codes.SCT.Tissue, codes.SCT.Artery, "MANUAL")
    segments = [highdicom.seg.SegmentDescription(index + 1, "part", *kind) for index in range(labels.max())]
    filing = (highdicom.UID(), 1, highdicom.UID(), 1, "floor", "floor", "1", "1")
    highdicom.seg.Segmentation(slices, labels, "BINARY", segments, *filing).save_as(output / "seg.dcm")
