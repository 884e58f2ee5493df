"""CASCADE's .QVS files: contours by image, on a square canvas of 512 that spans the image's longer side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from polarwall.core.artery import Name, Section, Side
from polarwall.core.components import Component, Marking
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.evaluation.labels.case import Labelled, ScanInput
from polarwall.evaluation.labels.drawing import UnusableError, drawn_run, drawn_section
from polarwall.reading.choice import choose
from polarwall.reading.damage import refusing_damage
from polarwall.reading.dicom import scan_of
from polarwall.reading.exam import Exam, open_exam
from polarwall.reading.stacks import Stack
from polarwall.reading.volumes import is_volume
from polarwall.settings import SeriesRule

CANVAS = 512
MAX_QVS_BYTES = 100_000_000  # Ten times a file with a contour on each of 720 slices.
FOLDER = re.compile(r"CASCADE-([IE])CA([LR])", re.IGNORECASE)
IMAGE_NAME = re.compile(r".*?(?:S(?P<series>\d+))?I(?P<image>\d+)(?:\.dcm)?", re.IGNORECASE)
SIDES = {"L": Side.LEFT, "R": Side.RIGHT}
BOUNDARIES = ("lumen", "outer wall")
COMPONENT_TYPES = {  # Patterns of a ContourType.
    Component.HAEMORRHAGE: r".*ha?emorrhag.*|iph",
    Component.CALCIUM: r".*calci.*|ca",
    Component.CORE: r".*(lipid|necrotic).*|lrnc|core",
    Component.ULCER: r".*ulcer.*",
}


@dataclass(frozen=True, eq=False)
class _Drawn:
    """What one image holds of one artery."""

    artery: tuple[Side, bool]  # And whether it is the external.
    series: int | None
    image: int | None  # The number in its ImageName.
    listed: tuple[int, int]  # Its place in the file from 0, and how many images the file lists.
    contours: list[list[Array]]  # For each of BOUNDARIES, all that were drawn, as [point, 2]: x, y on the canvas.
    components: dict[Component, list[Array]]  # The same, for each.


def read_cascade(files: list[Path], source: ScanInput) -> Labelled:
    if is_volume(source.path):
        raise InputError("CASCADE labels refer to DICOM images by number. Put the DICOM series in the case's folder.")
    drawn = [each for path in files for each in _read_file(path)]
    with open_exam(source.path) as exam:
        stack = _labelled_stack(exam, {each.series for each in drawn}, source)
        scan = scan_of(stack)
    notes: Counter[str] = Counter()
    if len({each.series for each in drawn}) > 1:  # Other contrasts have contours of their own.
        notes["left out: drawn on another series"] = sum(each.series != stack.acquisition.number for each in drawn)
        drawn = [each for each in drawn if each.series == stack.acquisition.number]
    arteries: dict[tuple[Side, bool], dict[int, Section]] = defaultdict(dict)
    markings: list[Marking] = []
    known = _known_components(drawn)
    for each, index in zip(drawn, _slice_indices(drawn, stack), strict=True):
        if index in arteries[each.artery]:
            image = each.image or index + 1
            raise InputError(f"Two .QVS files label one artery in image {image}. Keep one reader's in each case.")
        try:
            section = arteries[each.artery][index] = _section(each, stack.grid, index)
        except UnusableError as reason:
            notes[f"left out: {reason}"] += 1
            continue
        for component in known:
            rings_mm = tuple(_in_patient(ring, stack.grid, index) for ring in each.components[component])
            markings.append(Marking(component, section.centre_mm, rings_mm))
    runs = [
        drawn_run(side, external, [(Name.ECA if external else Name.CAROTID, each) for each in sections.values()])
        for (side, external), sections in arteries.items()
        if sections
    ]
    return Labelled(scan, stack.label, runs, notes, tuple(markings))


def _known_components(drawn: list[_Drawn]) -> list[Component]:
    """A reader who outlined any in a case is taken to have looked for all, but for ulcers: those are mostly ticked."""
    outlined = {component for each in drawn for component, rings in each.components.items() if rings}
    return [each for each in Component if each in outlined or (outlined and each != Component.ULCER)]


def _parse(path: Path) -> ElementTree.Element:
    if path.stat().st_size > MAX_QVS_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_QVS_BYTES:,} bytes for CASCADE labels. Check the file.")
    return ElementTree.parse(path).getroot()


def _read_file(path: Path) -> list[_Drawn]:
    """`{*}` is any namespace or none: CASCADE sets one on the root and takes it off each child."""
    drawn = []
    with refusing_damage(path):
        images = _parse(path).findall(".//{*}QVAS_Image")
        for place, image in enumerate(images):
            contours = [_contours(image, boundary) for boundary in BOUNDARIES]
            if any(contours):
                name = IMAGE_NAME.fullmatch(image.get("ImageName", "").strip())
                series = int(name["series"]) if name and name["series"] else None
                number = int(name["image"]) if name else None
                components = {each: _contours(image, pattern) for each, pattern in COMPONENT_TYPES.items()}
                drawn.append(_Drawn(_artery_of(path), series, number, (place, len(images)), contours, components))
    return drawn


def _contours(image: ElementTree.Element, pattern: str) -> list[Array]:
    """Windows writes a decimal comma in some countries."""
    contours = [
        np.array([[point.attrib[axis].replace(",", ".") for axis in "xy"] for point in points], float)
        for contour in image.iterfind("{*}QVAS_Contour")
        if re.fullmatch(pattern, contour.findtext("{*}ContourType", "").strip().lower())
        and (points := contour.findall("{*}Contour_Point/{*}Point"))
    ]
    return [np.asarray_chkfinite(contour) for contour in contours]


def _artery_of(path: Path) -> tuple[Side, bool]:
    """From its folder's name, or else from that of the project that lists it, such as 12L.QVJ."""
    if folder := FOLDER.fullmatch(path.parent.name):
        return SIDES[folder[2].upper()], folder[1].upper() == "E"
    for project in sorted(path.parent.glob("*[LRlr].[Qq][Vv][Jj]")):
        listed = (each.text or "" for each in _parse(project).iterfind(".//{*}QVASSeriesFileName"))
        if path.name.lower() in (PureWindowsPath(name.strip()).name.lower() for name in listed):
            return SIDES[project.stem[-1].upper()], False
    raise InputError(f"Nothing says which artery {path} labels. Put it in CASCADE-ICAL, -ICAR, -ECAL or -ECAR.")


