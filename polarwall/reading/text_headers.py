"""What the header of an NRRD or MetaImage file says, where ITK would pass it over or assume something else."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array

HEADER_BYTES = 2**20  # 3D Slicer writes about 500 for each segment.
HEADER_END = re.compile(rb"\n\r?\n|^ElementDataFile.*\n", re.MULTILINE)
FIELD = re.compile(rb"^([\w ]+?) *(?::=|[:=] )(.*)$", re.MULTILINE)
ANATOMICAL_SPACES = {
    "right-anterior-superior",
    "left-anterior-superior",
    "left-posterior-superior",
    "ras",
    "las",
    "lps",
}
MATRIX_FIELDS = ("transformmatrix", "orientation", "rotation")
IDENTITY_ORIENTATION = "RAI"  # MetaImage names the side from which each axis starts, so this is LPS.
MM_PER_UNIT = {
    **dict.fromkeys(("", "?", "???", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 0.001),
}


@dataclass(frozen=True)
class Segment:
    """One of those in a file from 3D Slicer. Segments that overlap lie in different layers."""

    name: str
    layer: int
    value: int


def text_header(path: Path) -> tuple[dict[str, str], int]:
    """The fields, named in lower case without spaces, and where the header ends."""
    with path.open("rb") as stream:
        start = stream.read(HEADER_BYTES)
    end = match.end() if (match := HEADER_END.search(start)) else len(start)
    fields = FIELD.findall(start[:end])
    return {name.decode().lower().replace(" ", ""): text.decode(errors="replace").strip() for name, text in fields}, end


def states_anatomy(fields: dict[str, str]) -> bool:
    """Whether the header says which way the patient lies. Where it does not, ITK assumes LPS."""
    if "spacedirections" in fields:
        return fields.get("space", "").lower() in ANATOMICAL_SPACES
    matrix = next((fields[name] for name in MATRIX_FIELDS if name in fields), None)
    letters = fields.get("anatomicalorientation", IDENTITY_ORIENTATION).upper()
    if matrix is None or "?" in letters:
        return False
    return letters == IDENTITY_ORIENTATION or not np.array_equal(np.array(matrix.split(), float), np.eye(3).ravel())


def mm_per_unit(fields: dict[str, str], path: Path) -> Array:
    """[3]: along each axis of the patient's space."""
    units = re.findall(r'"([^"]*)"', fields.get("spaceunits", "")) or [fields.get("distanceunits", "")] * 3
    units = [unit.strip().lower().removesuffix("s") for unit in units]
    if unknown := [unit for unit in units if unit not in MM_PER_UNIT]:
        raise InputError(f"{path} is in units of {unknown[0][:20]!r}, which is no known length. Save it in mm.")
    return np.array([MM_PER_UNIT[unit] for unit in units])


def segments_in(fields: dict[str, str]) -> list[Segment]:
    """Before version 4.11, Slicer gave each segment a layer of its own, and the value 1."""
    numbers = [int(match[1]) for name in fields if (match := re.fullmatch(r"segment(\d+)_name", name))]
    return [
        Segment(
            name=fields[f"segment{number}_name"],
            layer=int(fields.get(f"segment{number}_layer", number if fields.get("dimension") == "4" else 0)),
            value=int(fields.get(f"segment{number}_labelvalue", 1)),
        )
        for number in sorted(numbers)
    ]
