"""What each network sees and gives. Training and analysis both read it here, and neither needs torch to do so."""

from enum import IntEnum

from polarwall.core.artery import Name

STACK_CONTEXT = 5  # Slices: the one in question, between its neighbours.
STACK_PIXEL_MM = 0.65
STACK_SLICE_MM = 2.0
DETECTOR_STRIDE = 2
DETECTOR_MULTIPLE = 32  # Of a slice's rows and columns.
DISTANCE_MULTIPLE = 8
TRIPLET_PIXELS = 32

# A patch is a section between averages of the straightened artery, over the bands with these edges on either side.
PATCH_BANDS_MM = (0.5, 1.5, 3.5, 7.5)
PATCH_CONTEXT = 2 * len(PATCH_BANDS_MM) - 1
NEAR_CONTEXT = 3  # The section and its nearest neighbours.
PATCH_PIXELS = 96
PATCH_PIXEL_MM = 0.3
PATCH_CONTEXT_MM = 1.0  # From a section to its neighbours in a 3D scan.
RAYS = 64
SAMPLES = 64  # Along each ray.
REACH_MM = 12.8
TARGET_SD_MM = 0.12  # Training spreads a true radius this far, over the samples on either side of it.

NAMES = (Name.CCA, Name.ICA, Name.ECA)


class Detection(IntEnum):
    """The detector's channels: logits, but for the box's half-width in mm."""

    CENTRE = 0
    CCA = 1
    ICA = 2
    ECA = 3
    LEFT = 4
    BRIGHT = 5
    HALF_WIDTH = 6
    BACK_TO_FRONT = 7


class Kind(IntEnum):
    """What a pixel of the axial stack lies in. Only an occluded carotid's lumen is not dark."""

    TISSUE = 0
    CCA = 1
    ICA = 2
    ECA = 3
    OCCLUDED = 4
    VEIN = 5
    OTHER = 6


OPEN_CAROTID = [Kind.CCA, Kind.ICA, Kind.ECA]
CAROTID = [*OPEN_CAROTID, Kind.OCCLUDED]


class Lumen(IntEnum):
    """The distance map's channels: mm to the lumen's edge, and then a logit for each `Kind`."""

    DISTANCE = 0
    FIRST_KIND = 1
