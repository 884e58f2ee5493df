"""How long finding the series in an exam of 5,000 files takes: python benchmarks/exam_search.py SLICE.dcm

The exam is made of copies of that classic MR slice, because the time depends on how much its vendor puts in a header.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom

from polarwall.reading.inventory import inspect

SERIES, SLICES = 25, 200


def write_exam(template: Path, folder: Path) -> None:
    image = pydicom.dcmread(template)
    normal = np.cross(*np.reshape(image.ImageOrientationPatient, (2, 3)))
    for series in range(SERIES):
        image.SeriesInstanceUID, image.SeriesNumber = pydicom.uid.generate_uid(), series + 1
        for index in range(SLICES):
            image.SOPInstanceUID, image.InstanceNumber = pydicom.uid.generate_uid(), index + 1
            image.ImagePositionPatient = (series + index * normal).round(4).tolist()
            image.save_as(folder / f"{series}-{index}.dcm")


def parse_headers(folder: Path) -> None:
    for path in folder.iterdir():
        pydicom.dcmread(path, stop_before_pixels=True)


def seconds(work: Callable[[Path], object], folder: Path) -> float:
    start = time.perf_counter()
    work(folder)
    return time.perf_counter() - start


def main(template: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_exam(template, Path(name))
        search_s, plain_s = seconds(inspect, Path(name)), seconds(parse_headers, Path(name))
    print(f"Finding the series in {SERIES * SLICES:,} files: {search_s:.1f} s")
    print(f"pydicom parsing their headers and no more: {plain_s:.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
