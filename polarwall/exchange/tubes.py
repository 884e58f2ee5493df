"""The unbroken stretches of a side's arteries, made of just the sections that their summaries count."""

from collections.abc import Sequence
from itertools import pairwise

from polarwall.core.artery import Artery, Name, Section, Side
from polarwall.measurement.coverage import counted, gaps_in, without_bad_ends

Tube = list[Section]  # In order towards the head.


def tubes_of(arteries: Sequence[Artery], side: Side, names: Sequence[Name]) -> list[Tube]:
    """Of the arteries with these names, one running on into the next."""
    chosen = (artery for name in names for artery in arteries if (artery.side, artery.name) == (side, name))
    sections = [section for artery in chosen for section in counted(without_bad_ends(artery))]
    tubes = [sections[:1]] if sections else []
    for below, above in pairwise(sections):
        if not are_joined(below, above):
            tubes.append([])
        tubes[-1].append(above)
    return tubes


def are_joined(below: Section, above: Section) -> bool:
    return not gaps_in([below, above])
