"""All that an analysis knows of its plaque: by section, by artery and by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from polarwall.core.artery import Artery, Name, Side
from polarwall.core.contrasts import Contrast
from polarwall.core.scan import Scan
from polarwall.measurement.coverage import counted, gaps_in, without_bad_ends
from polarwall.measurement.measures import measure
from polarwall.measurement.reference import narrowest_normal_mm
from polarwall.measurement.runs import values_of
from polarwall.measurement.stenosis import NARROWING_ENDS_MM, main_line, throat_of
from polarwall.plaque.composition import NOT_REGISTERED, Composer
from polarwall.plaque.flow import Beyond, Occlusion, beyond_the_bulb
from polarwall.plaque.rads import Rads, plaque_rads
from polarwall.plaque.summary import PlaqueSummary, summarise_plaque

GRADED = (Name.CCA, Name.ICA, Name.CAROTID)
SLOW_FLOW_MM3 = 10.0  # Less is not worth a warning.

_followed: WeakKeyDictionary[Scan, dict[Side, tuple[object, Beyond]]] = WeakKeyDictionary()  # A review asks often.


@dataclass(frozen=True, eq=False)
class Findings:
    """Each is worked out when it is first asked for."""

    arteries: tuple[Artery, ...]
    composer: Composer

    @cached_property
    def summaries(self) -> dict[Artery, PlaqueSummary]:
        return {artery: summarise_plaque(artery, self.composer) for artery in self.arteries}

    @cached_property
    def rads(self) -> dict[Side, Rads]:
        """Of the sides whose wall is measured."""
        found, composer = {}, self.composer
        for side in Side if composer.scan.wall_is_measurable else ():
            own = {a: counted(without_bad_ends(a)) for a in self.arteries if a.side == side and a.name in GRADED}
            if thicknesses := [measure(section).max_thickness_mm for sections in own.values() for section in sections]:
                statement = next((each for each in composer.edits.statements if each.side == side), None)
                summaries = [self.summaries[artery] for artery, sections in own.items() if sections]
                found[side] = plaque_rads(max(thicknesses), composer.settings.plaque_above_mm, summaries, statement)
        return found

    @cached_property
    def flow(self) -> dict[Side, Beyond]:
        """Of the sides that have a registered time of flight."""
        composer = self.composer
        return {
            side: self._beyond(side)
            for side in Side
            if Contrast.TOF in composer.others and not composer.registration(side, Contrast.TOF).failure
        }

    def _beyond(self, side: Side) -> Beyond:
        view, own = self.composer.views(side)[Contrast.TOF], [each for each in self.arteries if each.side == side]
        key = view.matrix.tobytes(), [tuple(vars(artery).values()) for artery in own]
        known = _followed.setdefault(view.scan, {})
        if side not in known or known[side][0] != key:
            known[side] = key, beyond_the_bulb(view, own)
        return known[side][1]

    def tof_stenosis_percent(self, artery: Artery) -> float | None:
        """The narrowest lumen is still the black-blood series', since a time of flight exaggerates a stenosis."""
        reference_mm = self.flow.get(artery.side, Beyond()).reference_diameter_mm
        sections = [s for s in counted(without_bad_ends(artery)) if s.position_mm <= NARROWING_ENDS_MM]
        if not (reference_mm and sections and artery.from_bifurcation and self.composer.scan.wall_is_measurable):
            return None
        line = main_line(self.arteries, artery.side)
        if gaps_in(line) or reference_mm < narrowest_normal_mm(line):
            return None
        narrowest_mm = values_of(throat_of(sections, np.arange(len(sections))), "min_diameter_mm").mean()
        return float(100 * max(1 - narrowest_mm / reference_mm, 0))

    @property
    def warnings(self) -> Iterator[str]:
        composer = self.composer
        for facts in composer.alignment.series if composer.alignment else ():
            if facts.contrast and facts.is_broken:
                yield f"The {facts.contrast.title_text} series cannot be read, so its columns are blank."
        for side in dict.fromkeys(artery.side for artery in self.arteries):
            for contrast in composer.others:
                if (failure := composer.registration(side, contrast).failure) and failure != NOT_REGISTERED:
                    yield f"The {contrast.title_text} series gives no numbers on the {side}: {failure}."
            yield from self._flow_warnings(side)

    def _flow_warnings(self, side: Side) -> Iterator[str]:
        if side not in self.flow:
            return
        if self.flow[side].occlusion == Occlusion.CONFIRMED:
            yield f"The time of flight confirms the occlusion on the {side}."
        if self.flow[side].occlusion == Occlusion.CONTRADICTED:
            yield f"The time of flight shows an open lumen beyond the last section of the {side} internal carotid."
        for artery in (each for each in self.arteries if each.side == side):
            areas = {s: self.composer.composition(side, s).slow_flow_area_mm2 or 0 for s in counted(artery.sections)}
            if sum(area * section.length_mm for section, area in areas.items()) > SLOW_FLOW_MM3:
                worst = max(areas, key=areas.__getitem__)
                yield (
                    f"The time of flight shows blood in the wall of the {side} {artery.name} at "
                    f"{worst.position_mm:.0f} mm: slow flow or an ulcer. Check the lumen there."
                )
