"""The TID 1500 measurement report.

3D Slicer shows it as a table with a row for each group. It needs one group for each segment, in their order. It titles
the columns after the first group, and fills every row by position. highdicom cannot write or read an empty number, so
a row may end early but never skip a column:

    lumen figures that every artery has | wall figures that every artery has | stenosis

A lumen's row ends after the first part. The first row must be the longest, so walls come before their lumens, and
arteries with a stenosis before the others. An artery's remaining figures lie in a container, which no table shows.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import highdicom as hd
from pydicom import Dataset, Sequence

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Name
from polarwall.outputs import codes
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.plain import cells
from polarwall.outputs.plaque_dicom import plaque_comments, plaque_items
from polarwall.outputs.seg import Segment
from polarwall.outputs.tables import RESEARCH_USE, summary_of
from polarwall.reading.source import derived_uid

DEVICE = hd.sr.CodedConcept("121007", "DCM", "Device")
IMAGING_MEASUREMENTS = hd.sr.CodedConcept("126010", "DCM", "Imaging Measurements")
_coded = cache(hd.sr.CodedConcept.from_code)  # Most concepts recur in every artery.


def make_sr(analysis: Analysis, seg: Dataset, segments: list[Segment], filing: Filing) -> Dataset:
    summaries = {artery: summary_of(analysis, artery) for artery in analysis.arteries}
    figures = {artery: _figures(summary) for artery, summary in summaries.items()}
    lumen_columns, wall_columns = (
        [quantity for quantity in part if all(quantity.field in own for own in figures.values())]
        for part in (codes.LUMEN_MEASUREMENTS, codes.WALL_MEASUREMENTS)
    )
    columns = [*lumen_columns, *wall_columns, codes.STENOSIS_MEASUREMENT]
    further = [quantity for quantity in (*codes.MEASUREMENTS, *codes.WINDOW_MEASUREMENTS) if quantity not in columns]
    report = _report([_group(analysis, seg, segment, filing) for segment in segments])
    for comment in filter(None, _comments(analysis, summaries)):
        report[0].ContentSequence.append(hd.sr.TextContentItem(codes.COMMENT, comment, "CONTAINS"))
    sr = hd.sr.EnhancedSR(
        [*filing.instances, seg],
        report[0],
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(codes.PRIVATE, name=PRODUCT)],
        **filing.instance("sr"),
    )
    # The numbers come last, because the constructor copies and searches every item, which takes longer than all else.
    (imaging,) = (item for item in sr.ContentSequence if item.name == IMAGING_MEASUREMENTS)
    for group, segment in zip(imaging.ContentSequence, segments, strict=True):
        own = figures[segment.artery]
        is_first = segment is next(each for each in segments if each.artery is segment.artery)
        _fill(group, _measurements(own, columns if is_first else lumen_columns))
        if is_first and (others := _measurements(own, further)):
            container = hd.sr.ContainerContentItem(codes.FURTHER, False, relationship_type="CONTAINS")
            container.ContentSequence = Sequence(others)
            group.ContentSequence.append(container)
        if is_first:
            group.ContentSequence.extend(plaque_items(analysis, segment.artery))
    return sr


def _fill(group: Dataset, measurements: list[Dataset]) -> None:
    """They stand before the reference to the segment."""
    place = [item.ValueType for item in group.ContentSequence].index("IMAGE")
    for offset, measurement in enumerate(measurements):
        group.ContentSequence.insert(place + offset, measurement)


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    """Those that are not blank. The window's are named `window_…`."""
    window = summary["window"] if summary["window"]["length_mm"] else None
    return {name: value for name, value in cells(summary | {"window": window}) if value is not None}


def _report(groups: list[hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations]) -> hd.sr.MeasurementReport:
    device = hd.sr.DeviceObserverIdentifyingAttributes(derived_uid(PRODUCT, __version__), PRODUCT)
    observer = hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(DEVICE, device))
    return hd.sr.MeasurementReport(observer, procedure_reported=codes.MRI, imaging_measurements=groups)


def _group(
    analysis: Analysis, seg: Dataset, segment: Segment, filing: Filing
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    source = hd.sr.SourceSeriesForSegmentation(filing.images[0].SeriesInstanceUID)
    site = hd.sr.FindingSite(codes.ARTERIES[segment.artery.name], codes.laterality(analysis, segment.artery))
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(filing.uid(segment.label), segment.label),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, segment.number, source_series=source
        ),
        finding_type=codes.PARTS[segment.part],
        finding_sites=[site],
    )


def _measurements(figures: dict[str, Any], quantities: list[codes.Quantity]) -> list[Dataset]:
    measurements = []
    for field, concept, unit, interval, method in quantities:
        if field not in figures:
            continue
        (new,) = hd.sr.Measurement(_coded(concept), figures[field], _coded(unit), method=method)
        if interval in figures:  # highdicom's own MeasurementProperties would give it no unit.
            width = hd.sr.NumContentItem(
                _coded(codes.INTERVAL), figures[interval], _coded(unit), relationship_type="HAS PROPERTIES"
            )
            new.ContentSequence = [*new.get("ContentSequence", ()), width]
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
    yield from plaque_comments(analysis)
    for sign_off in analysis.review.sign_offs if analysis.review else ():
        yield f"Reviewed by {sign_off.reader} at {sign_off.time}."
    for artery, summary in summaries.items():
        if artery.name != Name.ECA and (reason := summary["stenosis_blank_reason"]):
            yield f"No stenosis is given for the {analysis.title(artery)}: {reason}."
        if bound := summary["stenosis_at_least_percent"]:
            yield f"The stenosis of the {analysis.title(artery)} is at least {int(bound)}%."
        if reference := summary["stenosis_reference"]:
            lumen = summary["stenosis_lumen"]
            yield f"The stenosis of the {analysis.title(artery)} is against the {reference}, and from the {lumen}."
