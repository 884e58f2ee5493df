"""Finds the labels in a folder of cases, and the scan that lies nearest to each."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.evaluation.labels.case import Format
from polarwall.outputs.destination import PLAQUE_SEG, RESULTS
from polarwall.reading.damage import refusing_damage
from polarwall.reading.headers import META_BYTES
from polarwall.reading.volumes import LABEL_WORDS, is_component_map, is_label_map, is_volume
from polarwall.simulation.files import TRUTH

SOP_CLASS = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.([\d.]+)")
SEG_CLASSES, MR_CLASSES = (b"66.4", b"66.7"), (b"4", b"4.1", b"4.4")
# With nnU-Net's first channel. Slicer adds suffixes to the scan's, as in a.nii.gz.seg.nrrd or a.nii-label.nrrd.
VOLUME_SUFFIX = re.compile(r"(_0000)?\.(nii|gz|nrrd|nhdr|mha|mhd|seg(?=\.))(?![a-z\d])", re.IGNORECASE)
LABELS_FOLDER, APPROVED_FOLDER = "labels", "final"  # MONAI Label keeps its model's proposals in labels/original.


@dataclass(frozen=True)
class Found:
    """Labels that have not been read yet."""

    case: Path  # The folder that holds both them and their scan; or the label map, where many share a folder.
    home: Path  # The folder from which to look for a labels.yaml.
    format: Format
    files: list[Path]
    scans: list[Path]  # Usable if there is just one.


@dataclass
class _Folder:
    path: Path
    files: list[Path]
    inner: list["_Folder"] = field(default_factory=list)

    def all_files(self) -> Iterator[Path]:
        yield from self.files
        for folder in self.inner:
            yield from folder.all_files()

    def inner_named(self, name: str) -> "_Folder | None":
        return next((folder for folder in self.inner if folder.path.name.lower() == name), None)

    @cached_property
    def holds_a_case(self) -> bool:
        labels = _labels_in(self)
        return bool(labels and _scans_in(self, labels[0])) or any(inner.holds_a_case for inner in self.inner)


def find_labels(root: Path) -> tuple[list[Found], list[Path]]:
    """And the folders that lie beside a case, but hold no labels."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give one that holds a folder for each labelled case.")
    tree = _listed(root, set())
    found = [*_search(tree, None)]
    taken = {path for each in found for path in (each.case, *each.scans)}
    holding = {parent for path in taken for parent in path.parents}
    return found, [*_unlabelled(tree, taken, holding)]


def labels_at(path: Path) -> tuple[Format, list[Path]]:
    """The contours of one scan, from another program: one file, or those in a folder."""
    with refusing_damage(path):
        path.stat()
        folder = _listed(path, set()) if path.is_dir() else _Folder(path.parent, [path])
    if path.suffix.lower() == ".qvj":
        folder = _listed(path.parent, set())
    if is_volume(path):
        return Format.LABEL_MAP, [path]
    if labels := _labels_in(folder, (Format.CASCADE, Format.LABEL_MAP, Format.SEG)):
        return labels
    raise InputError(
        f"{path} holds no contours. Give CASCADE's .QVS files or their folder, a label map or a DICOM SEG."
    )


def _listed(path: Path, seen: set[Path]) -> _Folder:
    """Follows links, but enters each folder once."""
    seen.add(path.resolve())
    with refusing_damage(path):
        entries = sorted(each for each in path.iterdir() if not each.name.startswith((".", "__MACOSX")))
        folder = _Folder(path, [each for each in entries if each.is_file() and not _is_of_plaque(each)])
    folder.inner = [_listed(each, seen) for each in entries if each.is_dir() and each.resolve() not in seen]
    return folder


def _is_of_plaque(path: Path) -> bool:
    """Such a file is neither a scan nor the labels of a wall."""
    return is_component_map(path) or path.name == Path(PLAQUE_SEG).name


def _unlabelled(folder: _Folder, taken: set[Path], holding: set[Path]) -> Iterator[Path]:
    if folder.path in holding - taken:
        for inner in folder.inner:
            yield from _unlabelled(inner, taken, holding)
    elif folder.path not in taken and folder.path.parent.name.lower() != LABELS_FOLDER:
        yield folder.path


