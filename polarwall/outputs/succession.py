"""How the DICOM outputs of a review say who checked them, and point to those that they replace."""

from datetime import datetime
from typing import Any

from pydicom import Dataset, uid
from pydicom.valuerep import DT

from polarwall.analysis import Instance, Review, SignOff
from polarwall.core.scan import Source
from polarwall.outputs.filing import Filing

CLASSES = {"seg": uid.SegmentationStorage, "sr": uid.EnhancedSRStorage, "overlay": uid.SecondaryCaptureImageStorage}
NO_ORGANISATION = "Not stated"  # A verified SR must name one.


def instances_of(source: Source, results: str) -> tuple[Instance, ...]:
    """The first of each series that was written with this text of results.json, even if it has since been sent away."""
    filing = Filing.of(source, results)
    return tuple(Instance(filing.uid(kind), class_uid, filing.uid(kind, 1)) for kind, class_uid in CLASSES.items())


def mark_reviewed(dataset: Dataset, review: Review, verified_by: tuple[SignOff, ...]) -> None:
    dataset.SeriesDescription += ", reviewed"
    if dataset.SOPClassUID == CLASSES["sr"] and verified_by:
        _verify(dataset, verified_by)
    for predecessor in review.predecessors:
        if predecessor.class_uid == dataset.SOPClassUID:
            _point_to(predecessor, dataset)


def _verify(sr: Dataset, verified_by: tuple[SignOff, ...]) -> None:
    sr.VerificationFlag, sr.PreliminaryFlag = "VERIFIED", "FINAL"
    sr.VerifyingObserverSequence = []
    for sign_off in verified_by:
        sr.VerifyingObserverSequence += _items(
            VerifyingObserverName=sign_off.reader,
            VerifyingOrganization=NO_ORGANISATION,
            VerificationDateTime=DT(datetime.fromisoformat(sign_off.time)),
            VerifyingObserverIdentificationCodeSequence=[],
        )


def _point_to(predecessor: Instance, dataset: Dataset) -> None:
    study = {"StudyInstanceUID": dataset.StudyInstanceUID}
    series = {"SeriesInstanceUID": predecessor.series_uid}
    instance = _items(ReferencedSOPClassUID=predecessor.class_uid, ReferencedSOPInstanceUID=predecessor.uid)
    if predecessor.class_uid == CLASSES["sr"]:
        in_series = _items(**series, ReferencedSOPSequence=instance)
        dataset.PredecessorDocumentsSequence = _items(**study, ReferencedSeriesSequence=in_series)
    else:  # Not as a referenced image, which a viewer would take for a source and offer to load.
        dataset.RelatedSeriesSequence = _items(**study, **series, PurposeOfReferenceCodeSequence=[])


def _items(**elements: Any) -> list[Dataset]:
    """A sequence of one item."""
    item = Dataset()
    item.update(elements)  # type: ignore[arg-type]
    return [item]
