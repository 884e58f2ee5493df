"""What one section's wall is made of, from the contrasts and from a reader's markings."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary, ref

import numpy as np

from polarwall.core.artery import Section, Side, Verdict
from polarwall.core.components import Component, Marking, PlaqueEdits
from polarwall.core.contrasts import SHOWS_HAEMORRHAGE, Alignment, Contrast, MuscleSample, Registration
from polarwall.core.scan import Scan
from polarwall.measurement.measures import measure
from polarwall.plaque.classifier import classified
from polarwall.plaque.flow import flow_diameter_mm, flow_in, slow_flow_in
from polarwall.plaque.haemorrhage import haemorrhage_in
from polarwall.plaque.muscle import muscle_signal
from polarwall.plaque.patch import Patch
from polarwall.plaque.regions import NOTHING, Region, area_mm2, holds, region_of
from polarwall.plaque.ulcers import onward_blood, ulcers_in
from polarwall.plaque.views import View, own_series, scans_of, views_of
from polarwall.settings import Settings

MUSCLE_REACH_MM = 20.0
READERS_MUSCLE_MM = 6.0  # A reader's sample replaces the automatic one this far along the artery.
HIGHEST_SMOOTHING_MM = 0.3  # Or the highest signal would be the noise's.
NOT_REGISTERED = "it is not registered on this side"
NOT_COVERED = "it does not cover this section"
NO_MUSCLE = "no muscle was found nearby"
CLASSIFIED = (Component.CALCIUM, Component.CORE)


@dataclass(frozen=True)
class Signal:
    """Of the wall, as ratios to muscle."""

    mean: float
    highest: float


@dataclass(frozen=True, eq=False)
class Composition:
    """A component that is not among `regions` is unknown there. One whose region is empty is absent."""

    signals: dict[Contrast, Signal] = field(default_factory=dict)
    blanks: dict[Contrast, str] = field(default_factory=dict)  # Why a series that is used gives no signal here.
    regions: dict[Component, Region] = field(default_factory=dict)
    proposals: dict[Component, Region] = field(default_factory=dict)  # They do not count until a reader accepts them.
    flow_area_mm2: float | None = None
    flow_diameter_mm: float | None = None
    slow_flow_area_mm2: float | None = None
    muscle: MuscleSample | None = None

    @property
    def enhancement_percent(self) -> float | None:
        before, after = self.signals.get(Contrast.T1), self.signals.get(Contrast.POST)
        return 100 * (after.mean / before.mean - 1) if before and after and before.mean > 0 else None


UNKNOWN = Composition()

# What the images show of a section stays the same while a reader marks components, or edits other sections.
# Other caches keep sections alive, so an entry holds its alignment, and with that the exam's voxels, only weakly.
_imaged: WeakKeyDictionary[Section, tuple[object, Composition]] = WeakKeyDictionary()
_scans: WeakKeyDictionary[Alignment, dict[Contrast, Scan]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Composer:
    scan: Scan
    alignment: Alignment | None
    edits: PlaqueEdits
    settings: Settings

    def composition(self, side: Side, section: Section) -> Composition:
        if section.verdict == Verdict.REJECTED or not (self.others or self.edits.markings):
            return UNKNOWN
        if section not in self._composed:
            self._composed[section] = _marked(self._from_images(side, section), section, self.edits.markings)
        return self._composed[section]

    @cached_property
    def others(self) -> list[Contrast]:
        return self.alignment.others if self.alignment else []

    @property
    def scans(self) -> dict[Contrast, Scan]:
        """The outlined series, and then the others."""
        assert self.alignment
        if self.alignment not in _scans:
            _scans[self.alignment] = scans_of(own_series(self.scan, self.alignment), self.alignment.outlined)
        return _scans[self.alignment]

    def registration(self, side: Side, contrast: Contrast) -> Registration:
        own = (each for each in self._registrations if (each.side, each.contrast) == (side, contrast))
        return next(own, None) or Registration(side, contrast, np.eye(4), failure=NOT_REGISTERED)

    def views(self, side: Side) -> dict[Contrast, View]:
        """Of every series, even one whose registration failed."""
        return views_of(self.scans, side, self._registrations)

    def muscle_near(self, side: Side, section: Section) -> MuscleSample | None:
        def distance_mm(muscle: MuscleSample) -> float:
            return float(np.linalg.norm(muscle.origin_mm - section.centre_mm)) if muscle.side == side else np.inf

        def is_level(muscle: MuscleSample) -> bool:
            return abs((muscle.origin_mm - section.centre_mm) @ section.normal) <= READERS_MUSCLE_MM

        automatic = self.alignment.muscles if self.alignment else ()
        for muscles in (filter(is_level, self.edits.muscles), automatic, self.edits.muscles):
            if near := [each for each in muscles if distance_mm(each) <= MUSCLE_REACH_MM]:
                return min(near, key=distance_mm)
        return None

    def patch(self, side: Side, section: Section) -> tuple[Patch, dict[Contrast, str]]:
        """And why any contrast is not in it."""
        patch, muscle, blanks = Patch.of(section), self.muscle_near(side, section), {}
        for contrast, view in self.views(side).items():
            values = view.at(patch.points_mm)
            if contrast in self.others and (failure := self.registration(side, contrast).failure):
                blanks[contrast] = failure
            elif np.isnan(values[patch.outer]).any() or not (patch.wall.any() and values[patch.outer].any()):
                blanks[contrast] = NOT_COVERED
            elif not (muscle and contrast in muscle.fields):
                blanks[contrast] = NO_MUSCLE
            else:
                patch.ratios[contrast] = np.nan_to_num(values / muscle_signal(muscle, contrast, patch.points_mm), nan=1)
        return patch, blanks

    @cached_property
    def _composed(self) -> dict[Section, Composition]:
        return {}

    @cached_property
    def _registrations(self) -> tuple[Registration, ...]:
        return (*self.edits.registrations, *(self.alignment.registrations if self.alignment else ()))

    def _from_images(self, side: Side, section: Section) -> Composition:
        if not (self.alignment and self.others):
            return UNKNOWN
        matrices = [(each.matrix.tobytes(), each.failure) for each in self._registrations if each.side == side]
        muscle = self.muscle_near(side, section)
        key = ref(self.alignment), self.settings, matrices, muscle and muscle.centre_mm.tobytes()
        if section not in _imaged or _imaged[section][0] != key:
            patch, blanks = self.patch(side, section)
            _imaged[section] = key, replace(self._measured(side, patch, self.alignment), blanks=blanks, muscle=muscle)
        return _imaged[section][1]

    def _measured(self, side: Side, patch: Patch, alignment: Alignment) -> Composition:
        section, regions = patch.section, {}
        signals = {
            contrast: Signal(
                float(ratios[patch.wall].mean()), float(patch.smooth(contrast, HIGHEST_SMOOTHING_MM)[patch.wall].max())
            )
            for contrast, ratios in patch.ratios.items()
        }
        haemorrhage = np.zeros_like(patch.wall)
        if contrast := next((each for each in SHOWS_HAEMORRHAGE if each in patch.ratios), None):
            haemorrhage = haemorrhage_in(patch, contrast, self.settings.haemorrhage_ratio)
            regions[Component.HAEMORRHAGE] = patch.region(haemorrhage)

        found, flow = Composition(signals, regions=regions), None
        if Contrast.TOF in patch.ratios:
            excess = flow_in(patch, haemorrhage)
            flow = excess > 0
            found = replace(
                found,
                flow_area_mm2=area_mm2(section, patch.region(flow)),
                flow_diameter_mm=flow_diameter_mm(patch, excess),
                slow_flow_area_mm2=area_mm2(section, patch.region(slow_flow_in(patch, flow))),
            )

        proposals = dict.fromkeys((*CLASSIFIED, Component.ULCER), NOTHING) if patch.ratios else {}
        if proposals and alignment.classifier and measure(section).max_thickness_mm > self.settings.plaque_above_mm:
            masks = classified(patch, alignment.classifier)
            proposals = {component: patch.region(masks[component] & ~haemorrhage) for component in CLASSIFIED}
            if flow is None:
                proposals[Component.ULCER] = ulcers_in(section)
            else:
                onward = onward_blood(patch, flow, self.views(side)[Contrast.TOF])
                proposals[Component.ULCER] = ulcers_in(section, patch.region(flow), onward)
        return replace(found, proposals=proposals)


def is_on(marking: Marking, section: Section) -> bool:
    """Whether it was made in this section, whose contours may have been corrected since."""
    offset_mm = marking.centre_mm - section.centre_mm
    if abs(offset_mm @ section.normal) > section.length_mm / 4 or np.linalg.norm(offset_mm) > MUSCLE_REACH_MM:
        return False
    return bool(holds(section, region_of(section, section.lumen_mm).buffer(0.5), marking.centre_mm))


def _marked(automatic: Composition, section: Section, markings: tuple[Marking, ...]) -> Composition:
    """A reader's regions count as far as they lie within the contours, and no two components overlap."""
    own = {each.component: region_of(section, *each.rings_mm) for each in markings if is_on(each, section)}
    if not own:
        return automatic
    lumen, free, regions = region_of(section, section.lumen_mm), region_of(section, section.outer_mm), {}
    for component in Component:
        if (region := own.get(component, automatic.regions.get(component))) is not None:
            region = region.intersection(free)
            regions[component] = region if component in (Component.CALCIUM, Component.ULCER) else region - lumen
            free -= regions[component]
    proposals = {component: region for component, region in automatic.proposals.items() if component not in own}
    return replace(automatic, regions=regions, proposals=proposals)
