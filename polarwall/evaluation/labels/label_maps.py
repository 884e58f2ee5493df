"""Label maps in NIfTI, NRRD or MetaImage, as 3D Slicer, MONAI Label, nnU-Net and polarwall save them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.scan import FileFormat, Scan
from polarwall.evaluation.labels.case import Labelled, ScanInput
from polarwall.evaluation.labels.masks import runs_in
from polarwall.evaluation.labels.stated import EXAMPLE, OWN, Meanings, meaning_of, parts_in
from polarwall.outputs.destination import RESULTS
from polarwall.reading.damage import refusing_damage
from polarwall.reading.text_headers import Segment, segments_in, text_header
from polarwall.reading.volumes import read_layers

NEARLY_WHOLE = 0.1  # A scale factor over 8 bits leaves values this close to whole numbers. Interpolation does not.


def read_label_map(path: Path, scan: ScanInput, stated: Meanings | None) -> Labelled:
    layers = read_layers(path)
    values = [_whole_numbers(layer.voxels, path) for layer in layers]
    segments = _segments(path, layers)
    named = {number: meaning_of(segment.name) for number, segment in segments.items()}
    if _names_suffice(named, stated):
        meanings = named
    else:
        meanings = _explained(path, {*segments} or {*np.unique(values[0]).tolist()} - {0}, stated)
    painted = _flattened(values, segments, meanings) if segments else values[0]
    return Labelled(scan.read(), scan.series, *runs_in(replace(layers[0], voxels=painted), meanings))


def _whole_numbers(voxels: Array, path: Path) -> Array:
    if voxels.dtype.kind != "f":
        return voxels
    whole = voxels.round()
    if len(between := voxels[np.abs(voxels - whole) > NEARLY_WHOLE]):
        raise InputError(
            f"{path} holds the value {between[0]:.3g}, which is no whole number. "
            "Save the labels themselves, and resample them only by nearest neighbour."
        )
    return whole.astype(np.int32)


def _segments(path: Path, layers: list[Scan]) -> dict[int, Segment]:
    """By their values. Where layers use one value twice, by their order, as when Slicer exports a label map."""
    if layers[0].source.file_format != FileFormat.NRRD:
        return {}
    with refusing_damage(path):
        segments = segments_in(text_header(path)[0])
    if any(not 0 <= segment.layer < len(layers) for segment in segments) or (len(layers) > 1 and not segments):
        raise InputError(f"The layers of {path} are not those that its header lists. Save it again from 3D Slicer.")
    by_value = {segment.value: segment for segment in segments}
    return by_value if len(by_value) == len(segments) else dict(enumerate(segments, 1))


def _names_suffice(named: Meanings, stated: Meanings | None) -> bool:
    """A file's own names come before values that were stated for a whole folder. A ring alone has a lumen within."""
    parts = parts_in(named)
    return parts == {"lumen", "wall"} or (parts == {"wall"} and stated is None)


def _explained(path: Path, values: set[int], stated: Meanings | None) -> Meanings:
    meanings = OWN if stated is None and _are_polarwalls(path, values) else stated
    if meanings is None:
        raise InputError(
            f"Nothing says what the values in {path} mean. Put `values:` and {EXAMPLE} in a labels.yaml (not "
            "labels.yaml.txt), beside it or above it but within the folder that you gave."
        )
    if unexplained := values - set(meanings):
        raise InputError(
            f"{path} holds the value {min(unexplained)}, which labels.yaml does not explain. Add it there."
        )
    return meanings


def _are_polarwalls(path: Path, values: set[int]) -> bool:
    """It lies in a result, or has a lumen and its wall on each side under polarwall's values, and no others."""
    sides = {meaning.side for value in values if (meaning := OWN.get(value))}
    paired = values == {value + step for value in values if value % 2 for step in (0, 1)}
    return (path.parent / RESULTS).is_file() or (paired and sides == set(Side) and values <= set(OWN))


def _flattened(layers: list[Array], segments: dict[int, Segment], meanings: Meanings) -> Array:
    """The segments' numbers in one volume. Lumens lie over walls."""
    painted = np.zeros(layers[0].shape, np.min_scalar_type(max(segments)), order="F")
    for wall in (True, False):
        for number, segment in segments.items():
            if (meaning := meanings[number]) and meaning.wall == wall:
                painted[layers[segment.layer] == segment.value] = number
    return painted
