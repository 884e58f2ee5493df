"""The volume of each plaque component in a compared stretch, at both visits."""

from dataclasses import dataclass

from polarwall.comparison.changes import Stretch
from polarwall.core.artery import Name
from polarwall.core.components import Component
from polarwall.measurement.coverage import Gap, counts, extent_mm
from polarwall.measurement.measures import measure
from polarwall.outputs.saved import Saved

SLIVER_SHARE = 0.5  # A section with less of its length in a stretch may be unknown.


@dataclass(frozen=True)
class VolumeChange:
    """It has no interval: no rescans have shown how well components repeat."""

    baseline: float | None
    follow_up: float | None
    change: float | None


def component_changes(stretch: Stretch, before: Saved, after: Saved) -> dict[Component, VolumeChange]:
    changes = {}
    for component in Component:
        first = _volume_mm3(component, stretch, before, 0.0)
        second = _volume_mm3(component, stretch, after, stretch.pair.shift_mm)
        changes[component] = VolumeChange(first, second, None if first is None or second is None else second - first)
    return changes


def _volume_mm3(component: Component, stretch: Stretch, visit: Saved, shift_mm: float) -> float | None:
    """None if it is known nowhere in the stretch, or is not known in some of its plaque."""
    parts = []
    for artery, areas in zip(visit.arteries, visit.component_areas_mm2, strict=False):
        if artery.side != stretch.pair.side or (artery.name == Name.ECA) != stretch.pair.external:
            continue
        for section, own in zip(artery.sections, areas, strict=True):
            length_mm = Gap(*extent_mm([section])).overlap_mm(stretch.from_mm - shift_mm, stretch.to_mm - shift_mm)
            if not (length_mm and counts(section)):
                continue
            if component in own:
                parts.append(own[component] * length_mm)
                continue
            has_plaque = measure(section).max_thickness_mm > visit.settings.plaque_above_mm
            if has_plaque and length_mm > SLIVER_SHARE * section.length_mm:
                return None
    return sum(parts) if parts else None
