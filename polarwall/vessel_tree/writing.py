"""Saves a tracing, whole or not at all."""

import json
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from polarwall import __version__
from polarwall.core.folder import Folder
from polarwall.outputs.nifti import nii_gz
from polarwall.vessel_tree import formats
from polarwall.vessel_tree.picture import picture_of
from polarwall.vessel_tree.tracing import Tracing

SUMMARY = "trace.json"
MAPS = ("mask.png", "mask.nii.gz", "probability.png", "probability.nii.gz")
FILES = (SUMMARY, *MAPS, "branches.csv", "tree.graphml", "tree.swc", "tree.vtp", "tree.png")
FORMAT_VERSION = 1


def check_destination(path: Path, overwrite: bool) -> None:
    Folder(path, FILES).check(overwrite)


def save(tracing: Tracing, path: Path, overwrite: bool = False, pixel_mm: float | None = None) -> dict[str, object]:
    """`pixel_mm` turns a photograph's pixels into mm. Returns the summary."""
    scale, unit = pixel_mm or 1, "mm" if pixel_mm or tracing.subject.dims == 3 else "px"
    forest = replace(tracing.forest, points=tracing.forest.points * scale, radii=tracing.forest.radii * scale)
    model = tracing.model
    summary: dict[str, object] = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "weights": model and {"sha256": model.sha256, "trained_on": model.trained_on},
        "series_uid": tracing.subject.source.series_uid,
        "series_number": tracing.subject.source.series_number,
        "description": tracing.subject.source.description,
        "threshold": tracing.threshold,
        "vessels": tracing.vessels,
        "unit": unit,
        "trees": forest.branches[-1].tree,
        "branches": len(forest.branches),
        "junctions": len(forest.junctions),
        "length": round(sum(map(forest.length, forest.branches)), 1),
    }
    contents = {
        SUMMARY: json.dumps(summary, indent=2).encode(),
        **_maps(tracing),
        "branches.csv": formats.branches_csv(forest, unit),
        "tree.graphml": formats.graphml(forest, unit),
        "tree.swc": formats.swc(forest, unit),
        "tree.vtp": formats.vtp(forest),
        "tree.png": _png(picture_of(tracing)),
    }
    check_destination(path, overwrite)
    Folder(path, FILES).publish(contents, lambda: check_destination(path, overwrite))
    return summary


def _maps(tracing: Tracing) -> dict[str, bytes]:
    subject, mask = tracing.subject, tracing.mask.astype(np.uint8)
    if subject.dims == 2:
        levels = (255 * tracing.probability).round().astype(np.uint8)
        return {"mask.png": _png(Image.fromarray(255 * mask)), "probability.png": _png(Image.fromarray(levels))}
    coarse = (256 * tracing.probability).round() / 256  # It packs far better.
    return {"mask.nii.gz": nii_gz(mask, subject.affine), "probability.nii.gz": nii_gz(coarse, subject.affine)}


def _png(image: Image.Image) -> bytes:
    file = BytesIO()
    image.save(file, "png", compress_level=3)
    return file.getvalue()
