"""The stage that follows outlining: it registers the other series, and samples the muscle along each side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polarwall.core.artery import Artery, Section, Side
from polarwall.core.contrasts import Alignment, Classifier, Contrast, MuscleSample, Registration, Series
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.core.threads import in_threads
from polarwall.plaque.classifier import shipped_classifier
from polarwall.plaque.muscle import sample_muscle
from polarwall.plaque.registration import Target
from polarwall.plaque.views import scans_of, views_of

FITTED_MM = 30.0  # One field of the coil holds for this much of the neck's length.
SAMPLES_APART_MM = 10.0


def align(scan: Scan, arteries: Sequence[Artery], classifier: Classifier | None = None) -> Alignment | None:
    """None for an exam with one series. `classifier` is a site's own, in place of the shipped one."""
    if not scan.others:
        return None
    from polarwall.reading.contrasts import outlined_contrast

    outlined = outlined_contrast(scan)
    scan = replace(scan, others=tuple(_unless_outlined(each, outlined) for each in scan.others))
    facts = tuple(
        replace(each.facts, fingerprint=each.scan.fingerprint) if each.scan else each.facts for each in scan.others
    )
    if not any(each.scan for each in scan.others):
        return Alignment(outlined, facts)
    scans = scans_of(scan, outlined)
    sides = {side: own for side in Side if (own := [s for a in arteries if a.side == side for s in a.sections])}
    found = in_threads(lambda side: align_side(scans, side, sides[side]), list(sides))
    registrations = tuple(each for own, _ in found for each in own)
    muscles = tuple(each for _, own in found for each in own)
    return Alignment(outlined, facts, registrations, muscles, classifier or shipped_classifier())


def _unless_outlined(series: Series, outlined: Contrast) -> Series:
    if series.scan and series.facts.contrast == outlined:
        return Series(replace(series.facts, left_out="the outlined series has this contrast"))
    return series


def align_side(
    scans: dict[Contrast, Scan], side: Side, sections: Sequence[Section]
) -> tuple[list[Registration], list[MuscleSample]]:
    outlined, *others = scans
    target = Target(scans[outlined], side, sections)
    registrations = [target.register(contrast, scans[contrast]) for contrast in others]
    return registrations, list(muscles_along(scans, side, sections, registrations))


def muscles_along(
    scans: dict[Contrast, Scan], side: Side, sections: Sequence[Section], registrations: Sequence[Registration]
) -> Iterator[MuscleSample]:
    """One for about every centimetre of the neck's length."""
    outlined = next(iter(scans))
    views, axes = views_of(scans, side, registrations), scans[outlined].grid.axes
    trusted = [outlined, *(each.contrast for each in registrations if each.side == side and not each.failure)]
    centres_mm = np.array([section.centre_mm for section in sections])
    for stretch_mm in _cut_up(centres_mm, axes[0], FITTED_MM):
        origins_mm = np.array([part.mean(axis=0) for part in _cut_up(stretch_mm, axes[0], SAMPLES_APART_MM)])
        yield from sample_muscle(side, origins_mm, views, trusted, sections)


def _cut_up(points_mm: Array, axis: Array, length_mm: float) -> list[Array]:
    """Into stretches of about this length along `axis`."""
    heights_mm = points_mm @ axis
    count = max(round(np.ptp(heights_mm) / length_mm), 1)
    levels = ((heights_mm - heights_mm.min()) / (np.ptp(heights_mm) + 1e-3) * count).astype(int)
    return [points_mm[levels == level] for level in np.unique(levels)]
