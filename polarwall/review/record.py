"""What goes on record of an edit: who made it and when, and its sections before and after."""

from collections.abc import Iterator
from datetime import datetime

from polarwall.analysis import Edit, Place
from polarwall.core.artery import Artery, Section
from polarwall.measurement.measures import measure
from polarwall.review.edits import Arteries, Outcome


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def record_of(reader: str, before: Arteries, outcome: Outcome) -> Edit:
    """The sections that the reader aimed at come first. Those that were only renumbered are left out."""
    old, new = dict(_by_content(before)), dict(_by_content(outcome.arteries))
    aimed_at = {section: index for index, section in enumerate(outcome.sections)}
    changed = {content: pair for content, pair in new.items() if content not in old or pair[1] in aimed_at}
    after = sorted(changed.values(), key=lambda pair: aimed_at.get(pair[1], len(aimed_at)))
    gone = [pair for content, pair in old.items() if content not in new or content in changed]
    return Edit(reader, now(), outcome.action, _places(after), _places(gone))


def _by_content(arteries: Arteries) -> Iterator[tuple[object, tuple[Artery, Section]]]:
    for artery in arteries:
        for section in artery.sections:
            contours = section.lumen_mm.tobytes(), section.outer_mm.tobytes()
            yield (artery.side, artery.name, section.verdict, contours), (artery, section)


def _places(pairs: list[tuple[Artery, Section]]) -> tuple[Place, ...]:
    return tuple(
        Place(
            artery.side,
            artery.name,
            section.position_mm,
            tuple(section.centre_mm),
            section.verdict,
            measure(section).lumen_area_mm2,
            measure(section).wall_area_mm2,
            measure(section).max_thickness_mm,
        )
        for artery, section in pairs
    )
