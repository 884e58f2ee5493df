"""The edits of the other contrasts and of the plaque. Each is what the page sends, and none moves a contour."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from polarwall.analysis import Analysis
from polarwall.core.artery import Side, Verdict
from polarwall.core.components import Cap, Component, Marking, PlaqueEdits, Statement
from polarwall.core.contrasts import Contrast, Registration
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, plane_axes
from polarwall.plaque.alignment import align_side
from polarwall.plaque.composition import NOT_REGISTERED, READERS_MUSCLE_MM, is_on
from polarwall.plaque.muscle import moved_to, sample_muscle
from polarwall.plaque.regions import NOTHING, Region, enclosed, in_patient, region_of, rings_mm
from polarwall.review.edits import Arteries, Key, Outcome, look_up
from polarwall.review.outliner import Outliner

LARGEST_NUDGE_MM, LARGEST_TURN_DEGREES = 10.0, 10.0
FURTHEST_MM = 25.0  # Of a sample or a drawing from its section's centre.
MOST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Nudge:
    """Moves one series' picture on a whole side. A reader who does so vouches for a registration that had failed."""

    section: Key
    contrast: Contrast
    by_mm: Array  # Along the section's `plane_axes`, and then its normal.
    turn_degrees: float = 0.0  # About its centre.

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        (artery, section), composer = look_up(analysis.arteries, self.section), analysis.plaque.composer
        if self.contrast not in composer.others:
            raise InputError("The exam has no other series with that contrast. Reload the page.")
        too_far = np.abs(self.by_mm).max(initial=0) > LARGEST_NUDGE_MM or abs(self.turn_degrees) > LARGEST_TURN_DEGREES
        if self.by_mm.shape != (3,) or too_far:
            raise InputError(f"A nudge is at most {LARGEST_NUDGE_MM:g} mm each way, and {LARGEST_TURN_DEGREES:g}°.")
        step = np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(self.turn_degrees * section.normal, degrees=True).as_matrix()
        shift_mm = self.by_mm @ [*plane_axes(section.normal), section.normal]
        step[:3, 3] = section.centre_mm - step[:3, :3] @ section.centre_mm + shift_mm
        old = composer.registration(artery.side, self.contrast)
        new = Registration(artery.side, self.contrast, old.matrix @ np.linalg.inv(step))
        kept = tuple(each for each in composer.edits.registrations if each is not old)
        action = f"nudged the {self.contrast.title_text} on the {artery.side}"
        return Outcome(
            analysis.arteries, action, (section,), plaque=replace(composer.edits, registrations=(new, *kept))
        )


@dataclass(frozen=True, eq=False)
class MoveMuscle:
    section: Key
    point_mm: Array  # From the section's centre, along its `plane_axes`.

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        (artery, section), composer = look_up(analysis.arteries, self.section), analysis.plaque.composer
        if not composer.others or self.point_mm.shape != (2,) or np.linalg.norm(self.point_mm) > FURTHEST_MM:
            raise InputError(f"Click muscle within {FURTHEST_MM:g} mm of the artery, in an exam with several series.")
        views = composer.views(artery.side)
        trusted = [c for c in views if c not in composer.others or not composer.registration(artery.side, c).failure]
        near = sample_muscle(artery.side, section.centre_mm[None], views, trusted, artery.sections)
        point_mm = in_patient(section, self.point_mm)
        muscle = moved_to(near[0], point_mm, plane_axes(section.normal), views) if near else None
        if not muscle or any(each in near[0].fields and each not in muscle.fields for each in trusted):
            raise InputError("A series has no signal there. Click the middle of a muscle.")
        kept = tuple(
            each
            for each in composer.edits.muscles
            if each.side != artery.side or np.linalg.norm(each.origin_mm - section.centre_mm) > READERS_MUSCLE_MM / 2
        )
        edits = replace(composer.edits, muscles=(muscle, *kept))
        return Outcome(analysis.arteries, "moved the muscle sample", (section,), plaque=edits)


