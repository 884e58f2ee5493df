"""Chooses the series to analyse. docs/inputs.md gives the order of preference."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, partial

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import HEAD
from polarwall.core.scan import Scan
from polarwall.reading.acquisition import Dixon
from polarwall.reading.dicom import scan_of
from polarwall.reading.exam import Exam
from polarwall.reading.limits import voxel_problem
from polarwall.reading.pixels import digests
from polarwall.reading.splitting import grouped
from polarwall.reading.stacks import Stack
from polarwall.settings import SeriesRule, Weighting

MIN_SLICES = 4  # Fewer are a scout or a test shot.
ACROSS_THE_NECK = np.cos(np.radians(45))
MAX_LISTED = 12
WITHOUT_WALL = (Dixon.FAT, Dixon.OPPOSED_PHASE)  # In the opposed phase, a black line hides the wall's edge.

Drawbacks = Callable[[Stack], dict[str, bool]]  # What can count against a stack, worst first.
PixelCheck = Callable[[Scan], bool]  # Whether a scan shows dark carotids.


def choose(exam: Exam, series: str | int | None, rule: SeriesRule, pixel_check: PixelCheck | None = None) -> Stack:
    """If the best stack is broken it is refused, since falling back on another contrast would hide the fault."""
    if series is None and exam.lost:
        raise InputError(f"{exam.lost[0]} If its series is not needed, choose another with --series.")
    stacks = exam.stacks
    allowed = _volumes(_following(stacks, rule) if series is None else named_stacks(stacks, str(series).strip()))
    against = partial(_drawbacks, stacks=stacks)
    if pixel_check:
        allowed = _confirmed_by_pixels(allowed, against, pixel_check)
    best = _least_drawbacks(allowed, against)
    if len(allowed) > 1 and best[0].acquisition.black_blood is False:
        raise _ask("The input holds several volumes, and none has a black-blood sequence.", allowed)
    return _only(best, allowed)


def choose_angiogram(exam: Exam, series: str | int | None) -> Stack:
    """In an exam without one, the black-blood series."""
    stacks = exam.stacks if series is None else named_stacks(exam.stacks, str(series).strip())
    angiograms = [stack for stack in _volumes(stacks) if stack.acquisition.angiogram or stack.acquisition.ct]
    if not angiograms:
        return choose(exam, series, SeriesRule())
    best = _least_drawbacks(angiograms, _angiogram_drawbacks)
    if best[0].acquisition.ct:  # It is reconstructed in several thicknesses.
        thinnest_mm = min(stack.grid.spacing_mm[2] for stack in best)
        best = [stack for stack in best if np.isclose(stack.grid.spacing_mm[2], thinnest_mm, rtol=0.05)]
    return _only(best, angiograms)


def problem_of(stack: Stack) -> str | None:
    return stack.problem or voxel_problem(stack.grid, "It")


def _volumes(stacks: list[Stack]) -> list[Stack]:
    """Without localisers and single slices, unless there is nothing else."""
    if len({stack.acquisition.patient for stack in stacks}) > 1:
        raise _ask("The input holds more than one patient.", stacks)
    stacks = [stack for stack in stacks if not stack.acquisition.localiser] or stacks
    return [stack for stack in stacks if len(stack.slices) > 1] or stacks


def _least_drawbacks(stacks: list[Stack], against: Drawbacks) -> list[Stack]:
    ranks = [[*against(stack).values()] for stack in stacks]
    least = min(ranks)
    return [stack for stack, rank in zip(stacks, ranks, strict=True) if rank == least]


def _confirmed_by_pixels(stacks: list[Stack], against: Drawbacks, pixel_check: PixelCheck) -> list[Stack]:
    """An MP-RAGE can have the header of a 3D-MERGE. Such a series gives way if only another shows dark carotids."""

    @cache
    def is_dark(stack: Stack) -> bool:
        return not problem_of(stack) and pixel_check(scan_of(stack))

    def gives_way(stack: Stack) -> bool:
        rivals = [other for other in stacks if other is not stack and _may_show_the_wall(other)]
        if not rivals or not stack.acquisition.blood_in_doubt or problem_of(stack):
            return False
        return not is_dark(stack) and any(map(is_dark, rivals))

    while unfit := [*filter(gives_way, _least_drawbacks(stacks, against))]:
        stacks = [stack for stack in stacks if stack not in unfit]
    return stacks


def _may_show_the_wall(stack: Stack) -> bool:
    facts = stack.acquisition
    return not facts.incidental and facts.magnitude and facts.dixon not in WITHOUT_WALL


def _only(best: list[Stack], allowed: list[Stack]) -> Stack:
    """The one to use of equally good stacks."""
    if len(allowed) > 1 and len(best[0].slices) < MIN_SLICES:
        raise _ask("The slices differ in orientation or sequence, and too few are alike to make a volume.", allowed)
    if len(best) > 1 and not _are_repeats(best):
        best = [copies[0] for copies in grouped(best, _content)]
        if not _are_repeats(best):
            raise _ask("Several volumes are equally suitable.", best)
    timed = all(stack.acquisition.time for stack in best)
    stack = max(best, key=lambda stack: (stack.acquisition.time if timed else "", stack.acquisition.number or 0))
    if problem := problem_of(stack):
        raise InputError(f"Series {stack.label} cannot be analysed. {problem}")
    return stack


def _content(stack: Stack) -> Hashable:
    """Equal for a series and a copy of it under other UIDs. Noise makes one slice enough to tell."""
    if not problem_of(stack):
        with suppress(InputError):
            middle = len(stack.slices) // 2
            pixels = digests(stack.slices[middle : middle + 1])[0]
            return _protocol(stack), stack.acquisition.number, *stack.grid.affine.round(2).flat, pixels
    return stack


def drawbacks(stack: Stack, stacks: Sequence[Stack]) -> list[str]:
    return [name for name, applies in _drawbacks(stack, stacks).items() if applies]


def _drawbacks(stack: Stack, stacks: Sequence[Stack]) -> dict[str, bool]:
    facts = stack.acquisition
    scan = Scan(np.broadcast_to(0, stack.grid.shape), stack.grid.affine)
    return {
        "localiser": facts.localiser,
        "not a black-blood sequence": facts.black_blood is False,
        "not a magnitude image": not facts.magnitude,
        "fat or opposed-phase image": facts.dixon in WITHOUT_WALL,
        "few slices": len(stack.slices) < MIN_SLICES,
        "thick slices along the neck": scan.slice_axis is not None and abs(stack.grid.axes[2] @ HEAD) < ACROSS_THE_NECK,
        "too coarse to measure the wall": not scan.wall_is_measurable,
        "derived": facts.derived,
        "not T1-weighted": facts.weighting not in (Weighting.T1, None),
        "sequence not stated": facts.black_blood is None,
        "weighting not stated": facts.weighting is None and facts.black_blood is not False,
        "contrast agent given": facts.agent_given,
        "after contrast": not facts.agent_given and follows_contrast(stack, stacks),
        "in-phase image": facts.dixon == Dixon.IN_PHASE,
    }


def _angiogram_drawbacks(stack: Stack) -> dict[str, bool]:
    facts = stack.acquisition
    return {
        "not a magnitude image": not facts.magnitude,
        "few slices": len(stack.slices) < MIN_SLICES,
        "CT": facts.ct,
        "CT without contrast": facts.ct and not (facts.agent_given or facts.angiogram or facts.named_post_contrast),
        "derived": facts.derived,
        "2D": facts.dimensions == "2D",
    }


def follows_contrast(stack: Stack, stacks: Sequence[Stack]) -> bool:
    """The agent is often recorded only in the angiogram for which it was injected, or only in a series' name."""
    facts = stack.acquisition
    injected = (other.acquisition for other in stacks if other.acquisition.agent_given)
    return facts.named_post_contrast or any(
        other.study_uid == facts.study_uid and "" < other.time < facts.time for other in injected
    )


