"""Chooses the series to analyse. docs/inputs.md gives the order of preference."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import HEAD
from polarwall.core.scan import Scan
from polarwall.reading.exam import Exam
from polarwall.reading.limits import voxel_problem
from polarwall.reading.stacks import Stack
from polarwall.settings import SeriesRule, Weighting

MIN_SLICES = 4  # Fewer are a scout or a test shot.
ACROSS_THE_NECK = np.cos(np.radians(45))
MAX_LISTED = 12


def choose(exam: Exam, series: str | int | None, rule: SeriesRule) -> Stack:
    """If the best stack is broken it is refused, since falling back on another contrast would hide the fault."""
    if series is None and exam.lost:
        raise InputError(f"{exam.lost[0]} If its series is not needed, choose another with --series.")
    stacks = exam.stacks
    stack = _best(_following(stacks, rule) if series is None else _named(stacks, str(series).strip()), stacks)
    if problem := problem_of(stack):
        raise InputError(f"Series {stack.label} cannot be analysed. {problem}")
    return stack


def problem_of(stack: Stack) -> str | None:
    return stack.problem or voxel_problem(stack.grid, "It")


def _best(allowed: list[Stack], stacks: Sequence[Stack]) -> Stack:
    if len({stack.acquisition.patient for stack in allowed}) > 1:
        raise _ask("The input holds more than one patient.", allowed)
    allowed = [stack for stack in allowed if not stack.acquisition.localiser] or allowed
    allowed = [stack for stack in allowed if len(stack.slices) > 1] or allowed
    if len(allowed) == 1:
        return allowed[0]
    ranks = [[not fault for fault in _drawbacks(stack, stacks).values()] for stack in allowed]
    top = max(ranks)
    best = [stack for stack, rank in zip(allowed, ranks, strict=True) if rank == top]
    if best[0].acquisition.black_blood is False:
        raise _ask("The input holds several volumes, and none has a black-blood sequence.", allowed)
    if len(best[0].slices) < MIN_SLICES:
        raise _ask("The slices differ in orientation or sequence, and too few are alike to make a volume.", allowed)
    if not _are_repeats(best):
        raise _ask("Several volumes are equally suitable.", best)
    timed = all(stack.acquisition.time for stack in best)
    return max(best, key=lambda stack: (stack.acquisition.time if timed else "", stack.acquisition.number or 0))


def drawbacks(stack: Stack, stacks: Sequence[Stack]) -> list[str]:
    return [name for name, applies in _drawbacks(stack, stacks).items() if applies]


def _drawbacks(stack: Stack, stacks: Sequence[Stack]) -> dict[str, bool]:
    """What can count against a stack, worst first."""
    facts = stack.acquisition
    scan = Scan(np.broadcast_to(0, stack.grid.shape), stack.grid.affine)
    return {
        "localiser": facts.localiser,
        "not a black-blood sequence": facts.black_blood is False,
        "not a magnitude image": not facts.magnitude,
        "few slices": len(stack.slices) < MIN_SLICES,
        "thick slices along the neck": scan.slice_axis is not None and abs(stack.grid.axes[2] @ HEAD) < ACROSS_THE_NECK,
        "too coarse to measure the wall": not scan.wall_is_measurable,
        "derived": facts.derived,
        "not T1-weighted": facts.weighting not in (Weighting.T1, None),
        "sequence not stated": facts.black_blood is None,
        "weighting not stated": facts.weighting is None and facts.black_blood is not False,
        "contrast agent given": facts.agent_given,
        "after contrast": not facts.agent_given and _follows_contrast(stack, stacks),
    }


def _follows_contrast(stack: Stack, stacks: Sequence[Stack]) -> bool:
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
    return len(protocols) == 1 and len(series) == len(moments) == len(stacks) and bool(overlap)


def _protocol(stack: Stack) -> tuple[object, ...]:
    """Without an echo time or a name, a repeat cannot be told from another contrast, so each counts as its own."""
    facts = stack.acquisition
    contrast = facts.echo_ms or facts.description or stack.label
    return facts.study_uid, stack.grid.shape, *stack.grid.spacing_mm.round(2), contrast


def _named(stacks: Sequence[Stack], series: str) -> list[Stack]:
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
        and rule.post_contrast in (None, facts.agent_given or _follows_contrast(stack, stacks))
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