@dataclass(frozen=True, eq=False)
class Mark:
    """Each section then has the reader's word for that component. A drawing or an erasure starts from what is shown."""

    sections: tuple[Key, ...]
    component: Component
    action: Literal["accept", "clear", "draw", "erase"]
    outline_mm: Array | None = None  # [point, 2], from each section's centre along its `plane_axes`.

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        composer, drawn = analysis.plaque.composer, self._drawn()
        found = [look_up(analysis.arteries, key) for key in self.sections]
        sections = {section: artery.side for artery, section in found if section.verdict != Verdict.REJECTED}
        new = {}
        for section, side in sections.items():
            composition = composer.composition(side, section)
            shown = (composition.proposals | composition.regions).get(self.component)
            if shown is None and self.action == "accept":
                continue  # No series shows it here, so there is nothing to agree with.
            region = NOTHING if shown is None or self.action == "clear" else shown
            region = region | drawn if self.action == "draw" else region - drawn
            region = region & region_of(section, section.outer_mm).buffer(1)
            new[section] = Marking(self.component, section.centre_mm, rings_mm(section, region))
        if not new:
            raise InputError(f"Nothing proposes {self.component} there. Draw it, or say that there is none.")
        kept = (
            old
            for old in composer.edits.markings
            if old.component != self.component or not any(is_on(old, section) for section in new)
        )
        verb = {"accept": "accepted", "clear": "saw no", "draw": "drew", "erase": "erased"}[self.action]
        edits = replace(composer.edits, markings=(*kept, *new.values()))
        return Outcome(analysis.arteries, f"{verb} {self.component}", tuple(new), plaque=edits)

    def _drawn(self) -> Region:
        if self.action in ("accept", "clear"):
            return NOTHING
        points = np.zeros(0) if self.outline_mm is None else self.outline_mm
        if points.shape[1:] != (2,) or not 3 <= len(points) <= MOST_POINTS or np.abs(points).max() > FURTHEST_MM:
            raise InputError(f"Draw a loop of 3 to {MOST_POINTS:,} points, within {FURTHEST_MM:g} mm of the artery.")
        return enclosed([points])


@dataclass(frozen=True)
class StatePlaque:
    side: Side
    cap: Cap
    ulcer: bool
    thrombus: bool

    def apply(self, analysis: Analysis, outliner: Outliner) -> Outcome:
        if self.side not in analysis.plaque.rads:
            raise InputError(f"No {self.side} carotid wall is measured, so there is no plaque to describe.")
        edits, statement = analysis.plaque.composer.edits, Statement(**vars(self))
        statements = (*(each for each in edits.statements if each.side != self.side), statement)
        action = f"stated of the {self.side} plaque: {'; '.join(statement.words)}"
        return Outcome(analysis.arteries, action, (), plaque=replace(edits, statements=statements))


def with_new_sides(analysis: Analysis, arteries: Arteries, edits: PlaqueEdits) -> PlaqueEdits:
    """The other series are registered to a side's first artery when a reader adds it."""
    composer = replace(analysis.plaque.composer, edits=edits)
    for side in Side if composer.others else ():
        sections = [section for artery in arteries if artery.side == side for section in artery.sections]
        if sections and composer.registration(side, composer.others[0]).failure == NOT_REGISTERED:
            registrations, muscles = align_side(composer.scans, side, sections)
            edits = replace(edits, registrations=(*edits.registrations, *registrations))
            edits = replace(edits, muscles=(*edits.muscles, *muscles))
    return edits


def with_plaque_warnings(before: Analysis, after: Analysis) -> Analysis:
    """`after`, whose warnings still hold those of the plaque as it was `before`."""
    old = set(before.plaque.warnings)
    return replace(after, warnings=(*(text for text in after.warnings if text not in old), *after.plaque.warnings))
