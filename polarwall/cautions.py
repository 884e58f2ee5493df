"""What a reader must be told about an analysis as a whole."""

from collections.abc import Iterator

from polarwall.core.artery import Artery, End, Name, Reason, Section, Side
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
            continue
        if not any(_is_sure(section) for artery in own.values() for section in artery.sections):
            yield f"The {side} carotid is in doubt throughout. If it is absent or occluded, this is another vessel."
        yield from _early_ends(side, own)


def _is_sure(section: Section) -> bool:
    return not {Reason.DOUBTFUL, Reason.INTERPOLATED}.intersection(section.reasons)


def _early_ends(side: Side, arteries: dict[Name, Artery]) -> Iterator[str]:
    """Where the common or the internal carotid stops inside the scan, near the bifurcation or with none in view."""
    main = [artery for name, artery in arteries.items() if name != Name.ECA]
    if not main:
        yield f"Only the external carotid was found on the {side}. Look for an occlusion of the internal."
        return
    last, end_mm = main[-1], max(main[-1].sections[-1].position_mm, 0)
    name = "carotid" if last.name == Name.CAROTID else "internal carotid"
    if last.occluded_at_mm is not None:
        place = f"{max(last.occluded_at_mm, 0):.0f} mm" if last.name != Name.CCA else "its origin"
        yield f"No {side} {name} is open beyond {place}: it is occluded."
    elif Name.ECA in arteries and last.end != End.EDGE and _is_stump(end_mm, arteries[Name.ECA]):
        yield f"No {side} internal carotid was found beyond {end_mm:.0f} mm: occlusion, or slow flow that hides it."
    elif last.end == End.LOST and (last.name != Name.ICA or end_mm < STUMP_MM):
        yield f"The {side} {last.name} was lost at {last.sections[-1].position_mm:.0f} mm, inside the scan."


def _is_stump(end_mm: float, external: Artery) -> bool:
    """Whether an internal carotid ends early, while the external goes on."""
    return end_mm < STUMP_MM and external.sections[-1].position_mm > end_mm + OUTLASTS_MM
