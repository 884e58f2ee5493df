"""A study's warnings, as they stand after a reader's verdicts, edits and grades."""

from collections.abc import Sequence
from dataclasses import replace

from polarwall.analysis import Analysis, Grade, ImageQuality
from polarwall.cautions import warnings_of
from polarwall.core.artery import Artery, Verdict, without_rejected


def warnings_after(before: Analysis, arteries: Sequence[Artery], grades: Sequence[Grade]) -> tuple[str, ...]:
    """A warning goes once its cause has gone. Those that do not come from the arteries or the grades all stay."""
    old = warnings_from(before, before.arteries, before.review.grades if before.review else ())
    unjudged = warnings_of(before.scan, without_rejected(before.arteries), searched=True)  # As 0.1.0 left them.
    new = warnings_from(before, arteries, grades)
    lifted = {*old, *unjudged}.difference(new)
    standing = [text for text in before.warnings if text not in lifted]
    return (*standing, *(text for text in new if text not in old and text not in standing))


def warnings_from(analysis: Analysis, arteries: Sequence[Artery], grades: Sequence[Grade]) -> list[str]:
    """Those that come from the arteries and the grades. Of an unreadable side, nothing else is said."""
    found = list(warnings_of(analysis.scan, tuple(map(_judged, without_rejected(arteries))), searched=True))
    for grade in grades:
        if grade.quality == ImageQuality.UNREADABLE:
            found = [text for text in found if f" {grade.side} carotid" not in text]
            found.append(f"A reader graded the {grade.side} side unreadable: {grade.reason}.")
    return found


def _judged(artery: Artery) -> Artery:
    """A reader's verdict answers the reasons for which a section was marked."""
    sections = (each if each.verdict == Verdict.UNREVIEWED else replace(each, reasons=()) for each in artery.sections)
    return replace(artery, sections=tuple(sections))
