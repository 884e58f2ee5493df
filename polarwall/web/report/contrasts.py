"""What the viewer shows of the other contrasts and of the plaque's components."""

import hashlib
from collections.abc import Container
from typing import Any

import numpy as np

from polarwall.analysis import Analysis
from polarwall.core.artery import Artery, Section
from polarwall.core.components import Component
from polarwall.core.contrasts import Contrast
from polarwall.outputs.plain import plain
from polarwall.outputs.plaque_tables import COLOURS, NAMES
from polarwall.plaque.muscle import SAMPLE_RADIUS_MM, muscle_signal
from polarwall.plaque.regions import Region, area_mm2, rings_of
from polarwall.plaque.views import View
from polarwall.web.report.pictures import picture_name, pixels_for, section_picture

MOST_PIXELS = 80  # 0.4 mm each.


def contrast_facts(analysis: Analysis) -> dict[str, Any] | None:
    """None where there is nothing to show beside the outlined series."""
    composer = analysis.plaque.composer
    if not (analysis.alignment and composer.others):
        return None
    return {
        "tiles": [{"name": each, "title": each.title_text} for each in (analysis.alignment.outlined, *composer.others)],
        "components": {
            each: {"title": NAMES[each], "colour": "rgb({},{},{})".format(*COLOURS[each])} for each in NAMES
        },
        "sample_radius_mm": SAMPLE_RADIUS_MM,
    }


def contrast_picture_names(analysis: Analysis) -> set[str]:
    return set(_pictured(analysis))


def contrast_pictures(analysis: Analysis, sent: Container[str]) -> dict[str, Any]:
    wanted = _pictured(analysis)
    pixels = min(pixels_for(len(wanted)), MOST_PIXELS)
    return {
        name: section_picture(view.placed(), section, pixels)
        for name, (view, section) in wanted.items()
        if name not in sent
    }


def section_contrasts(analysis: Analysis, artery: Artery, section: Section) -> dict[str, Any]:
    composer = analysis.plaque.composer
    if not composer.others:
        return {}
    found, views, tiles = composer.composition(artery.side, section), composer.views(artery.side), {}
    for contrast, view in views.items():
        has_muscle = found.muscle and contrast in found.muscle.fields
        tiles[contrast] = {
            "picture": _name(contrast, view, section) if contrast in composer.others else picture_name(section),
            "muscle": muscle_signal(found.muscle, contrast, section.centre_mm) if found.muscle and has_muscle else None,
            "signal": found.signals.get(contrast),
            "blank": found.blanks.get(contrast),
        }
    shown = {
        "tiles": tiles,
        "muscle_mm": found.muscle and found.muscle.centre_mm,
        "enhancement_percent": found.enhancement_percent,
        "regions": _regions(section, found.regions),
        "proposals": _regions(section, found.proposals),
    }
    return {"contrasts": plain(shown, 2)}


def _regions(section: Section, regions: dict[Component, Region]) -> dict[Component, Any]:
    return {name: {"rings": rings_of(each), "area_mm2": area_mm2(section, each)} for name, each in regions.items()}


def _name(contrast: Contrast, view: View, section: Section) -> str:
    """A nudge gives other pictures."""
    return f"{picture_name(section)} {contrast} {hashlib.sha256(view.matrix.tobytes()).hexdigest()[:8]}"


def _pictured(analysis: Analysis) -> dict[str, tuple[View, Section]]:
    """Of each other series that reaches each section."""
    composer = analysis.plaque.composer
    return {
        _name(contrast, view, section): (view, section)
        for artery in (analysis.arteries if composer.others else ())
        for contrast, view in composer.views(artery.side).items()
        for section in artery.sections
        if contrast in composer.others and np.isfinite(view.at(section.centre_mm))
    }
