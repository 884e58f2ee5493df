"""A simulated site that the shipped weights were not trained for, stored as CASCADE cases. See fine_tuning.py."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from polarwall.core.artery import Name
from polarwall.core.geometry import unit
from polarwall.simulation.files import TRUTH, write_study
from polarwall.simulation.study import WALL_COUNTS

LUMEN_INWARDS_MM, OUTER_OUTWARDS_MM = 0.1, 0.3  # Its readers take in the adventitia.
UNSTEADY_MM = 0.06  # The SD of a reader's hand, along a contour.
CLICKS = 24
SHARPENING, SHARPENED_MM = 2.5, 1.2
EVEN_OVER_MM, COMPRESSION = 8.0, 0.55


def reconstructed(scan):
    """A vendor's display filter: shading taken out, contrast compressed, and edges sharpened until they have halos."""
    image, pixel_mm = scan.voxels.astype(np.float32), scan.grid.spacing_mm[1]

    def blurred(values, mm):
        return gaussian_filter(values, (0, mm / pixel_mm, mm / pixel_mm))

    image = (image / (blurred(image, EVEN_OVER_MM) + 0.1 * WALL_COUNTS)) ** COMPRESSION
    image += SHARPENING * (image - blurred(image, SHARPENED_MM))
    return replace(scan, voxels=(WALL_COUNTS * image.clip(0)).round().astype(np.uint16))


def as_drawn(section, generator):
    """A few clicks on each contour, by the site's convention and with an unsteady hand."""
    contours = []
    for contour, shift_mm in ((section.lumen_mm, -LUMEN_INWARDS_MM), (section.outer_mm, OUTER_OUTWARDS_MM)):
        wobble = gaussian_filter1d(generator.normal(size=len(contour)), len(contour) / 16, mode="wrap")
        shifts_mm = shift_mm + UNSTEADY_MM * wobble / np.sqrt(np.mean(wobble**2))
        contours.append((contour + shifts_mm[:, None] * unit(contour - section.centre_mm))[:: len(contour) // CLICKS])
    return contours


def write_case(study, folder, differences, every):
    """With labels on every `every`th slice. `differences` holds any of "images" and "readers"."""
    shutil.rmtree(folder, ignore_errors=True)  # What a stopped run left.
    write_study(replace(study, scan=reconstructed(study.scan)) if "images" in differences else study, folder)
    (folder / TRUTH).unlink()
    generator, series = np.random.default_rng(list(study.name.encode())), {}
    grid = study.scan.grid
    for artery in study.truth:
        name = f"CASCADE-{'ECA' if artery.name == Name.ECA else 'ICA'}{artery.side[0].upper()}"
        for section in artery.sections:
            index = round(grid.to_index(section.centre_mm)[0])
            if index % every == every // 2:
                root = series.setdefault(name, ElementTree.Element("QVAS_Series"))
                image = ElementTree.SubElement(root, "QVAS_Image", ImageName=f"E1S1I{index + 1}")
                exact = section.lumen_mm, section.outer_mm
                lumen, outer = as_drawn(section, generator) if "readers" in differences else exact
                add_contour(image, "Lumen", grid, lumen)
                add_contour(image, "Outer Wall", grid, outer)
    for name, root in series.items():
        (folder / name).mkdir()
        ElementTree.ElementTree(root).write(folder / name / "E1S1_L.QVS")


def add_contour(image, kind, grid, points_mm):
    """The images are square, so the canvas of 512 covers just the image."""
    contour = ElementTree.SubElement(image, "QVAS_Contour")
    points = ElementTree.SubElement(contour, "Contour_Point")
    ElementTree.SubElement(contour, "ContourType").text = kind
    for _, y, x in grid.to_index(points_mm) * 512 / grid.shape[2]:
        ElementTree.SubElement(points, "Point", x=f"{x:.2f}", y=f"{y:.2f}")
