"""Arteries as a reader follows them: a common carotid that runs on into its internal is one track."""

from collections.abc import Sequence
from dataclasses import dataclass

from polarwall.core.artery import Artery, Name, Section, Side


@dataclass(frozen=True, eq=False)
class Track:
    """Its positions rise from one artery into the next."""

    arteries: tuple[Artery, ...]

    @property
    def side(self) -> Side:
        return self.arteries[0].side

    @property
    def title(self) -> str:
        return f"{self.side.capitalize()} {'–'.join(artery.name for artery in self.arteries)}"

    @property
    def from_bifurcation(self) -> bool:
        return all(artery.from_bifurcation for artery in self.arteries)

    @property
    def sections(self) -> list[tuple[Artery, Section]]:
        return [(artery, section) for artery in self.arteries for section in artery.sections]


def in_order(arteries: Sequence[Artery]) -> tuple[Artery, ...]:
    """Right before left, and the common carotid before its branches."""
    return tuple(sorted(arteries, key=lambda artery: (list(Side).index(artery.side), list(Name).index(artery.name))))


def tracks_of(arteries: Sequence[Artery]) -> list[Track]:
    tracks: list[Track] = []
    for artery in in_order(arteries):
        if tracks and _runs_on(tracks[-1].arteries[-1], artery):
            tracks[-1] = Track((*tracks[-1].arteries, artery))
        else:
            tracks.append(Track((artery,)))
    return tracks


def _runs_on(first: Artery, second: Artery) -> bool:
    named = first.side == second.side and (first.name, second.name) == (Name.CCA, Name.ICA)
    return named and first.sections[-1].position_mm < second.sections[0].position_mm
