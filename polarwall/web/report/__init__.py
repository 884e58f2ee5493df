"""report.html: key numbers, plots along each artery, and a viewer of its sections. The scripts are in assets/."""

from collections.abc import Container
from functools import lru_cache
from typing import Any

import numpy as np

from polarwall.analysis import Analysis
from polarwall.core.artery import Section, kind_of
from polarwall.core.geometry import Array, plane_axes
from polarwall.core.threads import in_threads
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.coverage import counts
from polarwall.measurement.measures import thickness_mm
from polarwall.outputs.plain import plain
from polarwall.outputs.tables import row_of, scan_facts
from polarwall.web import render
from polarwall.web.report.contrasts import contrast_facts, contrast_pictures, section_contrasts
from polarwall.web.report.numbers import numbers_html
from polarwall.web.report.pictures import FIELD_MM, neck_pictures, picture_name, pixels_for, section_picture
from polarwall.web.report.tracks import Track, tracks_of

STEPS_PER_MM = 100  # Contours travel as whole numbers.


def report_html(analysis: Analysis) -> str:
    return viewer_html("web/report/assets/report.html", analysis, neck=neck_pictures(analysis.scan, analysis.arteries))


def viewer_html(template: str, analysis: Analysis, **data: Any) -> str:
    """`data` goes to the page's scripts, and includes the `neck`."""
    data |= {
        "study": study_of(analysis),
        "label": analysis.label,
        "contrasts": contrast_facts(analysis),
        "field_mm": FIELD_MM,
        "steps_per_mm": STEPS_PER_MM,
        "plaque_above_mm": analysis.settings.plaque_above_mm,
        "wall_is_measurable": analysis.scan.wall_is_measurable,
    }
    return render(
        template,
        data=data,
        label=analysis.label,
        kind=kind_of(analysis.arteries),
        scan=scan_facts(analysis.scan),
        weights=analysis.weights,
        review=analysis.review,
        alignment=analysis.alignment,
        numbers=numbers_html(analysis),
    )


def study_of(analysis: Analysis, sent: Container[str] = ()) -> dict[str, Any]:
    """What the viewer shows of the arteries, but for the pictures whose names were `sent` before."""
    sections = {picture_name(section): section for artery in analysis.arteries for section in artery.sections}
    names, pixels = [name for name in sections if name not in sent], pixels_for(len(sections))
    pictures = in_threads(lambda name: section_picture(analysis.scan, sections[name], pixels), names)
    return {
        "tracks": [_track(analysis, track) for track in tracks_of(analysis.arteries)],
        "pictures": dict(zip(names, pictures, strict=True)) | contrast_pictures(analysis, sent),
    }


def _track(analysis: Analysis, track: Track) -> dict[str, Any]:
    ranks = {section: rank for rank, each in enumerate(analysis.marked_stretches, 1) for section in each.sections}
    sections = [
        _section(section, analysis.weights.calibration)
        | section_contrasts(analysis, artery, section)
        | {"side": artery.side, "artery": artery.name, "key": (analysis.arteries.index(artery), index)}
        | {"by_reader": bool(analysis.review and analysis.review.is_readers(section)), "rank": ranks.get(section)}
        for artery in track.arteries
        for index, section in enumerate(artery.sections)
    ]
    return {"title": track.title, "from_bifurcation": track.from_bifurcation, "sections": sections}


@lru_cache(maxsize=4096)  # A review asks again after each edit.
def _section(section: Section, calibration: Calibration) -> dict[str, Any]:
    """Contours are [x, y, x, y, ...] from the centre, along the axes of the picture."""
    axes = plane_axes(section.normal)
    return row_of(section, calibration) | {
        "counts": counts(section),
        "picture": picture_name(section),
        "normal": plain(section.normal),
        "axes": plain(axes),
        "lumen": _steps((section.lumen_mm - section.centre_mm) @ axes.T),
        "outer": _steps((section.outer_mm - section.centre_mm) @ axes.T),
        "thickness": _steps(thickness_mm(section)),
    }


def _steps(values_mm: Array) -> list[int]:
    return np.rint(values_mm * STEPS_PER_MM).astype(int).ravel().tolist()
