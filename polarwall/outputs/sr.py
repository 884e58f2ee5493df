"""The TID 1500 measurement report.

3D Slicer shows it as a table only if there is one group for each segment, in their order and with the same columns.
So the groups of an artery's lumen and of its wall both carry that artery's summary.
"""

import highdicom as hd
from pydicom import Dataset

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.outputs import codes
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.seg import Segment
from polarwall.outputs.tables import RESEARCH_USE, summary_of
from polarwall.reading.source import derived_uid

DEVICE = hd.sr.CodedConcept("121007", "DCM", "Device")


def make_sr(analysis: Analysis, seg: Dataset, segments: list[Segment], filing: Filing) -> Dataset:
    device = hd.sr.DeviceObserverIdentifyingAttributes(derived_uid(PRODUCT, __version__), PRODUCT)
    report = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(DEVICE, device)),
        procedure_reported=codes.MRI,
        imaging_measurements=[_group(analysis, seg, segment, filing) for segment in segments],
    )
    for comment in filter(None, (RESEARCH_USE, analysis.weights.trained_on, *analysis.warnings)):
        report[0].ContentSequence.append(hd.sr.TextContentItem(codes.COMMENT, comment, "CONTAINS"))
    return hd.sr.EnhancedSR(
        [*filing.instances, seg],
        report[0],
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(codes.PRIVATE, name=PRODUCT)],
        **filing.instance("sr"),
    )


def _group(
    analysis: Analysis, seg: Dataset, segment: Segment, filing: Filing
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    artery = segment.artery
    summary = summary_of(analysis, artery)
    source = hd.sr.SourceSeriesForSegmentation(filing.images[0].SeriesInstanceUID)
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(filing.uid(segment.label), segment.label),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, segment.number, source_series=source
        ),
        finding_type=codes.PARTS[segment.part],
        finding_sites=[hd.sr.FindingSite(codes.ARTERIES[artery.name], codes.SIDES[artery.side])],
        measurements=[
            hd.sr.Measurement(concept, summary[name], unit, derivation=derivation)
            for name, (concept, unit, derivation) in codes.MEASUREMENTS.items()
            if summary[name] is not None
        ],
    )
