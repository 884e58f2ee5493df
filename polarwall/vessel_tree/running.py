"""From files to saved trees: one image, or each of a folder's."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.folder import Folder
from polarwall.outputs.spreadsheet import csv_of
from polarwall.vessel_tree import Vessels, tracing, writing
from polarwall.vessel_tree.disc import Disc
from polarwall.vessel_tree.model import load_model
from polarwall.vessel_tree.photographs import SUFFIXES
from polarwall.vessel_tree.results import TracedTrees
from polarwall.vessel_tree.subject import Subject, read_subject

TABLE = "images.csv"
COUNTS = ("unit", "vessels", "trees", "branches", "junctions", "length")

Place = str | PathLike[str]
Progress = Callable[[str], object]


def trace(
    source: Place,
    output: Place | None = None,
    *,
    start: ArrayLike | None = None,
    vessels: str = Vessels.AUTO,
    pixel_mm: float | None = None,
    voxel_mm: float | None = None,
    bone_hu: float | None = None,
    disc: Sequence[float] | None = None,
    series: str | None = None,
    bundle: Place | None = None,
    overwrite: bool = False,
    progress: Progress = lambda stage: None,
) -> TracedTrees:
    """Trace one photograph, scan or vessel map, and write its files if `output` is given.

    `disc` is the column, row and diameter of the optic disc, in pixels. `progress` hears each stage begin.
    """
    if output is not None:
        writing.check_destination(Path(output), overwrite)
    progress("Reading the image")
    subject = read_subject(Path(source), series, voxel_mm, Vessels(vessels), bone_hu)
    if pixel_mm and subject.dims == 3:
        raise InputError(f"{source} is a scan, which states its own scale. Leave out --pixel-mm.")
    given_disc = None if disc is None else _disc_in(subject, disc)
    progress("Tracing the vessels")
    model = None if bundle is None else load_model(subject.dims, Path(bundle))
    trees = TracedTrees(tracing.trace(subject, start, Vessels(vessels), model, given_disc), pixel_mm)
    if output is not None:
        progress("Writing the results")
        writing.save(trees, Path(output), overwrite)
    return trees


def _disc_in(subject: Subject, numbers: Sequence[float]) -> Disc:
    if subject.dims == 3:
        raise InputError("Only a photograph has an optic disc. Leave out --disc.")
    height, width = subject.shape
    if len(numbers) != 3 or min(numbers) <= 0 or max(np.divide(numbers, (width, height, width))) >= 1:
        raise InputError(f"Give the disc as COLUMN,ROW,DIAMETER, within this image of {width} × {height} pixels.")
    return Disc(*map(float, numbers))


def images_in(source: Path) -> list[Path]:
    """The photographs and volume files directly in a folder. There are none in one that holds a DICOM exam."""
    if not os.path.isdir(source):  # noqa: PTH112 (Path.is_dir can raise.)
        return []
    from polarwall.reading.exam import ANGIOGRAM_CLASSES, may_hold_images
    from polarwall.reading.files import on_disk, paths_in
    from polarwall.reading.volumes import is_volume

    files = [path for path in paths_in(source) if not path.name.startswith(".")]
    images = {path for path in files if path.suffix.lower() in SUFFIXES or is_volume(path)}
    own = sorted(path for path in images if path.parent == source)
    others = (on_disk(path) for path in files if path not in images)
    return [] if not own or any(may_hold_images(file, ANGIOGRAM_CLASSES) for file in others) else own


def trace_all(
    images: Sequence[Path], output: Path, *, overwrite: bool, progress: Progress, **options: Any
) -> list[dict[str, Any]]:
    """Each image into a folder of its own, and one table. An image that is refused costs no other.

    `options` are those of `trace`. Returns the table's rows.
    """
    table, names = Folder(output, (TABLE,)), _folder_names(images)
    table.check(overwrite)
    for name in names:
        writing.check_destination(output / name, overwrite)
    rows = []
    for number, (image, name) in enumerate(zip(images, names, strict=True), start=1):
        progress(f"Tracing image {number} of {len(images)}")
        try:
            summary = trace(image, output / name, overwrite=overwrite, **options).summary
        except (InputError, NoArteryError) as error:
            rows.append({"image": image.name, "folder": None, "problem": str(error)})
        else:
            figures = {key: summary[key] for key in COUNTS} | (summary["retina"] or {})
            rows.append({"image": image.name, "folder": name, "problem": None} | figures)
    if all(row["problem"] for row in rows):
        raise InputError(f"None of the {len(rows)} images was traced. {rows[0]['image']}: {rows[0]['problem']}")
    table.publish({TABLE: csv_of(rows)}, lambda: table.check(overwrite))
    return rows


def _folder_names(images: Sequence[Path]) -> list[str]:
    """Their names without the suffix, unless two would then be the same."""
    stems = [Path(image.name.removesuffix(".gz")).stem for image in images]
    counts = Counter(name.casefold() for name in (*stems, TABLE))
    return [
        stem if counts[stem.casefold()] == 1 else f"{image.name} trees"
        for image, stem in zip(images, stems, strict=True)
    ]
