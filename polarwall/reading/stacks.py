"""Sorts frames into stacks, each of which is one volume or has a reason why it is not."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Grid
from polarwall.reading import limits
from polarwall.reading.acquisition import Acquisition, describe
from polarwall.reading.slices import Slice, grid_of, irregularity, sort_slices

PLANE_TOLERANCE = 3e-4  # Direction cosines and pixel sizes are rounded differently from one file to the next.
NEARLY_PARALLEL = np.cos(np.radians(45))  # A lone slice tilted further than this is a localiser.
ADJOINING_MM = 0.1
REPEAT_KEYWORDS = (  # These also vary within one volume, so they split only what is not a volume as it stands.
    ("AcquisitionNumber", "FrameAcquisitionNumber"),
    ("TriggerTime", "NominalCardiacTriggerDelayTime"),
    ("InversionTime",),
    ("AcquisitionTime",),
)

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Stack:
    """A series, or one echo, phase, time point or slab of it."""

    slices: tuple[Slice, ...]
    grid: Grid  # Indexed [column, row, slice].
    acquisition: Acquisition
    problem: str | None
    label: str = ""  # What --series calls it.


def stack_slices(slices: Iterable[Slice]) -> list[Stack]:
    distinct = {part.identity: part for part in slices}.values()
    if len({(part.kind, *(round(x, 2) for x in part.plane)) for part in distinct}) > limits.MAX_STACKS:
        raise InputError(f"The input holds more than the limit of {limits.MAX_STACKS:,} series. Give one at a time.")
    stacks = [
        Stack(tuple(volume), grid_of(volume), describe(volume[0].frame), irregularity(volume))
        for alike in grouped(distinct, lambda part: part.kind)
        for parallel in _by_plane(alike)
        for volume in _by_repeat(sort_slices(parallel))
    ]
    lone = [stack.slices[0] for stack in stacks if len(stack.slices) == 1 and not stack.acquisition.localiser]
    return _labelled([replace(stack, problem=_stray_slice(stack, lone) or stack.problem) for stack in stacks])


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _by_plane(slices: list[Slice]) -> list[list[Slice]]:
    groups: list[list[Slice]] = []
    for same in grouped(slices, lambda part: part.plane):
        match = next((group for group in groups if _same_plane(group[0], same[0])), None)
        if match is None:
            groups.append(same)
        else:
            match += same
    return groups


def _same_plane(first: Slice, second: Slice) -> bool:
    return all(abs(a - b) <= PLANE_TOLERANCE for a, b in zip(first.plane, second.plane, strict=True))


def _by_repeat(slices: list[Slice]) -> list[list[Slice]]:
    """Split repeats of one slab, or slabs end to end, but never the interleaved passes that make up one slab."""
    if irregularity(slices) is None:
        return [slices]
    for keywords in REPEAT_KEYWORDS:
        parts = grouped(slices, lambda part: part.frame.text(*keywords))  # noqa: B023
        if all(len(part) > 1 and irregularity(part) is None for part in parts):
            spans = [(part[0].depth_mm, part[-1].depth_mm) for part in parts]
            if np.allclose(spans, spans[0], atol=ADJOINING_MM) or all(a[1] <= b[0] for a, b in pairwise(spans)):
                return parts
    return [slices]


def _stray_slice(stack: Stack, lone: list[Slice]) -> str | None:
    """A slice that belongs to the stack but differs from it must not be dropped as if it were another series."""
    first, count = stack.slices[0], len(stack.slices)
    beyond_mm = stack.grid.to_mm([[0, 0, -1], [0, 0, count]]).tolist() if count > 1 else []
    for other in lone:
        if other is not first and other.kind == first.kind and abs(other.normal @ first.normal) > NEARLY_PARALLEL:
            return f"{other.frame.name} has another orientation or pixel size than the other slices. Export one stack."
        if any(math.dist(other.position_mm, end) < ADJOINING_MM for end in beyond_mm):
            return f"{other.frame.name} is the next slice, but its header differs from the others. Export them again."
    return None


def _labelled(stacks: list[Stack]) -> list[Stack]:
    """By series number, followed by .1, .2 and so on where several stacks share one."""
    stacks = sorted(stacks, key=lambda stack: (stack.acquisition.number or 0, min(s.order for s in stack.slices)))
    return [
        replace(stack, label=f"{stack.acquisition.number or 0}" + (f".{count}" if len(group) > 1 else ""))
        for group in grouped(stacks, lambda stack: stack.acquisition.number or 0)
        for count, stack in enumerate(group, 1)
    ]