def _labelled_stack(exam: Exam, numbers: set[int | None], source: ScanInput) -> Stack:
    """An anonymiser may renumber a series, which does no harm if it is the only one."""
    series = source.series
    named = [stack for stack in exam.stacks if stack.acquisition.number in numbers]
    if series is None and not named and numbers != {None} and (len(exam.stacks) > 1 or len(numbers) > 1):
        raise InputError("The labels name a series that the scan lacks. State the `series` in a labels.yaml.")
    if named and series is None:
        return choose(Exam(named, []), None, SeriesRule())
    return choose(exam, series, source.settings.series)


def _slice_indices(drawn: list[_Drawn], stack: Stack) -> Iterator[int]:
    """Images with no number are matched by position: the file lists every slice, in the order in which they lie."""
    numbered = any(each.image is not None for each in drawn)
    slices = {number: index for index, number in enumerate(image_numbers(stack))} if numbered else {}
    for each in drawn:
        place, count = each.listed
        if each.image is None and count != len(stack.slices):
            raise InputError(
                f"The labels list {count} images with no numbers, and series {stack.label} has {len(stack.slices)}. "
                "Give the whole series on which they were drawn."
            )
        if each.image is not None and each.image not in slices:
            raise InputError(f"Image {each.image} is labelled, but is not in series {stack.label}. Export it whole.")
        yield place if each.image is None else slices[each.image]


def image_numbers(stack: Stack) -> list[int]:
    """Of each slice: from the files' names if they are as CASCADE knew them, or else InstanceNumber or frame."""
    frames = [part.frame for part in stack.slices]
    names = [IMAGE_NAME.fullmatch(PurePath(frame.file.name).name) for frame in frames]
    numbers = [int(name["image"]) for name in names if name and name["series"]]
    if len(set(numbers)) < len(frames):
        numbers = [frame.index + 1 if frame.groups else int(frame.number("InstanceNumber") or 0) for frame in frames]
    if len(set(numbers)) < len(frames):
        raise InputError("The images have no numbers of their own for the labels to refer to. Export them again.")
    return numbers


def canvas_of(grid: Grid) -> tuple[float, Array]:
    """Pixels for each unit of the canvas, and the column and row of its corner. The image lies in its middle."""
    size = np.array(grid.shape[:2])
    return size.max() / CANVAS, (size - size.max()) / 2


def _in_patient(contour: Array, grid: Grid, index: int) -> Array:
    scale, corner = canvas_of(grid)
    return grid.to_mm(np.insert(corner + scale * contour, 2, index, axis=1))


def _section(drawn: _Drawn, grid: Grid, index: int) -> Section:
    if list(map(len, drawn.contours)) != [1, 1]:
        raise UnusableError("not one lumen and one outer wall")
    lumen, outer = (_in_patient(contours[0], grid, index) for contours in drawn.contours)
    return drawn_section(lumen, outer, grid.axes[2], float(grid.spacing_mm[2]))
