"""What a reader's browser is told of one study."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from polarwall.analysis import Analysis, ImageQuality
from polarwall.outputs.plain import plain
from polarwall.review.blinding import blinded
from polarwall.review.positions import sections_of
from polarwall.review.session import Session
from polarwall.web.report import study_of, viewer_html
from polarwall.web.report.contrasts import contrast_picture_names
from polarwall.web.report.numbers import numbers_html
from polarwall.web.report.pictures import neck_pictures, picture_name

NECK_PIXEL_MM, NECK_SLICES = 0.6, 60  # Of the whole scan, since a missed artery may lie anywhere in it.


@dataclass(frozen=True, eq=False)
class StudyPage:
    session: Session
    title: str | None = None  # In a worklist.
    is_blind: bool = False

    def html(self) -> str:
        facts = {
            "neck": self._neck,
            "qualities": list(ImageQuality),
            "is_3d": self.session.before.scan.slice_axis is None,
            "in_worklist": self.title is not None,
            "is_blind": self.is_blind,
        }
        return viewer_html("review/assets/review.html", self._shown(), **facts, **self._standing())

    def after(self, change: Callable[[Session], None]) -> dict[str, Any]:
        """Makes the change, and gives the study as it then is, without the pictures that the page has."""
        sent = set(map(picture_name, sections_of(self.session.journal.last.arteries)))
        sent |= contrast_picture_names(self.session.analysis)
        change(self.session)
        analysis = self._shown()
        return {"study": study_of(analysis, sent), "numbers": numbers_html(analysis), **self._standing()}

    @cached_property
    def _neck(self) -> dict[str, Any]:
        return neck_pictures(self.session.before.scan, (), NECK_PIXEL_MM, NECK_SLICES)

    def _shown(self) -> Analysis:
        analysis = self.session.analysis
        if self.title is None:
            return analysis
        return blinded(analysis, self.title) if self.is_blind else replace(analysis, label=self.title)

    def _standing(self) -> dict[str, Any]:
        session, last = self.session, self.session.journal.last
        edits = [
            {"action": each.action, "centre": each.sections[0].centre_mm if each.sections else None}
            for each in session.edits
        ]
        opinions = {"grades": plain(last.grades), "statements": plain(last.plaque.statements)}
        return {"revision": last.revision, "reader": session.reader, "edits": edits, **opinions}
