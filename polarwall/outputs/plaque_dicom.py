"""The plaque's components in DICOM: a SEG of their own, since they overlap the walls, and their part of the SR."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from pydicom import Dataset, Sequence
from pydicom.sr.coding import Code

from polarwall import __version__
from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Name, Side
from polarwall.core.components import Component
from polarwall.outputs import codes
from polarwall.outputs.components import COMPONENT_VALUES, component_labels
from polarwall.outputs.filing import PRODUCT, Filing
from polarwall.outputs.plain import plain
from polarwall.outputs.plaque_tables import COLOURS, NAMES
from polarwall.outputs.seg import segmentation
from polarwall.plaque.composition import is_on
from polarwall.reading.source import source_grid

ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
COMPONENTS = {
    Component.HAEMORRHAGE: Code("50960005", "SCT", "Hemorrhage"),
    Component.CALCIUM: Code("237897009", "SCT", "Vascular Calcification"),
    Component.CORE: Code("122395", "DCM", "Necrotic-Lipidic Plaque"),
    Component.ULCER: Code("62189002", "SCT", "Plaque Ulceration"),
}
AMOUNTS = {
    "volume_mm3": (Code("118565006", "SCT", "Volume"), codes.MM3),
    "length_mm": (Code("410668003", "SCT", "Length"), codes.MM),
    "assessed_length_mm": (Code("ASSESSED_LENGTH", codes.PRIVATE, "Length assessed"), codes.MM),
}
PLAQUE = Code("1522000", "SCT", "Plaque")
REMODELLING = Code("122345", "DCM", "Remodeling Index")
THRESHOLDING = Code("123105", "DCM", "Histogram Analysis")


def make_plaque_seg(analysis: Analysis, filing: Filing) -> Dataset | None:
    """None if no component counts."""
    labels = component_labels(analysis, source_grid(filing.images))
    if labels is None or not labels.any():
        return None
    values = np.unique(labels[labels > 0])
    numbers = np.zeros(values.max() + 1, np.uint8)
    numbers[values] = np.arange(len(values)) + 1
    present = (key for key, value in COMPONENT_VALUES.items() if value in values)
    descriptions = [_description(analysis, number, *key, filing) for number, key in enumerate(present, 1)]
    return segmentation(numbers[labels.T], descriptions, filing, "plaque", "PLAQUE", "plaque components")


def _description(
    analysis: Analysis, number: int, side: Side, component: Component, filing: Filing
) -> hd.seg.SegmentDescription:
    sections = [section for artery in analysis.arteries if artery.side == side for section in artery.sections]
    markings = (each for each in analysis.plaque.composer.edits.markings if each.component == component)
    is_readers = any(is_on(marking, section) for marking in markings for section in sections)
    label = NAMES[component] if analysis.side_is_guessed else f"{side} {NAMES[component]}"
    description = hd.seg.SegmentDescription(
        number,
        label,
        ABNORMAL,
        COMPONENTS[component],
        "SEMIAUTOMATIC" if is_readers else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(PRODUCT, THRESHOLDING, __version__),
        tracking_uid=filing.uid(label),
        tracking_id=label,
        anatomic_regions=[codes.ARTERIES[Name.OTHER if filing.kind == "Artery" else Name.CAROTID]],
        display_color=hd.color.CIELabColor.from_rgb(*COLOURS[component]),
    )
    if not analysis.side_is_guessed:
        modifier = hd.sr.CodedConcept.from_code(codes.SIDES[side])
        description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [modifier]
    return description


def plaque_items(analysis: Analysis, artery: Artery) -> list[Dataset]:
    """For the artery's measurement group. They lie in a container, which no viewer's table shows."""
    summary, items = analysis.plaque.summaries[artery], []
    for component, code in COMPONENTS.items():
        amount = plain(summary.of(component))
        if amount["volume_mm3"] is not None:
            items.append(
                _container(code, [_number(name, amount[part], unit) for part, (name, unit) in AMOUNTS.items()])
            )
    if summary.remodelling_index is not None:
        items.append(_number(REMODELLING, plain(summary.remodelling_index), codes.NO_UNIT))
    return [_container(PLAQUE, items)] if items else []


def plaque_comments(analysis: Analysis) -> Iterator[str]:
    for side, rads in analysis.plaque.rads.items():
        yield f"Plaque-RADS on the {side} is {rads}: {rads.evidence}."
    if analysis.plaque.composer.others:
        ratio = analysis.settings.haemorrhage_ratio
        yield f"Haemorrhage is over {ratio:g} times as bright as muscle. Other components need a reader's acceptance."


def _number(name: Code, value: float, unit: Code) -> Dataset:
    return hd.sr.NumContentItem(name, value, unit, relationship_type="CONTAINS")


def _container(name: Code, items: list[Dataset]) -> Dataset:
    container = hd.sr.ContainerContentItem(name, False, relationship_type="CONTAINS")
    container.ContentSequence = Sequence(items)
    return container
