"""The TID 1500 measurement report.

3D Slicer shows it as a table only if there is one group for each segment, in their order and with the same columns.
So the groups of an artery's lumen and of its wall both carry that artery's summary. What only some arteries have,
a stenosis and a window, follows the groups as derived measurements: highdicom cannot read a number left empty.
"""

from collections.abc import Iterator
from typing import Any

import highdicom as hd
from pydicom import Dataset, Sequence

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Name
from polarwall.outputs import codes
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.seg import Segment
from polarwall.outputs.tables import RESEARCH_USE, summary_of
from polarwall.reading.source import derived_uid

DEVICE = hd.sr.CodedConcept("121007", "DCM", "Device")
STENOSIS = {"stenosis_percent": codes.MEASUREMENTS["stenosis_percent"]}
COLUMNS = {name: quantity for name, quantity in codes.MEASUREMENTS.items() if name not in STENOSIS}

Sites = list[hd.sr.FindingSite]


def make_sr(analysis: Analysis, seg: Dataset, segments: list[Segment], filing: Filing) -> Dataset:
    summaries = {artery: summary_of(analysis, artery) for artery in analysis.arteries}
    columns = {artery: _measurements(summary, COLUMNS) for artery, summary in summaries.items()}
    sites = {a: [hd.sr.FindingSite(codes.ARTERIES[a.name], codes.laterality(analysis, a))] for a in analysis.arteries}
    report = _report([_group(columns[each.artery], sites[each.artery], seg, each, filing) for each in segments])
    if derived := [each[0] for artery, summary in summaries.items() for each in _derived(summary, sites[artery])]:
        container = hd.sr.ContainerContentItem(codes.DERIVED, False, relationship_type="CONTAINS")
        container.ContentSequence = Sequence(derived)
        report[0].ContentSequence.append(container)
    for comment in filter(None, _comments(analysis, summaries)):
        report[0].ContentSequence.append(hd.sr.TextContentItem(codes.COMMENT, comment, "CONTAINS"))
    sr = hd.sr.EnhancedSR(  # It would copy and search the whole report, only to learn that it refers to the SEG.
        [*filing.instances, seg],
        _report([_group([], [], seg, segments[0], filing)])[0],
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(codes.PRIVATE, name=PRODUCT)],
        **filing.instance("sr"),
    )
    sr.ContentSequence = report[0].ContentSequence
    return sr


def _report(groups: list[hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations]) -> hd.sr.MeasurementReport:
    device = hd.sr.DeviceObserverIdentifyingAttributes(derived_uid(PRODUCT, __version__), PRODUCT)
    observer = hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(DEVICE, device))
    return hd.sr.MeasurementReport(observer, procedure_reported=codes.MRI, imaging_measurements=groups)


def _group(
    measurements: list[hd.sr.Measurement], sites: Sites, seg: Dataset, segment: Segment, filing: Filing
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    source = hd.sr.SourceSeriesForSegmentation(filing.images[0].SeriesInstanceUID)
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(filing.uid(segment.label), segment.label),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, segment.number, source_series=source
        ),
        finding_type=codes.PARTS[segment.part],
        finding_sites=sites,
        measurements=measurements,
    )


def _derived(summary: dict[str, Any], sites: Sites) -> Iterator[hd.sr.Measurement]:
    yield from _measurements(summary, STENOSIS, sites)
    if summary["window"]["length_mm"]:
        yield from _measurements(summary["window"], codes.WINDOW_MEASUREMENTS, sites)


def _measurements(
    summary: dict[str, Any], quantities: dict[str, codes.Quantity], sites: Sites | None = None
) -> list[hd.sr.Measurement]:
    measurements = []
    for name, (concept, unit, interval, derivation, method) in quantities.items():
        if summary[name] is None:
            continue
        new = hd.sr.Measurement(concept, summary[name], unit, derivation=derivation, finding_sites=sites, method=method)
        if interval:  # highdicom's own MeasurementProperties would give it no unit.
            width = hd.sr.NumContentItem(codes.INTERVAL, summary[interval], unit, relationship_type="HAS PROPERTIES")
            new[0].ContentSequence = [*new[0].get("ContentSequence", ()), width]
        measurements.append(new)
    return measurements


def _comments(analysis: Analysis, summaries: dict[Artery, dict[str, Any]]) -> Iterator[str]:
    settings, weights = analysis.settings, analysis.weights
    yield from (RESEARCH_USE, weights.trained_on, weights.calibration.calibrated_on)
    yield (
        f"Ranges of uncertainty are 90% intervals. Plaque is wall thicker than {settings.plaque_above_mm:g} mm. "
        f"Near the bifurcation means within {settings.window_mm:g} mm of it."
    )
    yield from analysis.warnings
    for artery, summary in summaries.items():
        if artery.name != Name.ECA and (reason := summary["stenosis_blank_reason"]):
            yield f"No stenosis is given for the {analysis.title(artery)}: {reason}."
        if bound := summary["stenosis_at_least_percent"]:
            yield f"The stenosis of the {analysis.title(artery)} is at least {int(bound)}%."
        if reference := summary["stenosis_reference"]:
            yield f"The stenosis of the {analysis.title(artery)} is against the {reference}."
