"""Saves a tracing, whole or not at all."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from polarwall.core.folder import Folder
from polarwall.outputs.nifti import nii_gz
from polarwall.outputs.spreadsheet import csv_of
from polarwall.outputs.stl import stl_bytes
from polarwall.vessel_tree import formats
from polarwall.vessel_tree.page import tree_html
from polarwall.vessel_tree.picture import panels_of, picture_of
from polarwall.vessel_tree.results import TracedTrees
from polarwall.vessel_tree.surface import surface_of
from polarwall.vessel_tree.tracing import Tracing

SUMMARY = "trace.json"
MAPS = ("mask.png", "mask.nii.gz", "probability.png", "probability.nii.gz", "surface.stl")
FILES = (SUMMARY, *MAPS, "branches.csv", "tree.graphml", "tree.swc", "tree.vtp", "tree.png", "tree.html")


def check_destination(path: Path, overwrite: bool) -> None:
    Folder(path, FILES).check(overwrite)


def save(trees: TracedTrees, path: Path, overwrite: bool = False) -> None:
    forest, panels = trees.forest, panels_of(trees.tracing)
    contents = {
        SUMMARY: json.dumps(trees.summary, indent=2).encode(),
        **_maps(trees.tracing),
        "branches.csv": csv_of(trees.branches),
        "tree.graphml": formats.graphml(forest, trees.unit),
        "tree.swc": formats.swc(forest, trees.unit),
        "tree.vtp": formats.vtp(forest),
        "tree.png": _png(picture_of(panels, forest)),
        "tree.html": tree_html(trees, panels).encode(),
    }
    check_destination(path, overwrite)
    Folder(path, FILES).publish(contents, lambda: check_destination(path, overwrite))


def _maps(tracing: Tracing) -> dict[str, bytes]:
    subject, mask = tracing.subject, tracing.mask.astype(np.uint8)
    if subject.dims == 2:
        levels = (255 * tracing.probability).round().astype(np.uint8)
        return {"mask.png": _png(Image.fromarray(255 * mask)), "probability.png": _png(Image.fromarray(levels))}
    coarse = (256 * tracing.probability).round() / 256  # It packs far better.
    return {
        "mask.nii.gz": nii_gz(mask, subject.affine),
        "probability.nii.gz": nii_gz(coarse, subject.affine),
        "surface.stl": stl_bytes(surface_of(tracing.tracked_probability, tracing.threshold, subject.affine)),
    }


def _png(image: Image.Image) -> bytes:
    file = BytesIO()
    image.save(file, "png", compress_level=3)
    return file.getvalue()
