"""To and from other tools: measures their contours, and exports results in their formats."""

from enum import StrEnum


class ExportFormat(StrEnum):
    STL = "stl"
    SEG_NRRD = "seg.nrrd"
    CASCADE = "cascade"
