"""The DICOM Segmentation: binary, uncompressed and on the source's own slices, which is what viewers ask for."""

from dataclasses import dataclass

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.artery import Artery, Verdict
from polarwall.errors import InputError
from polarwall.geometry import Array, Grid
from polarwall.outputs import codes
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.labels import label_values, paint
from polarwall.reading.source import source_grid

NEURAL_NETWORK = Code("123110", "DCM", "Artificial Intelligence")


@dataclass(frozen=True)
class Segment:
    number: int  # These have no gaps, so they differ from the values in labels.nii.gz.
    artery: Artery
    part: str

    @property
    def label(self) -> str:
        return f"{self.artery.side} {self.artery.name} {self.part}"


def make_seg(analysis: Analysis, labels: Array, filing: Filing) -> tuple[Dataset, list[Segment]]:
    planes = _on_source_grid(analysis, labels, source_grid(filing.images)).T
    used = np.flatnonzero(planes.max(axis=(1, 2)))
    if not used.size:
        raise InputError("No contour lies within the scan. Check that the centres belong to this series.")
    planes = planes[used]
    segments = _renumber(planes, analysis.arteries)
    images = [filing.images[index] for index in used]
    seg = hd.seg.Segmentation(
        [_stand_in(image, index) for index, image in enumerate(images)],
        planes,
        "BINARY",
        [_description(segment, filing) for segment in segments],
        content_label=f"{filing.kind.upper()}_WALL",
        content_description=f"{filing.kind} lumen and wall, for research use only",
        **filing.instance("seg"),
    )
    _refer_to_sources(seg, images, filing)
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = filing.uid("dimensions")
    return seg, segments


def _on_source_grid(analysis: Analysis, labels: Array, grid: Grid) -> Array:
    """A scan may have been turned or cropped since it was read."""
    if grid.shape == labels.shape and np.allclose(grid.affine, analysis.scan.affine, atol=1e-4):
        return labels
    return paint(analysis.arteries, analysis.scan, grid)


def _renumber(planes: Array, arteries: tuple[Artery, ...]) -> list[Segment]:
    """Replace label values by segment numbers, in place. A part that holds no voxel gets no segment."""
    labelled = planes != 0
    values, numbers = np.unique(planes[labelled], return_inverse=True)
    planes[labelled] = numbers + 1
    parts = {value: (a, part) for a in arteries for value, part in zip(label_values(a), codes.PARTS, strict=True)}
    return [Segment(number, *parts[value]) for number, value in enumerate(values.tolist(), 1)]


def _description(segment: Segment, filing: Filing) -> hd.seg.SegmentDescription:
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
    side = hd.sr.CodedConcept.from_code(codes.SIDES[segment.artery.side])
    description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [side]
    return description


def _stand_in(image: Dataset, index: int) -> Dataset:
    """highdicom takes a multi-frame source only whole, so it is given each slice as a file named by its index."""
    stand_in = Dataset({element.tag: element for element in image if "SOP" not in element.keyword})
    stand_in.SOPClassUID = MRImageStorage
    stand_in.SOPInstanceUID = str(index)
    return stand_in


def _refer_to_sources(seg: Dataset, images: list[Dataset], filing: Filing) -> None:
    """Replace the stand-ins by the true files and frames."""
    references = [_reference(image) for image in images]
    items = {
        id(item): item  # The segments of one slice share an item.
        for frame in seg.PerFrameFunctionalGroupsSequence
        for item in frame.DerivationImageSequence[0].SourceImageSequence
    }
    for item in items.values():
        index = int(item.ReferencedSOPInstanceUID)
        item.update(references[index])
        if "ReferencedFrameNumber" in images[index]:
            item.ReferencedFrameNumber = images[index].ReferencedFrameNumber
    instances = [_reference(image) for image in filing.instances]
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = instances
    seg.SourceImageSequence = instances


def _reference(image: Dataset) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID = image.SOPClassUID
    reference.ReferencedSOPInstanceUID = image.SOPInstanceUID
    return reference
