"""Finds users' images and their masks, in DRIVE's folder layout or one like it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.reading import read
from polarwall.vessel_tree.learning.cameras import retaken
from polarwall.vessel_tree.learning.examples import Example
from polarwall.vessel_tree.learning.targets import axes_of, targets_of
from polarwall.vessel_tree.photographs import SUFFIXES, read_photograph
from polarwall.vessel_tree.subject import Subject, read_subject, resampled

LABEL_FOLDERS = ("labels", "1st_manual", "manual1", "observer1")
VIEW_FOLDERS = ("fov", "mask")
VOLUME_SUFFIXES = (".nii", ".gz", ".nrrd", ".nhdr", ".mha", ".mhd")
ROLE = re.compile(r"(_(training|test|manual1|1stho|mask|label))*(\.nii)?\.\w+$")  # What follows an image's own name.
SAME_PLACE_MM = 0.01
MOST_COPIES = 280  # In all. Each takes 15 MB.
ORIGINALS_A_COPY = 0.6  # How often a photograph is drawn as it is, for each of its copies.


def labelled_examples(folders: str | Sequence[str], dims: int, pattern: str = "", copies: int = 0) -> list[Example]:
    """From every image whose file name holds the regular expression `pattern`.

    Each photograph is also taken again by `copies` simulated cameras, or by fewer if there are many photographs.
    """
    folders = [folders] if isinstance(folders, str) else folders
    files = [paths for folder in folders for paths in labelled_files(Path(folder), pattern)]
    if not files:
        raise InputError("No image was found. Give --data a folder that holds images/ and labels/.")
    copies = min(copies, -(-MOST_COPIES // len(files))) if dims == 2 else 0
    generator, examples = np.random.default_rng(0), []
    for image, label, view in files:
        subject = read_subject(image)
        if subject.dims != dims:
            raise InputError(
                f"{image} is not {dims}D. Train photographs with --name fundus, and scans with --name volume."
            )
        example = _example(subject, label, view)
        examples += [example] * max(1, round(copies * ORIGINALS_A_COPY))
        examples += [retaken(subject.original, example, generator) for _ in range(copies)]
    return examples


def labelled_files(folder: Path, pattern: str) -> Iterator[tuple[Path, Path, Path | None]]:
    """Each image, its mask of vessels, and any mask of its field of view."""
    folder = folder / "training" if (folder / "training").is_dir() else folder
    labels, views = _by_name(folder, LABEL_FOLDERS), _by_name(folder, VIEW_FOLDERS)
    for name, path in _by_name(folder, ("images",)).items():
        if re.search(pattern, path.name):
            if name not in labels:
                raise InputError(f"{path} has no mask. Put one of the same name in {folder / LABEL_FOLDERS[0]}.")
            yield path, labels[name], views.get(name)


def _by_name(folder: Path, choices: tuple[str, ...]) -> dict[str, Path]:
    """The files in the first of the `choices` that exists."""
    paths = next((sorted((folder / each).iterdir()) for each in choices if (folder / each).is_dir()), [])
    named: dict[str, Path] = {}
    for path in paths:
        is_image = path.suffix.lower() in SUFFIXES + VOLUME_SUFFIXES and not path.name.startswith(".")
        if is_image and (other := named.setdefault(ROLE.sub("", path.name.lower()), path)) != path:
            raise InputError(f"{other} and {path.name} name the same image. Rename or remove one of them.")
    return named


def _example(subject: Subject, label: Path, view: Path | None) -> Example:
    share = _share(label, subject)
    counts = np.ones(share.shape) if view is None else _share(view, subject)
    pixels = subject.image
    if not 0 < (share > 0.5).mean() < 0.5:
        raise InputError(f"{label} is empty, or mostly filled. Give a mask that is 0 except in the vessels.")
    if subject.dims == 3:  # Dark vessels are turned bright, as they are for tracing.
        pixels = pixels - np.median(pixels)
        pixels = pixels / (pixels[0, share > 0.5].mean() or 1)
    return Example.of(pixels.clip(-1000, 1000), targets_of(share, axes_of(share > 0.5)), counts)


def _share(path: Path, subject: Subject) -> Array:
    if subject.dims == 2:
        values = read_photograph(path).max(axis=2)
        mask, in_place = values > values.max() / 2, True
    else:
        scan = read(path)
        mask, in_place = scan.voxels > 0, np.allclose(scan.affine, subject.affine, atol=SAME_PLACE_MM)
    if mask.shape != subject.shape or not in_place:
        raise InputError(f"{path} is not on the grid of its image. Save it with the same size and orientation.")
    return resampled(mask.astype(np.float32), subject.image.shape[1:])
