"""The columns for the other contrasts and the plaque's components, with their meanings. A blank is left out."""

from typing import Any

from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Section
from polarwall.core.components import Component
from polarwall.core.contrasts import Contrast
from polarwall.outputs.plain import cells, plain
from polarwall.plaque.findings import GRADED
from polarwall.plaque.regions import area_mm2, rings_mm

NAMES = {
    Component.HAEMORRHAGE: "haemorrhage",
    Component.CALCIUM: "calcium",
    Component.CORE: "lipid core",
    Component.ULCER: "ulcer",
}
COLOURS = {
    Component.HAEMORRHAGE: (255, 60, 110),
    Component.CALCIUM: (190, 160, 255),
    Component.CORE: (240, 228, 66),
    Component.ULCER: (53, 201, 160),
}
PROPOSED = (Component.CALCIUM, Component.CORE, Component.ULCER)
SECTION_MEANINGS = {
    **{
        f"{contrast}_{kind}_ratio": f"The wall's {word} signal on the {contrast.title_text}, over muscle's"
        for contrast in Contrast
        for kind, word in (("mean", "mean"), ("max", "highest"))
    },
    "enhancement_percent": "How much the wall's mean ratio on T1 rises after contrast",
    "contrast_blank_reason": "Why a series that was used gives no number here",
    **{f"{each}_area_mm2": f"The area of {name}; blank where it is not known" for each, name in NAMES.items()},
    **{f"{each}_proposed_area_mm2": f"Proposed {NAMES[each]} that no reader has judged" for each in PROPOSED},
    "tof_lumen_area_mm2": "The area of flowing blood on the time of flight",
    "tof_min_diameter_mm": "Its least width; 0 where there is none",
    "slow_flow_area_mm2": "The part of it which the contours take for wall",
}
_AMOUNTS = {
    "volume_mm3": "The volume of {} in the sections where it is known",
    "max_area_mm2": "The largest area of {} in a section",
    "length_mm": "The length that has {}",
    "assessed_length_mm": "The length in which {} is known to be present or absent",
}
ARTERY_MEANINGS = {
    **{f"{each}_{part}": text.format(name) for each, name in NAMES.items() for part, text in _AMOUNTS.items()},
    **{f"{each}_proposed_volume_mm3": f"Proposed {NAMES[each]} that no reader has judged" for each in PROPOSED},
    "remodelling_index": "The outer area at the thickest wall, over that of the nearest stretch without plaque",
    "plaque_rads_category": "The side's Plaque-RADS category",
    "plaque_rads_is_least": "Whether the true category may be higher, since something has not been assessed",
    "plaque_rads_evidence": "What the category rests on",
    "tof_reference_diameter_mm": "The side's internal carotid beyond the bulb, on the time of flight",
    "tof_occlusion": "confirmed or contradicted, where the internal carotid is occluded or was lost",
}


def section_cells(analysis: Analysis, artery: Artery, section: Section) -> dict[str, Any]:
    found = analysis.plaque.composer.composition(artery.side, section)
    row: dict[str, Any] = {}
    for contrast, signal in found.signals.items():
        row |= {f"{contrast}_mean_ratio": signal.mean, f"{contrast}_max_ratio": signal.highest}
    row |= {f"{each}_area_mm2": area_mm2(section, region) for each, region in found.regions.items()}
    row |= {f"{each}_proposed_area_mm2": area_mm2(section, region) for each, region in found.proposals.items()}
    row |= {
        "enhancement_percent": found.enhancement_percent,
        "contrast_blank_reason": "; ".join(f"{contrast}: {why}" for contrast, why in found.blanks.items()) or None,
        "tof_lumen_area_mm2": found.flow_area_mm2,
        "tof_min_diameter_mm": found.flow_diameter_mm,
        "slow_flow_area_mm2": found.slow_flow_area_mm2,
    }
    return plain({name: value for name, value in row.items() if value is not None})


def section_outlines(analysis: Analysis, artery: Artery, section: Section) -> dict[str, Any]:
    """For results.json: the rings of each component that is known, in LPS mm."""
    regions = analysis.plaque.composer.composition(artery.side, section).regions
    rings = {component: rings_mm(section, region) for component, region in regions.items()}
    return {"components_mm": plain(rings, 2)} if rings else {}


def artery_cells(analysis: Analysis, artery: Artery) -> dict[str, Any]:
    """The side's own figures stand with each of its common and internal carotids."""
    findings = analysis.plaque
    row = plain(findings.summaries[artery])
    if artery.name in GRADED:
        row |= plain({"plaque_rads": findings.rads.get(artery.side), "tof": findings.flow.get(artery.side)})
    known = dict(cells(row))
    return {name: known.get(name) for name in ARTERY_MEANINGS}
