"""The DICOM Segmentation: binary, uncompressed and on the source's own slices, which is what viewers ask for."""

from dataclasses import dataclass

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Verdict
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.outputs import codes
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.frames import set_frames, set_sources, values_in
from polarwall.outputs.labels import label_values, paint
from polarwall.reading.source import source_grid

NEURAL_NETWORK = Code("123110", "DCM", "Artificial Intelligence")


@dataclass(frozen=True)
class Segment:
    number: int  # These have no gaps, so they differ from the values in labels.nii.gz.
    artery: Artery
    part: str
    label: str


def make_seg(analysis: Analysis, labels: Array, filing: Filing) -> tuple[Dataset, list[Segment]]:
    planes = _on_source_grid(analysis, labels, source_grid(filing.images)).T
    slices = values_in(planes)
    if not slices:
        raise InputError("No contour lies within the scan. Check that the centres belong to this series.")
    parts = {
        value: (artery, part, f"{analysis.title(artery)} {part}")
        for artery in analysis.arteries
        for value, part in zip(label_values(artery), codes.PARTS, strict=True)
    }
    segments = [Segment(number, *parts[value]) for number, value in enumerate(slices, 1)]
    seg = hd.seg.Segmentation(  # Only its header is kept.
        [_stand_in(filing.images[0])],
        np.ones_like(planes[:1]),
        "BINARY",
        [_description(segment, filing, codes.laterality(analysis, segment.artery)) for segment in segments],
        content_label=f"{filing.kind.upper()}_WALL",
        content_description=f"{filing.kind} lumen and wall, for research use only",
        **filing.instance("seg"),
    )
    set_frames(seg, planes, slices, filing.images)
    set_sources(seg, filing.instances)
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = filing.uid("dimensions")
    return seg, segments


def _on_source_grid(analysis: Analysis, labels: Array, grid: Grid) -> Array:
    """A scan may have been turned or cropped since it was read."""
    if grid.shape == labels.shape and np.allclose(grid.affine, analysis.scan.affine, atol=1e-4):
        return labels
    return paint(analysis.arteries, analysis.scan, grid)


def _description(segment: Segment, filing: Filing, side: Code | None) -> hd.seg.SegmentDescription:
    description = hd.seg.SegmentDescription(
        segment.number,
        segment.label,
        codes.STRUCTURE,
        codes.PARTS[segment.part],
        "SEMIAUTOMATIC" if any(each.verdict == Verdict.EDITED for each in segment.artery.sections) else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(PRODUCT, NEURAL_NETWORK, __version__),
        tracking_uid=filing.uid(segment.label),
        tracking_id=segment.label,
        anatomic_regions=[codes.ARTERIES[segment.artery.name]],
        display_color=hd.color.CIELabColor.from_rgb(*codes.COLOURS[segment.part]),
    )
    if side:
        description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [hd.sr.CodedConcept.from_code(side)]
    return description


def _stand_in(image: Dataset) -> Dataset:
    """highdicom takes a multi-frame source only whole, so it is given one slice as a file of its own."""
    stand_in = Dataset({element.tag: element for element in image if element.keyword != "SOPClassUID"})
    stand_in.SOPClassUID = MRImageStorage
    return stand_in
