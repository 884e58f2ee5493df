"""Sorts frames into stacks, each of which is one volume or has a reason why it is not."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.errors import InputError
from polarwall.core.geometry import Grid
from polarwall.reading import limits
from polarwall.reading.acquisition import Acquisition, describe
from polarwall.reading.slices import Slice, grid_of, irregularity, sort_slices
from polarwall.reading.splitting import ADJOINING_MM, grouped, split_volumes

PLANE_TOLERANCE = 3e-4  # Direction cosines and pixel sizes are rounded differently from one file to the next.
NEARLY_PARALLEL = np.cos(np.radians(45))  # A lone slice tilted further than this is a localiser.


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
    series = [each for alike in grouped(distinct, lambda part: part.kind) for each in _by_series(alike)]
    if sum(map(_count_planes, series)) > limits.MAX_STACKS:
        raise InputError(f"The input holds more than the limit of {limits.MAX_STACKS:,} series. Give one at a time.")
    stacks = [
        Stack(tuple(volume), grid_of(volume), describe(volume[0].frame), irregularity(volume))
        for each in series
        for parallel in _by_plane(each)
        for volume in split_volumes(sort_slices(parallel))
    ]
    lone = [stack.slices[0] for stack in stacks if len(stack.slices) == 1 and not stack.acquisition.localiser]
    return _labelled([replace(stack, problem=_stray_slice(stack, lone) or stack.problem) for stack in stacks])


def _by_series(slices: list[Slice]) -> list[list[Slice]]:
    """Some anonymisers give every file a series UID of its own. Such slices are one series."""
    series = grouped(slices, lambda part: part.series_uid)
    return [slices] if len(series) == len(slices) else series


def _count_planes(slices: list[Slice]) -> int:
    """Roughly, and far quicker than `_by_plane` where they are many."""
    return len({tuple(round(number, 2) for number in part.plane) for part in slices})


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


def _stray_slice(stack: Stack, lone: list[Slice]) -> str | None:
    """A slice that belongs to the stack but differs from it must not be dropped as if it were another series."""
    first, count = stack.slices[0], len(stack.slices)
    beyond_mm = stack.grid.to_mm([[0, 0, -1], [0, 0, count]]).tolist() if count > 1 else []
    for other in lone:
        alike = (other.series_uid, other.kind) == (first.series_uid, first.kind)
        if other is not first and alike and abs(other.normal @ first.normal) > NEARLY_PARALLEL:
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
