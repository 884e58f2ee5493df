"""A result as CASCADE's contours, in the layout of the public carotid challenges."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.core.errors import InputError
from polarwall.core.geometry import HEAD, Grid
from polarwall.evaluation.labels.cascade import canvas_of, image_numbers
from polarwall.evaluation.matching import cut
from polarwall.exchange.tubes import Tube, tubes_of
from polarwall.reading.choice import ACROSS_THE_NECK
from polarwall.reading.stacks import Stack

PATTERNS = ("CASCADE-[IE]CA[LR]/*.QVS", "CASCADE-[IE]CA[LR]/*.QVJ")
FOLDERS = {"ICA": (Name.CCA, Name.ICA, Name.CAROTID, Name.OTHER), "ECA": (Name.ECA,)}
NAMESPACE = "vil.rad.washington.edu"  # CASCADE sets it on the root, and takes it off each child.
EXAM = "E1"  # In place of the exam's own number, which may identify the patient.


def cascade_files(arteries: Sequence[Artery], stack: Stack) -> tuple[dict[str, bytes], list[str]]:
    """By path, and what their user should know."""
    if abs(stack.grid.axes[2] @ HEAD) < ACROSS_THE_NECK:
        raise InputError("CASCADE's contours lie in axial images, and this series has none. Export a seg.nrrd instead.")
    files, remarks = {}, []
    series = f"{EXAM}S{stack.acquisition.number or 0}"
    for side, (artery, names) in product(Side, FOLDERS.items()):
        tubes = tubes_of(arteries, side, names)
        if sections := {index: section for tube in tubes[::-1] for index, section in _in_slices(tube, stack.grid)}:
            folder, name = f"CASCADE-{artery}{side[0].upper()}", f"{series}_{side[0].upper()}.QVS"
            files[f"{folder}/{name}"] = _xml(_series(sections, stack, series))
            files[f"{folder}/{EXAM}.QVJ"] = _xml(_project(name))
        if any(len(_rising(tube, stack.grid)) < len(tube) for tube in tubes):
            remarks.append(f"The {side} {artery} turns back through the slices. Only its first pass is written.")
    return files, remarks


def _rising(tube: Tube, grid: Grid) -> list[int]:
    """The indices of the sections that lie further up the neck than all before them."""
    heights_mm = np.array([section.centre_mm for section in tube]) @ grid.axes[2] * np.sign(grid.axes[2] @ HEAD)
    return np.flatnonzero(heights_mm >= np.maximum.accumulate(heights_mm)).tolist()


def _in_slices(tube: Tube, grid: Grid) -> Iterator[tuple[int, Section]]:
    """The tube's section in each slice that it passes through, with that slice's index."""
    rising, normal = _rising(tube, grid), grid.axes[2]
    levels = grid.to_index([tube[index].centre_mm for index in rising])[:, 2]
    reaches = np.array([tube[i].length_mm * abs(tube[i].direction @ normal) for i in rising]) / 2 / grid.spacing_mm[2]
    first, last = np.ceil((levels - reaches).min()), np.floor((levels + reaches).max())
    for level in range(max(int(first), 0), min(int(last) + 1, grid.shape[2])):
        nearest = np.abs(levels - level).argmin()
        section = tube[rising[nearest]]
        centre_mm = section.centre_mm + (level - levels[nearest]) * grid.affine[:3, 2]
        if found := cut(tube, rising[nearest], replace(section, centre_mm=centre_mm, normal=normal)):
            yield level, found


def _series(sections: dict[int, Section], stack: Stack, series: str) -> Element:
    """It lists every image in order, since some programs find one by its place in the file."""
    root = Element("QVAS_Series", xmlns=NAMESPACE)
    scale, corner = canvas_of(stack.grid)
    for number, index in sorted((number, index) for index, number in enumerate(image_numbers(stack))):
        image = SubElement(root, "QVAS_Image", xmlns="", ImageName=f"{series}I{number}")
        section = sections.get(index)
        contours = {"Lumen": section.lumen_mm, "Outer Wall": section.outer_mm} if section else {}
        for kind, points_mm in contours.items():
            contour = SubElement(image, "QVAS_Contour")
            points = SubElement(contour, "Contour_Point")
            for x, y in (stack.grid.to_index(points_mm)[:, :2] - corner) / scale:
                SubElement(points, "Point", x=f"{x:.3f}", y=f"{y:.3f}")
            SubElement(contour, "ContourType").text = kind
    return root


def _project(series_file: str) -> Element:
    root = Element("QVAS_Project", xmlns=NAMESPACE)
    SubElement(SubElement(root, "QVAS_Loaded_Series_List", xmlns=""), "QVASSeriesFileName").text = series_file
    return root


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)
