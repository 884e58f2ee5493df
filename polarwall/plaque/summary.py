"""The components along an artery, and its remodelling. docs/plaque.md defines each term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarwall.core.artery import Artery, Section
from polarwall.core.components import Component
from polarwall.measurement.coverage import counted, without_bad_ends
from polarwall.measurement.measures import measure
from polarwall.measurement.reference import SHORTEST_REFERENCE_MM
from polarwall.measurement.runs import lengths_of
from polarwall.plaque.composition import Composer
from polarwall.plaque.regions import area_mm2


@dataclass(frozen=True)
class Amount:
    """Of one component. What is not known is None."""

    volume_mm3: float | None = None
    max_area_mm2: float | None = None
    length_mm: float | None = None
    assessed_length_mm: float | None = None  # In which it is known to be present or absent.
    proposed_volume_mm3: float | None = None  # That no reader has judged.


@dataclass(frozen=True)
class PlaqueSummary:
    haemorrhage: Amount = Amount()
    calcium: Amount = Amount()
    core: Amount = Amount()
    ulcer: Amount = Amount()
    remodelling_index: float | None = None

    def of(self, component: Component) -> Amount:
        return getattr(self, component)


def summarise_plaque(artery: Artery, composer: Composer) -> PlaqueSummary:
    sections = counted(without_bad_ends(artery))
    if not (sections and composer.scan.wall_is_measurable):
        return PlaqueSummary()
    amounts = {str(component): _amount(component, artery, sections, composer) for component in Component}
    return PlaqueSummary(**amounts, remodelling_index=remodelling_index(sections, composer.settings.plaque_above_mm))


def _amount(component: Component, artery: Artery, sections: Sequence[Section], composer: Composer) -> Amount:
    found = {section: composer.composition(artery.side, section) for section in sections}
    areas = {s: area_mm2(s, each.regions[component]) for s, each in found.items() if component in each.regions}
    proposed = [area_mm2(s, c.proposals[component]) * s.length_mm for s, c in found.items() if component in c.proposals]
    proposed_mm3 = sum(proposed) if proposed else None
    if not areas:
        return Amount(proposed_volume_mm3=proposed_mm3)
    values, lengths_mm = np.array(list(areas.values())), lengths_of(list(areas))
    unknown = [section for section in sections if section not in areas]
    if not values.any() and any(measure(s).max_thickness_mm > composer.settings.plaque_above_mm for s in unknown):
        return Amount(assessed_length_mm=float(lengths_mm.sum()), proposed_volume_mm3=proposed_mm3)  # It may lie there.
    figures = values @ lengths_mm, values.max(), (values > 0) @ lengths_mm, lengths_mm.sum()
    return Amount(*map(float, figures), proposed_volume_mm3=proposed_mm3)  # type: ignore[misc]


def remodelling_index(sections: Sequence[Section], plaque_above_mm: float) -> float | None:
    """The outer area at the thickest wall, over that of the nearest sections without plaque."""
    thickest = max(sections, key=lambda section: measure(section).max_thickness_mm)
    clear = [section for section in sections if measure(section).max_thickness_mm <= plaque_above_mm]
    clear.sort(key=lambda section: abs(section.position_mm - thickest.position_mm))
    if thickest in clear or lengths_of(clear).sum() < SHORTEST_REFERENCE_MM:
        return None
    reference = clear[: int(np.searchsorted(lengths_of(clear).cumsum(), SHORTEST_REFERENCE_MM)) + 1]
    areas = [measure(each).lumen_area_mm2 + measure(each).wall_area_mm2 for each in (thickest, *reference)]
    return float(areas[0] / np.mean(areas[1:]))
