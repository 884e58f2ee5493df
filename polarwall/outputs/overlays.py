"""Secondary Capture pictures of the contours, for archives that show neither a SEG nor an SR."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset

from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Section
from polarwall.core.geometry import Array, Grid
from polarwall.outputs.codes import COLOURS
from polarwall.outputs.filing import Filing
from polarwall.outputs.labels import label_values, rasterise
from polarwall.outputs.views import letter, view_of

PIXEL_MM = 0.2  # A healthy wall is five pixels thick.
MARGIN_MM = 20.0  # Enough of the neck around the arteries to recognise the place.
MAX_PICTURES_3D = 24  # Thick-slice stacks get a picture for every slice.
WHITE_PERCENTILE = 99.5
MARKED_COLOUR = (255, 220, 0)
LINE_PIXELS = 16
MIN_WIDTH_PIXELS = 480  # Room for the captions.


def make_overlays(analysis: Analysis, filing: Filing) -> Iterator[Dataset]:
    view = view_of(analysis.scan, analysis.arteries, MARGIN_MM, PIXEL_MM, MAX_PICTURES_3D)
    labels = rasterise(analysis.arteries, analysis.scan, view.grid)
    white = float(np.percentile(view.voxels, WHITE_PERCENTILE))
    black = float(view.voxels.min())
    nearest = {artery: _nearest_pictures(artery, view.grid) for artery in analysis.arteries}
    for index in range(len(view.voxels)):
        near = {a: [s for s, at in zip(a.sections, nearest[a], strict=True) if at == index] for a in nearest}
        picture = _grey((view.picture(index) - black) / ((white - black) or 1))
        _outline(picture, labels[index], [artery for artery in near if any(s.needs_review for s in near[artery])])
        titled = {analysis.title(artery): sections for artery, sections in near.items()}
        yield _capture(_captioned(picture, titled, view.grid), view.grid, filing, index + 1)


def _nearest_pictures(artery: Artery, grid: Grid) -> Array:
    return grid.to_index([section.centre_mm for section in artery.sections])[:, 0].round().clip(0, grid.shape[0] - 1)


def _grey(brightness: Array) -> Array:
    return np.repeat((brightness.clip(0, 1) * 255).astype(np.uint8)[..., None], 3, axis=-1)


def _outline(picture: Array, labels: Array, marked: list[Artery]) -> None:
    """No line is drawn where one artery runs on into the next."""
    in_marked = np.isin(labels, [label_values(artery) for artery in marked])
    for part, region in (("wall", labels > 0), ("lumen", labels % 2 == 1)):
        padded = np.pad(region, 1, mode="edge")
        edge = region & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:])
        picture[edge] = COLOURS[part]
        picture[edge & in_marked] = MARKED_COLOUR


def _caption(title: str, sections: list[Section]) -> tuple[str, tuple[int, int, int]]:
    """Covers every section that is nearer to this picture than to any other, so that no mark is left out."""
    first, last = (round(float(section.position_mm)) for section in (sections[0], sections[-1]))
    text = f"{title}, {first if first == last else f'{first} to {last}'} mm"
    reasons = dict.fromkeys(reason.name.lower() for each in sections if each.needs_review for reason in each.reasons)
    return (f"{text}. REVIEW: {', '.join(reasons)}", MARKED_COLOUR) if reasons else (text, (255, 255, 255))


def _captioned(picture: Array, near: dict[str, list[Section]], grid: Grid) -> Array:
    height, width, _ = picture.shape
    page = Image.new("RGB", (max(width, MIN_WIDTH_PIXELS), height + LINE_PIXELS * (len(near) + 1) + 4))
    page.paste(Image.fromarray(picture))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(LINE_PIXELS - 4)
    draw.text((4, height // 2), letter(-grid.axes[2]), "white", font, "lm", stroke_width=2, stroke_fill="black")
    draw.text((width - 4, height // 2), letter(grid.axes[2]), "white", font, "rm", stroke_width=2, stroke_fill="black")
    lines = [_caption(title, sections) for title, sections in near.items() if sections]
    for row, (text, colour) in enumerate([("polarwall: for research use only", (160, 160, 160)), *lines]):
        draw.text((4, height + 2 + row * LINE_PIXELS), text, colour, font)
    return np.asarray(page)


def _capture(pixels: Array, grid: Grid, filing: Filing, number: int) -> Dataset:
    source = filing.images[0]
    capture = hd.sc.SCImage(
        pixels,
        "RGB",
        8,
        "PATIENT",
        source.StudyInstanceUID,
        patient_orientation=(letter(grid.axes[2]), letter(grid.axes[1])),
        **filing.instance("overlay", number),
    )
    capture.copy_patient_and_study_information(source)
    capture.BodyPartExamined = "NECK"
    return capture
