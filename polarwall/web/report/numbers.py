"""Each side's key numbers."""

from dataclasses import dataclass

from polarwall.analysis import Analysis, Grade
from polarwall.core.artery import Artery, Name, Section, Side, kind_of
from polarwall.measurement.marked import MarkedStretch
from polarwall.measurement.stenosis import MissingReason
from polarwall.measurement.summary import Summary
from polarwall.outputs.plaque_tables import NAMES
from polarwall.web import render
from polarwall.web.report.tracks import in_order
from polarwall.web.sides import side_stenosis

MOST_LISTED = 3  # Marked stretches, of one side.


@dataclass(frozen=True, eq=False)
class Finding:
    """A summary's extreme, and the section that it was measured on."""

    artery: Artery
    summary: Summary
    section: Section
    key: tuple[int, int]  # The indices of the artery and of the section.


@dataclass(frozen=True, eq=False)
class SideNumbers:
    side: Side
    summaries: dict[Artery, Summary]
    thickest: Finding | None
    narrowest: Finding | None  # The stenosis or, failing that, the smallest lumen of the main artery.
    no_stenosis: MissingReason | None
    at_least_percent: float | None  # Of a stenosis that is not measured.
    marked: int  # Sections.
    to_check: list[tuple[MarkedStretch, tuple[int, int]]]  # The most important, each with its first section's key.
    grade: Grade | None


def numbers_html(analysis: Analysis) -> str:
    sides = [_side(analysis, side) for side in Side]
    values = {"settings": analysis.settings, "warnings": analysis.warnings, "kind": kind_of(analysis.arteries)}
    return render("web/report/assets/numbers.html", sides=sides, plaque=analysis.plaque, names=NAMES, **values)


def _side(analysis: Analysis, side: Side) -> SideNumbers:
    summaries = {artery: analysis.summary(artery) for artery in in_order(analysis.arteries) if artery.side == side}
    main = {artery: summary for artery, summary in summaries.items() if artery.name != Name.ECA}

    def extreme(among: dict[Artery, Summary], name: str, position: str, sign: int = 1) -> Finding | None:
        measured = [artery for artery, summary in among.items() if getattr(summary, name) is not None]
        if not measured:
            return None
        artery = max(measured, key=lambda a: (sign * getattr(among[a], name), -(among[a].min_lumen_area_mm2 or 0)))
        index = [section.position_mm for section in artery.sections].index(getattr(among[artery], position))
        return Finding(artery, among[artery], artery.sections[index], (analysis.arteries.index(artery), index))

    def key_of(stretch: MarkedStretch) -> tuple[int, int]:
        return analysis.arteries.index(stretch.artery), stretch.artery.sections.index(stretch.sections[0])

    overall = side_stenosis(map(vars, main.values()))
    stenosis = None if overall.percent is None else extreme(main, "stenosis_percent", "stenosis_position_mm")
    whole = not any(each.unseen_length_mm or each.min_lumen_area_at_most_mm2 for each in main.values())
    smallest = extreme(main, "min_lumen_area_mm2", "min_lumen_position_mm", -1) if whole else None
    return SideNumbers(
        side,
        summaries,
        thickest=extreme(summaries, "max_thickness_mm", "max_thickness_position_mm"),
        narrowest=stenosis or smallest,
        no_stenosis=overall.missing,
        at_least_percent=overall.at_least_percent,
        marked=sum(section.needs_review for artery in summaries for section in artery.sections),
        to_check=[(each, key_of(each)) for each in analysis.marked_stretches if each.artery.side == side][:MOST_LISTED],
        grade=next((each for each in analysis.review.grades if each.side == side), None) if analysis.review else None,
    )
