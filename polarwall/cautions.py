"""What a reader must be told about an analysis as a whole."""

from collections.abc import Iterator

from polarwall.core.artery import Artery, Name, Reason, Section, Side
from polarwall.core.scan import MEASURABLE_PIXEL_MM, MEASURABLE_SLICE_MM, Scan

STUMP_MM = 30.0
OUTLASTS_MM = 5.0


def warnings_of(
    scan: Scan, arteries: tuple[Artery, ...], searched: bool, side_is_guessed: bool = False
) -> Iterator[str]:
    if not scan.wall_is_measurable:
        yield (
            f"The wall is not measurable with slices over {MEASURABLE_SLICE_MM:g} mm or pixels over "
            f"{MEASURABLE_PIXEL_MM:g} mm. Every section is marked, and wall summaries are withheld."
        )
    if {artery.name for artery in arteries} == {Name.OTHER}:
        yield (
            "This artery was followed from a start point. Check that it is no vein. "
            "The networks and their intervals were made for carotids."
        )
        if side_is_guessed:
            yield "Its side is a guess, so the DICOM outputs state none. To state it, give --side."
        return
    for side in Side if searched else ():
        own = {artery.name: artery for artery in arteries if artery.side == side}
        if not own:
            yield f"No {side} carotid was found."
        elif not any(_is_sure(section) for artery in own.values() for section in artery.sections):
            yield f"The {side} carotid is in doubt throughout. If it is absent or occluded, this is another vessel."
        elif Name.CCA in own and (end_mm := _internal_end_mm(own)) is not None:
            yield f"No {side} internal carotid was found beyond {end_mm:.0f} mm: occlusion, or slow flow that hides it."


def _is_sure(section: Section) -> bool:
    return not {Reason.DOUBTFUL, Reason.INTERPOLATED}.intersection(section.reasons)


def _internal_end_mm(arteries: dict[Name, Artery]) -> float | None:
    """Where the internal carotid ends, if it does so early while the external goes on."""
    internal, external = (
        arteries[name].sections[-1].position_mm if name in arteries else 0 for name in (Name.ICA, Name.ECA)
    )
    return internal if internal < STUMP_MM and external > internal + OUTLASTS_MM else None
