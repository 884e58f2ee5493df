"""The coded concepts and colours that the DICOM outputs share."""

from pydicom.sr.coding import Code

from polarwall.artery import Name, Side

PRIVATE = "99POLARWALL"  # For concepts that have no standard code.

ARTERIES = {
    Name.CCA: Code("32062004", "SCT", "Common carotid artery"),
    Name.ICA: Code("86117002", "SCT", "Internal carotid artery"),
    Name.ECA: Code("22286001", "SCT", "External carotid artery"),
    Name.CAROTID: Code("69105007", "SCT", "Carotid artery"),
}
SIDES = {Side.LEFT: Code("7771000", "SCT", "Left"), Side.RIGHT: Code("24028007", "SCT", "Right")}
STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
PARTS = {"lumen": Code("67170007", "SCT", "Lumen of artery"), "wall": Code("WALL", PRIVATE, "Wall of artery")}
COLOURS = {"lumen": (255, 70, 70), "wall": (60, 200, 255)}

MM = Code("mm", "UCUM", "millimeter")
MM2 = Code("mm2", "UCUM", "square millimeter")
MM3 = Code("mm3", "UCUM", "cubic millimeter")
NO_UNIT = Code("1", "UCUM", "no units")
MEAN = Code("373098007", "SCT", "Mean")
MAXIMUM = Code("56851009", "SCT", "Maximum")
MINIMUM = Code("255605001", "SCT", "Minimum")
WALL_THICKNESS = Code("122445", "DCM", "Wall Thickness")

MEASUREMENTS = {  # By the field of an artery's summary: the concept, its unit, and how it is derived from the sections.
    "lumen_volume_mm3": (Code("122372", "DCM", "Lumen Volume"), MM3, None),
    "min_lumen_area_mm2": (Code("397415007", "SCT", "Vessel lumen cross-sectional area"), MM2, MINIMUM),
    "wall_volume_mm3": (Code("122446", "DCM", "Wall Volume"), MM3, None),
    "mean_thickness_mm": (WALL_THICKNESS, MM, MEAN),
    "max_thickness_mm": (WALL_THICKNESS, MM, MAXIMUM),
    "nwi": (Code("NWI", PRIVATE, "Normalized wall index"), NO_UNIT, None),
    "uncertainty": (Code("UNCERTAINTY", PRIVATE, "Contour uncertainty"), NO_UNIT, None),
    "length_mm": (Code("LENGTH", PRIVATE, "Length covered"), MM, None),
    "marked_length_mm": (Code("MARKED_LENGTH", PRIVATE, "Length marked for review"), MM, None),
}
COMMENT = Code("121106", "DCM", "Comment")
MRI = Code("25056-3", "LN", "MRI unspecified body region")
