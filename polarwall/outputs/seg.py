"""The DICOM Segmentation: binary, uncompressed and on the source's own slices, which is what viewers ask for."""

from dataclasses import dataclass

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.core.artery import Artery
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, Grid
from polarwall.outputs import codes
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.labels import label_values, rasterise
from polarwall.reading.source import source_grid

NEURAL_NETWORK = Code("123110", "DCM", "Artificial Intelligence")


@dataclass(frozen=True)
class Segment:
    number: int  # From 1, with no gaps.
    value: int  # In labels.nii.gz.
    artery: Artery
    part: str
    label: str


def make_seg(analysis: Analysis, labels: Array, filing: Filing) -> tuple[Dataset, list[Segment]]:
    planes = _on_source_grid(analysis, labels, source_grid(filing.images)).T
    labelled = np.flatnonzero(planes > 0)
    values = planes.flat[labelled]
    present = np.unique(values)
    if not len(present):
        raise InputError("No contour lies within the scan. Check that the centres belong to this series.")
    segments = _segments(analysis, present)
    numbers = np.zeros(present.max() + 1, np.uint8)
    numbers[[segment.value for segment in segments]] = [segment.number for segment in segments]
    numbered = np.zeros(planes.shape, np.uint8)
    numbered.flat[labelled] = numbers[values]
    descriptions = [_description(analysis, segment, filing) for segment in segments]
    return segmentation(numbered, descriptions, filing, "seg", "WALL", "lumen and wall"), segments


def segmentation(
    numbered: Array, descriptions: list[hd.seg.SegmentDescription], filing: Filing, kind: str, label: str, content: str
) -> Dataset:
    """`numbered` holds segment numbers, indexed [slice, row, column]. `kind` is one of filing.SERIES."""
    slices = {filing.uid("slice", index): image for index, image in enumerate(filing.images)}
    multi_frame = any("ReferencedFrameNumber" in image for image in filing.images)
    seg = hd.seg.Segmentation(
        [_as_single_frame(image, uid) for uid, image in slices.items()] if multi_frame else filing.images,
        numbered,
        "BINARY",
        descriptions,
        content_label=f"{filing.kind.upper()}_{label}",
        content_description=f"{filing.kind} {content}, for research use only",
        **filing.instance(kind),
    )
    if multi_frame:
        _refer_to_frames(seg, slices, filing.instances)
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = filing.uid("dimensions")
    return seg


def _segments(analysis: Analysis, present: Array) -> list[Segment]:
    """`present` are the values in the labels. The order is the one that the SR's table needs: see sr.py."""
    segments: list[Segment] = []
    for artery in sorted(analysis.arteries, key=lambda each: analysis.summary(each).stenosis_percent is None):
        lumen, wall = label_values(artery)
        for value, part in ((wall, "wall"), (lumen, "lumen")):
            if value in present:
                segments.append(Segment(len(segments) + 1, value, artery, part, f"{analysis.title(artery)} {part}"))
    return segments


def _on_source_grid(analysis: Analysis, labels: Array, grid: Grid) -> Array:
    """A scan may have been turned or cropped since it was read."""
    if grid.shape == labels.shape and np.allclose(grid.affine, analysis.scan.affine, atol=1e-4):
        return labels
    return rasterise(analysis.arteries, analysis.scan, grid)


def _description(analysis: Analysis, segment: Segment, filing: Filing) -> hd.seg.SegmentDescription:
    description = hd.seg.SegmentDescription(
        segment.number,
        segment.label,
        codes.STRUCTURE,
        codes.PARTS[segment.part],
        "AUTOMATIC" if analysis.is_automatic(segment.artery) else "SEMIAUTOMATIC",
        hd.AlgorithmIdentificationSequence(PRODUCT, NEURAL_NETWORK, __version__),
        tracking_uid=filing.uid(segment.label),
        tracking_id=segment.label,
        anatomic_regions=[codes.ARTERIES[segment.artery.name]],
        display_color=hd.color.CIELabColor.from_rgb(*codes.COLOURS[segment.part]),
    )
    if side := codes.laterality(analysis, segment.artery):
        description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [hd.sr.CodedConcept.from_code(side)]
    return description


def _as_single_frame(image: Dataset, uid: str) -> Dataset:
    """highdicom takes a multi-frame source only whole and alone, so it is given each frame as a file of its own."""
    single = Dataset({each.tag: each for each in image if each.keyword not in ("SOPClassUID", "SOPInstanceUID")})
    single.SOPClassUID, single.SOPInstanceUID = MRImageStorage, uid
    return single


def _refer_to_frames(seg: Dataset, slices: dict[str, Dataset], instances: list[Dataset]) -> None:
    """In place of the single frames, whose UIDs are the keys of `slices`."""
    for frame in seg.PerFrameFunctionalGroupsSequence:
        reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
        if image := slices.get(reference.ReferencedSOPInstanceUID):  # The segments of a slice share its reference.
            reference.update(_reference(image))
            if "ReferencedFrameNumber" in image:
                reference.ReferencedFrameNumber = image.ReferencedFrameNumber
    seg.SourceImageSequence = [_reference(image) for image in instances]
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = seg.SourceImageSequence


def _reference(image: Dataset) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = image.SOPClassUID, image.SOPInstanceUID
    return reference