def _are_repeats(stacks: Sequence[Stack]) -> bool:
    """Whether these are one protocol run several times in one study, as when the patient moved."""
    protocols = set(map(_protocol, stacks))
    series = {stack.acquisition.series_uid for stack in stacks}
    moments = {(stack.acquisition.time, stack.acquisition.number) for stack in stacks}
    middles_mm = np.array([stack.grid.to_mm(np.array(stack.grid.shape) / 2) for stack in stacks])
    overlap = stacks[0].grid.contains(middles_mm).all()
    distinct = len(series) == len(moments) == len(stacks)
    return len(protocols) == 1 and distinct and bool(overlap) and not _share_an_acquisition(stacks)


def _share_an_acquisition(stacks: Sequence[Stack]) -> bool:
    """Series of several types from one moment are reconstructions of one acquisition."""
    timed = [stack.acquisition for stack in stacks if stack.acquisition.time]
    return len({(facts.time, facts.image_type) for facts in timed}) > len({facts.time for facts in timed})


def _protocol(stack: Stack) -> tuple[object, ...]:
    """Without an echo time or a name, a repeat cannot be told from another contrast, so each counts as its own."""
    facts = stack.acquisition
    contrast = facts.echo_ms or facts.description or stack.label
    return facts.study_uid, stack.grid.shape, *stack.grid.spacing_mm.round(2), contrast


def named_stacks(stacks: Sequence[Stack], series: str) -> list[Stack]:
    found = [s for s in stacks if series in (s.label, str(s.acquisition.number), s.acquisition.series_uid)]
    if not found:
        raise _ask(f"There is no series {series}.", stacks)
    return found


def _following(stacks: Sequence[Stack], rule: SeriesRule) -> list[Stack]:
    found = [stack for stack in stacks if follows_rule(stack, stacks, rule)]
    if not found:
        raise _ask("No series follows the rule in the settings file.", stacks)
    return found


def follows_rule(stack: Stack, stacks: Sequence[Stack], rule: SeriesRule) -> bool:
    facts = stack.acquisition
    pattern = (rule.description or "").casefold().replace("[", "[[]")  # Only * and ? are wildcards.
    return (
        fnmatchcase(" ".join(facts.description.casefold().split()), f"*{pattern}*")
        and rule.weighting in (None, facts.weighting)
        and rule.dimensions in (None, facts.dimensions)
        and rule.post_contrast in (None, facts.agent_given or follows_contrast(stack, stacks))
    )


def _ask(cause: str, stacks: Sequence[Stack]) -> InputError:
    """The first line can stand alone."""
    labels = ", ".join(stack.label for stack in stacks[:MAX_LISTED])
    more = " and others, which `polarwall inspect` lists" if len(stacks) > MAX_LISTED else ""
    lines = [
        f"  {stack.label}: {stack.acquisition.description or 'no description'}, "
        f"{' × '.join(map(str, stack.grid.shape))}. {stack.problem or ''}".rstrip()
        for stack in stacks[:MAX_LISTED]
    ]
    return InputError("\n".join([f"{cause} Choose with --series from {labels}{more}.", *lines]))
