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
STENOSIS = Code("408715008", "SCT", "Lumen Diameter Stenosis")
NASCET = Code("122655", "DCM", "NASCET")
INTERVAL = Code("371884006", "SCT", "+/-, range of measurement uncertainty")
FURTHER = Code("FURTHER", PRIVATE, "Further measurements")


class Quantity(NamedTuple):
    """Each has a concept of its own and no derivation, since 3D Slicer would title it by that alone, as "Mean"."""

    field: str  # Of an artery's summary.
    concept: Code
    unit: Code
    interval: str | None = None  # The field that holds half its 90% interval.
    method: Code | None = None


def _private(field: str, value: str, meaning: str, unit: Code, interval: str | None = None) -> Quantity:
    return Quantity(field, Code(value, PRIVATE, meaning), unit, interval)


def _in_window(quantity: Quantity, value: str) -> Quantity:
    """Under a concept of its own, so that no program takes it for the whole artery's."""
    concept = Code(f"W_{value}", PRIVATE, f"{quantity.concept.meaning.capitalize()} near the bifurcation")
    interval = quantity.interval and f"window_{quantity.interval}"
    return quantity._replace(field=f"window_{quantity.field}", concept=concept, interval=interval)


LUMEN_MEASUREMENTS = (
    _private("length_mm", "LENGTH", "Length covered", MM),
    _private("marked_length_mm", "MARKED_LENGTH", "Length marked for review", MM),
    _private("uncertainty", "UNCERTAINTY", "Contour uncertainty", NO_UNIT),
    Quantity("lumen_volume_mm3", Code("122372", "DCM", "Lumen Volume"), MM3, "lumen_volume_interval_mm3"),
    _private("min_lumen_area_mm2", "MIN_LUMEN_AREA", "Minimum lumen area", MM2, "min_lumen_area_interval_mm2"),
)
WALL_MEASUREMENTS = (
    Quantity("wall_volume_mm3", Code("122446", "DCM", "Wall Volume"), MM3, "wall_volume_interval_mm3"),
    _private("mean_thickness_mm", "MEAN_THICKNESS", "Mean wall thickness", MM, "mean_thickness_interval_mm"),
    _private("max_thickness_mm", "MAX_THICKNESS", "Maximum wall thickness", MM, "max_thickness_interval_mm"),
    _private("max_thickness_position_mm", "THICKEST_AT", "Position of maximum wall thickness", MM),
    _private("eccentricity", "ECCENTRICITY", "Wall eccentricity where thickest", NO_UNIT),
    _private("nwi", "NWI", "Normalized wall index", NO_UNIT, "nwi_interval"),
    _private("plaque_length_mm", "PLAQUE_LENGTH", "Length with plaque", MM),
)
STENOSIS_MEASUREMENT = Quantity("stenosis_percent", STENOSIS, PERCENT, "stenosis_interval_percent", NASCET)
MEASUREMENTS = (*LUMEN_MEASUREMENTS, *WALL_MEASUREMENTS, STENOSIS_MEASUREMENT)
_STANDARD = {"122372": "LUMEN_VOLUME", "122446": "WALL_VOLUME", STENOSIS.value: "STENOSIS"}
WINDOW_MEASUREMENTS = tuple(
    _in_window(each, _STANDARD.get(each.concept.value, each.concept.value))
    for each in MEASUREMENTS
    if each.field != "uncertainty"
)
COMMENT = Code("121106", "DCM", "Comment")
MRI = Code("25056-3", "LN", "MRI unspecified body region")


def laterality(analysis: Analysis, artery: Artery) -> Code | None:
    return None if analysis.side_is_guessed else SIDES[artery.side]
