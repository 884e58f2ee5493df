"""All that an analysis knows of its plaque: by section, by artery and by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from polarwall.core.artery import Artery, Name, Side
from polarwall.core.contrasts import Contrast
from polarwall.core.scan import Scan
from polarwall.measurement.angiogram import NO_ANGIOGRAM, Angiogram
from polarwall.measurement.coverage import counted, counts, without_bad_ends
from polarwall.measurement.measures import measure
from polarwall.measurement.stenosis import NARROWING_ENDS_MM, main_line
from polarwall.plaque.composition import NOT_REGISTERED, Composer
from polarwall.plaque.flow import Beyond, Occlusion, beyond_the_bulb
from polarwall.plaque.rads import Rads, plaque_rads
from polarwall.plaque.summary import PlaqueSummary, summarise_plaque

GRADED = (Name.CCA, Name.ICA, Name.CAROTID)
SLOW_FLOW_MM3 = 10.0  # Less is not worth a warning.
NARROWER_BY_MM = 1.0  # Nor is less than this.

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

    @cached_property
    def angiograms(self) -> dict[Side, Angiogram]:
        """For the stenosis."""
        return {side: self._angiogram(side) if side in self.flow else NO_ANGIOGRAM for side in Side}

    def _angiogram(self, side: Side) -> Angiogram:
        composer = self.composer
        widths = {each: composer.composition(side, each).flow_diameter_mm for each in main_line(self.arteries, side)}
        known = {section: width for section, width in widths.items() if width is not None and counts(section)}
        pixel_mm = float(np.median(composer.scans[Contrast.TOF].grid.spacing_mm))
        return Angiogram(known, self.flow[side].reference_diameter_mm, self.flow[side].narrowest_mm, pixel_mm)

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
        yield from self._lumen_warnings(side)
        for artery in (each for each in self.arteries if each.side == side and each.name in GRADED):
            areas = {s: self.composer.composition(side, s).slow_flow_area_mm2 or 0 for s in counted(artery.sections)}
            if sum(area * section.length_mm for section, area in areas.items()) > SLOW_FLOW_MM3:
                worst = max(areas, key=areas.__getitem__)
                yield (
                    f"The time of flight shows blood in the wall of the {side} {artery.name} at "
                    f"{worst.position_mm:.0f} mm: slow flow or an ulcer. Check the lumen there."
                )

    def _lumen_warnings(self, side: Side) -> Iterator[str]:
        """Of the place that decides the stenosis, if the outline is much wider there."""
        known = self.angiograms[side].diameters_mm.items()
        if not (widths := {section: width for section, width in known if section.position_mm <= NARROWING_ENDS_MM}):
            return
        section = min(widths, key=widths.__getitem__)
        outlined_mm, place = measure(section).min_diameter_mm, f"the {side} carotid at {section.position_mm:+.0f} mm"
        if not widths[section]:
            yield f"The time of flight shows no flow in {place}: a tight stenosis, or another vessel. Check it there."
        elif widths[section] < outlined_mm - NARROWER_BY_MM:
            yield (
                f"The time of flight shows a lumen of {widths[section]:.1f} mm in {place}, and the outline one of "
                f"{outlined_mm:.1f} mm. It may hold calcium or dark plaque. Check the lumen there."
            )
