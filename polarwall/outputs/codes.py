"""The coded concepts and colours that the DICOM outputs share."""

from typing import NamedTuple

from pydicom.sr.coding import Code

from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Name, Side

PRIVATE = "99POLARWALL"  # For concepts that have no standard code.

ARTERIES = {
    Name.CCA: Code("32062004", "SCT", "Common carotid artery"),
    Name.ICA: Code("86117002", "SCT", "Internal carotid artery"),
    Name.ECA: Code("22286001", "SCT", "External carotid artery"),
    Name.CAROTID: Code("69105007", "SCT", "Carotid artery"),
    Name.OTHER: Code("51114001", "SCT", "Artery"),
}
SIDES = {Side.LEFT: Code("7771000", "SCT", "Left"), Side.RIGHT: Code("24028007", "SCT", "Right")}
STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
PARTS = {"lumen": Code("67170007", "SCT", "Lumen of artery"), "wall": Code("WALL", PRIVATE, "Wall of artery")}
COLOURS = {"lumen": (255, 70, 70), "wall": (60, 200, 255)}

MM = Code("mm", "UCUM", "millimeter")
MM2 = Code("mm2", "UCUM", "square millimeter")
MM3 = Code("mm3", "UCUM", "cubic millimeter")
PERCENT = Code("%", "UCUM", "percent")
NO_UNIT = Code("1", "UCUM", "no units")
MEAN = Code("373098007", "SCT", "Mean")
MAXIMUM = Code("56851009", "SCT", "Maximum")
MINIMUM = Code("255605001", "SCT", "Minimum")
WALL_THICKNESS = Code("122445", "DCM", "Wall Thickness")
LUMEN_AREA = Code("397415007", "SCT", "Vessel lumen cross-sectional area")
STENOSIS = Code("408715008", "SCT", "Lumen Diameter Stenosis")
NASCET = Code("122655", "DCM", "NASCET")
INTERVAL = Code("371884006", "SCT", "+/-, range of measurement uncertainty")
DERIVED = Code("126011", "DCM", "Derived Imaging Measurements")


class Quantity(NamedTuple):
    concept: Code
    unit: Code
    interval: str | None = None  # The field of the summary that holds half its 90% interval.
    derivation: Code | None = None  # From the sections.
    method: Code | None = None


def _private(value: str, meaning: str, unit: Code, interval: str | None = None) -> Quantity:
    return Quantity(Code(value, PRIVATE, meaning), unit, interval)


MEASUREMENTS = {  # By the field of an artery's summary. The first two are never blank.
    "length_mm": _private("LENGTH", "Length covered", MM),
    "marked_length_mm": _private("MARKED_LENGTH", "Length marked for review", MM),
    "lumen_volume_mm3": Quantity(Code("122372", "DCM", "Lumen Volume"), MM3, "lumen_volume_interval_mm3"),
    "min_lumen_area_mm2": Quantity(LUMEN_AREA, MM2, "min_lumen_area_interval_mm2", MINIMUM),
    "stenosis_percent": Quantity(STENOSIS, PERCENT, "stenosis_interval_percent", method=NASCET),
    "wall_volume_mm3": Quantity(Code("122446", "DCM", "Wall Volume"), MM3, "wall_volume_interval_mm3"),
    "mean_thickness_mm": Quantity(WALL_THICKNESS, MM, "mean_thickness_interval_mm", MEAN),
    "max_thickness_mm": Quantity(WALL_THICKNESS, MM, "max_thickness_interval_mm", MAXIMUM),
    "max_thickness_position_mm": _private("THICKEST_AT", "Position of maximum wall thickness", MM),
    "eccentricity": _private("ECCENTRICITY", "Wall eccentricity where thickest", NO_UNIT),
    "nwi": _private("NWI", "Normalized wall index", NO_UNIT, "nwi_interval"),
    "plaque_length_mm": _private("PLAQUE_LENGTH", "Length with plaque", MM),
    "uncertainty": _private("UNCERTAINTY", "Contour uncertainty", NO_UNIT),
}
# The same within the window. Each has a concept of its own, so that no program takes it for the whole artery's.
WINDOW_MEASUREMENTS = {
    name: MEASUREMENTS[name]._replace(concept=Code(f"W_{value}", PRIVATE, f"{meaning} near the bifurcation"))
    for name, value, meaning in (
        ("lumen_volume_mm3", "LUMEN_VOLUME", "Lumen volume"),
        ("min_lumen_area_mm2", "LUMEN_AREA", "Lumen area"),
        ("stenosis_percent", "STENOSIS", "Lumen diameter stenosis"),
        ("wall_volume_mm3", "WALL_VOLUME", "Wall volume"),
        ("mean_thickness_mm", "THICKNESS", "Wall thickness"),
        ("max_thickness_mm", "THICKNESS", "Wall thickness"),
        ("max_thickness_position_mm", "THICKEST_AT", "Position of maximum wall thickness"),
        ("eccentricity", "ECCENTRICITY", "Wall eccentricity where thickest"),
        ("nwi", "NWI", "Normalized wall index"),
        ("plaque_length_mm", "PLAQUE_LENGTH", "Length with plaque"),
        ("length_mm", "LENGTH", "Length covered"),
        ("marked_length_mm", "MARKED_LENGTH", "Length marked for review"),
    )
}
COMMENT = Code("121106", "DCM", "Comment")
MRI = Code("25056-3", "LN", "MRI unspecified body region")


def laterality(analysis: Analysis, artery: Artery) -> Code | None:
    return None if analysis.side_is_guessed else SIDES[artery.side]
