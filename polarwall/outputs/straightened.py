"""The image of every section, which a result keeps so that `compare` can do without the scan."""

import io
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from polarwall.core.artery import Artery, Section
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid, plane_axes
from polarwall.core.resampling import ON_CPU
from polarwall.core.scan import Scan
from polarwall.outputs.destination import STRAIGHTENED

PIXELS, PIXEL_MM = 64, 0.35
SAME_PLACE_MM = 0.01

Images = dict[Section, Array]  # [row, column] about its centre. Columns and rows follow `plane_axes`.


def images_of(arteries: Sequence[Artery], scan: Scan) -> Images:
    sections = _sections(arteries)
    axes = (np.vstack([each.normal, plane_axes(each.normal)[::-1]]) for each in sections)
    grids = [
        Grid.around(s.centre_mm, own, PIXEL_MM, [1, PIXELS, PIXELS]) for s, own in zip(sections, axes, strict=True)
    ]
    images = ON_CPU.planes(scan, grids) if grids else np.zeros(0)
    return dict(zip(sections, (images / max(np.abs(images).max(initial=0), 1e-30)).astype(np.float16), strict=True))


def straightened_npz(images: Images) -> bytes:
    file = io.BytesIO()
    np.savez(file, images=np.array([*images.values()]), centres_mm=_centres_mm([*images]))
    return file.getvalue()


def read_images(folder: Path, arteries: Sequence[Artery]) -> Images:
    """Of the result in `folder`, whose arteries these are. Version 0.1.0 kept none."""
    path, sections = folder / STRAIGHTENED, _sections(arteries)
    if not path.exists():
        return {}
    try:
        with np.load(path) as stored:
            images = stored["images"].reshape(len(sections), PIXELS, PIXELS)
            if not np.allclose(stored["centres_mm"], _centres_mm(sections), atol=SAME_PLACE_MM):
                raise ValueError("other sections")
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or is another result's. Restore it, or analyse the scan again."
        ) from error
    return dict(zip(sections, images, strict=True))


def _sections(arteries: Sequence[Artery]) -> list[Section]:
    return [section for artery in arteries for section in artery.sections]


def _centres_mm(sections: Sequence[Section]) -> Array:
    return np.reshape([section.centre_mm for section in sections], (-1, 3))