def _search(folder: _Folder, parent: _Folder | None) -> Iterator[Found]:
    """Labels hide any in the folders below them, such as saved results, unless those hold several cases."""
    if pairs := _paired_by_name(folder, parent) or _paired_with_labels_below(folder):
        yield from (Found(path, path.parent, Format.LABEL_MAP, [path], scans) for path, scans in pairs.items())
    elif sum(inner.holds_a_case for inner in folder.inner) < 2 and (labels := _labels_in(folder)):
        scans, case = _scans_in(folder, labels[0]), folder
        # Labels that have lost their scan must not be given another case's.
        if not scans and parent and not parent.holds_a_case and (scans := _scans_in(parent, labels[0])):
            case = parent
        yield Found(case.path, folder.path, *labels, scans)
    else:
        yield from (found for inner in folder.inner for found in _search(inner, folder))


def _stem(path: Path) -> str:
    return VOLUME_SUFFIX.sub("", path.name)


def _paired_by_name(folder: _Folder, parent: _Folder | None) -> dict[Path, list[Path]]:
    """The scans of each label map: labelsTr/a.nii has imagesTr/a.nii, and among several scans a_seg.nii has a.nii."""
    name, volumes = folder.path.name.lower(), [*filter(is_volume, folder.files)]
    twin = name.replace("labels", "images", 1) if name.startswith("labels") else None
    beside = parent.inner_named(twin) if parent and twin else None
    if beside and (images := [*filter(is_volume, beside.files)]):
        return _paired(volumes, images)
    images = [path for path in volumes if not is_label_map(path)]
    return _paired([*filter(is_label_map, volumes)], images) if len(images) > 1 else {}


def _paired_with_labels_below(folder: _Folder) -> dict[Path, list[Path]]:
    """a.nii has labels/final/a.nii, or else labels/a.nii."""
    labels = folder.inner_named(LABELS_FOLDER)
    if labels is None:
        return {}
    approved = labels.inner_named(APPROVED_FOLDER) or labels
    return _paired([*filter(is_volume, approved.files)], [*filter(is_volume, folder.files)])


def _paired(maps: list[Path], images: list[Path]) -> dict[Path, list[Path]]:
    """Nothing, unless some label map has the name of an image, with or without a word such as seg."""
    by_stem: dict[str, list[Path]] = {}
    for path in images:
        by_stem.setdefault(_stem(path), []).append(path)
    pairs = {path: by_stem.get(_stem(path)) or by_stem.get(LABEL_WORDS.sub("", _stem(path)), []) for path in maps}
    return pairs if any(pairs.values()) else {}


def _labels_in(folder: _Folder, kinds: Collection[Format] = tuple(Format)) -> tuple[Format, list[Path]] | None:
    """Of the first format that the folder has."""
    cascade = [folder, *(inner for inner in folder.inner if inner.path.name.upper().startswith("CASCADE-"))]
    formats = {
        Format.CASCADE: (path for each in cascade for path in each.files if path.suffix.lower() == ".qvs"),
        Format.SIMULATED: (path for path in folder.files if path.name == TRUTH),
        Format.RESULTS: (path for path in folder.files if path.name == RESULTS),
        Format.LABEL_MAP: filter(is_label_map, folder.files),
        Format.SEG: (path for path in folder.files if _dicom_class(path) in SEG_CLASSES),
    }
    return next(((kind, files) for kind, paths in formats.items() if kind in kinds and (files := [*paths])), None)


def _dicom_class(path: Path) -> bytes:
    """The end of its SOP class UID, which comes before any that it refers to. Far quicker than parsing a header."""
    with suppress(OSError), path.open("rb") as file:  # Reading the scan will name a file that cannot be opened.
        if match := SOP_CLASS.search(file.read(META_BYTES)):
            return match[1]
    return b""


def _scans_in(folder: _Folder, kind: Format) -> list[Path]:
    """A label map belongs to a volume if there is one, and other labels to DICOM."""
    volumes = [path for path in folder.files if is_volume(path) and not is_label_map(path)]
    dicom = [path for path in folder.files if path.suffix.lower() == ".zip"]
    if any(_dicom_class(path) in MR_CLASSES for path in folder.all_files()):
        dicom = [folder.path]
    return (volumes or dicom) if kind == Format.LABEL_MAP else (dicom or volumes)
