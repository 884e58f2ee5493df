"""The data dictionary: the unit and meaning of every column in a cohort's tables."""

import re

from polarwall.cohort.changes import MEASURES
from polarwall.cohort.tables import ARTERIES, CHANGES, ENDPOINTS, FAILURES, GRADES, SECTIONS, TABLES
from polarwall.outputs.plaque_tables import ARTERY_MEANINGS, NAMES, SECTION_MEANINGS
from polarwall.outputs.spreadsheet import csv_bytes

DICTIONARY = "dictionary.csv"
UNITS = {"mm": "mm", "mm2": "mm2", "mm3": "mm3", "percent": "%", "years": "years"}

_EVERYWHERE = {
    "study": "The name of the study's folder of results",
    "status": "automatic, in review, reviewed or stale",
    "side": "The patient's left or right",
    "artery": "CCA, ICA or ECA; carotid where the scan does not show which",
    "from_bifurcation": "Whether position 0 is the bifurcation, and not the first section",
    "lumen_volume_mm3": "Lumen area times length, summed over the sections",
    "wall_volume_mm3": "Wall area times length, summed over the sections",
    "mean_thickness_mm": "Mean wall thickness",
    "max_thickness_mm": "Maximum wall thickness",
    "nwi": "Normalised wall index: the wall over the wall and lumen",
    "eccentricity": "1 less the least wall thickness over the greatest, in the thickest section",
    "uncertainty": "A score of the contours; higher is worse",
    "image_quality": "The contrast between wall and lumen, over the noise",
    "image_grade": "A reader's grade of the side's images: excellent, good, adequate, poor or unreadable",
}
_OF_ARTERIES = {
    "start": "Why the artery stops towards the feet: edge of the scan, bifurcation, lost or given",
    "end": "Why it stops towards the head: the same, or occluded",
    "occluded_at_mm": "The position above which the internal carotid is occluded",
    "length_mm": "The length that was measured",
    "marked_length_mm": "The length that is marked for review",
    "unseen_length_mm": "The length of gaps, which is no part of any other figure",
    "min_lumen_area_mm2": "The smallest lumen area; blank if there is a gap",
    "min_lumen_area_at_most_mm2": "An upper bound of the smallest lumen area, where there is a gap",
    "min_lumen_position_mm": "The position of the smallest lumen",
    "stenosis_percent": "1 less the narrowest diameter over the reference diameter",
    "stenosis_at_least_percent": "A lower bound of the stenosis, where that is blank",
    "stenosis_position_mm": "The position of the narrowest diameter",
    "stenosis_lumen": "Whether the narrowest diameter is the outline's or the time of flight's",
    "stenosis_reference": "Which stretch gave the reference diameter",
    "reference_diameter_mm": "The diameter against which stenosis is measured",
    "stenosis_blank_reason": "Why no stenosis is given",
    "max_thickness_position_mm": "The position of the thickest wall",
    "plaque_length_mm": "The length whose wall is thicker than the setting plaque_above_mm",
    "series_number": "The DICOM number of the series that was analysed",
    "description": "The description of that series",
    "contrast": "Its weighting and kind of sequence",
    "scanner": "The scanner's maker and model",
    "version": "The version of polarwall that made the result",
    "outdated": "What has changed since a stale study was analysed",
    "warnings": "The study's warnings",
}
_OF_SECTIONS = {
    "position_mm": "Arc length along the artery, rising towards the head",
    "x_mm": "The lumen's centre, towards the patient's left",
    "y_mm": "The lumen's centre, towards the patient's back",
    "z_mm": "The lumen's centre, towards the head",
    "lumen_area_mm2": "The area inside the lumen contour",
    "wall_area_mm2": "The area between the two contours",
    "eccentricity": "1 less the least wall thickness over the greatest",
    "min_diameter_mm": "The lumen's least width",
    "lumen_perimeter_mm": "The length of the lumen contour",
    "outer_perimeter_mm": "The length of the outer contour",
    "length_mm": "The stretch of artery that the section stands for",
    "lumen_mm": "The place of the lumen contour",
    "outer_mm": "The place of the outer contour",
    "lumen_consistency": "How well the lumen contour repeats when the image is turned; 1 is best",
    "wall_consistency": "How well the wall repeats when the image is turned; 1 is best",
    "lumen_sd_mm": "The network's standard deviation of the lumen's radius",
    "outer_sd_mm": "The network's standard deviation of the outer radius",
    "doubt": "The area that the network leaves in doubt, over twice the wall's",
    "irregularity": "The area by which the contours differ from those nearby, over twice the wall's",
    "state": "How the centre was found: seen, bridged, closed or given",
    "verdict": "unreviewed, or a reader's accepted, edited or rejected. Leave out rejected sections",
    "is_reference": "Whether a reader chose the section to measure the stenosis against",
    "needs_review": "Whether the section is marked and has no verdict",
    "review_reason": "Why it was marked",
}
_OF_PAIRS = {
    "study": "The name of the later visit's folder of results",
    "baseline_study": "The name of the earlier visit's",
    "baseline_status": "The status of the earlier visit",
    "baseline_image_grade": "The image_grade of the earlier visit",
    "years": "The time between the two visits",
    "dates_from": "Where the dates came from: manifest or DICOM",
    "from_mm": "The position at which the compared stretch starts",
    "to_mm": "The position at which it ends",
    "length_mm": "The length that both visits cover",
    "marked_length_mm": "The length that is marked for review, at the visit that has more",
    "shift_mm": "What was added to the later visit's positions to align it",
    "window_is_covered": "Whether both visits cover the whole window; if not, the volumes are blank",
    "finding": "thicker or thinner, if the whole stretch changed by more than limit_mm",
    "limit_mm": "The change in mean thickness that a rescan would rarely exceed",
    "findings": "The stretches of this artery that changed by more than a rescan would",
    "warnings": "Of the dates, of the comparison and of each of the two studies",
}
_PARTS = {
    "baseline": "at the earlier visit",
    "follow_up": "at the later visit",
    "change": "the later less the earlier",
    "interval": "half the width of the change's 90% interval",
    "per_year": "the change in a year",
    "per_year_interval": "half the width of the yearly change's 90% interval",
}
_OF_PAIRS |= {f"{name}_{part}": f"{_EVERYWHERE[name]}; {text}" for name in MEASURES for part, text in _PARTS.items()}
_OF_PAIRS |= {
    f"{component}_volume_mm3_{part}": f"The volume of {name}; {text}"
    for component, name in NAMES.items()
    for part, text in _PARTS.items()
}
_MEANINGS = {
    ARTERIES: _OF_ARTERIES | ARTERY_MEANINGS,
    SECTIONS: _OF_SECTIONS | SECTION_MEANINGS,
    CHANGES: _OF_PAIRS,
    ENDPOINTS: _OF_PAIRS,
    GRADES: {"reason": "The reader's own words"},
    FAILURES: {"fault": "The kind of failure", "cause": "What went wrong, and what to do"},
}


def dictionary_csv(titles: list[str]) -> bytes:
    """`titles` are the manifest's."""
    rows = []
    for table in TABLES:
        for index, column in enumerate(table.columns(titles)):
            row = {"table": table.name, "column": column}
            if column in table.own_columns:
                row |= {"unit": _unit(column), "meaning": _meaning(column, _EVERYWHERE | _MEANINGS[table.name])}
            else:
                row["meaning"] = "From the manifest" + ("" if index < len(titles) else ", for the earlier visit")
            rows.append(row)
    return csv_bytes(("table", "column", "unit", "meaning"), rows)


def _unit(column: str) -> str:
    unit = next((UNITS[word] for word in column.split("_") if word in UNITS), "")
    return f"{unit or 1}/year" if "_per_year" in column else unit


def _meaning(column: str, meanings: dict[str, str]) -> str:
    if column in meanings:
        return meanings[column]
    if column.startswith("window_") and (whole := _meaning(column.removeprefix("window_"), meanings)):
        return f"Within the setting window_mm of the bifurcation. {whole}"
    if (measure := re.sub("_interval", "", column)) in meanings:
        return f"Half the width of the 90% interval of: {meanings[measure]}"
    return ""
