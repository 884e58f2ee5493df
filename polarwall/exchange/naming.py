"""Gives drawn sections the side and the name that their labels leave out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polarwall.core.artery import Name, Section, Side
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Run
from polarwall.evaluation.labels.checks import ONE_SIDE_MM
from polarwall.evaluation.labels.summary import counted
from polarwall.inputs import carotid_centrelines
from polarwall.measurement.contours import distances_mm
from polarwall.measurement.dice import in_plane

AT_THE_FORK_MM = 2.0  # Just above the bifurcation, the walls of the two branches are closer than this.
BY_NETWORKS = "The contours do not name every artery, so the networks did. Check the names and the bifurcation."

Named = dict[tuple[Side, Name], list[Section]]  # In order towards the head.


def named_arteries(runs: Sequence[Run], scan: Scan, side: Side | None) -> tuple[Named, list[str]]:
    """And what a reader should know about the names. `side` is for runs that all lie on one side and state none."""
    runs = _with_sides(runs, side)
    runs = [_split_at_fork(run, runs) for run in runs]
    # Where no second branch is drawn, `carotid` is name enough, and no bifurcation is made up.
    needs_name = [Name.CAROTID in run.names and _has_a_branch(run, runs) for run in runs]
    lines = carotid_centrelines(scan) if any(needs_name) or any(run.side is None for run in runs) else ()
    named = [_named_by(lines, run, rename) for run, rename in zip(runs, needs_name, strict=True)]
    if any(run.side is None for run in named):
        raise InputError("Nothing says on which side the contours lie. Give --side, or name the side in the labels.")
    renamed = any((new.side, new.names) != (old.side, old.names) for new, old in zip(named, runs, strict=True))
    arteries, left_out = _one_in_each_slice(named)
    remarks = [BY_NETWORKS] if renamed else []
    if left_out:
        remarks.append(f"{counted(left_out, 'section')} left out: its artery has another in that slice.")
    return arteries, remarks


def height_mm(section: Section) -> float:
    return float(section.centre_mm @ section.normal)


def _with_sides(runs: Sequence[Run], side: Side | None) -> list[Run]:
    across_mm = np.array([np.median([section.centre_mm[0] for section in run.sections]) for run in runs])
    sides = [side] * len(runs)
    if np.ptp(across_mm) > ONE_SIDE_MM:
        midline_mm = (across_mm.min() + across_mm.max()) / 2
        sides = [Side.LEFT if x_mm > midline_mm else Side.RIGHT for x_mm in across_mm]
    return [replace(run, side=run.side or own) for run, own in zip(runs, sides, strict=True)]


def _split_at_fork(run: Run, runs: Sequence[Run]) -> Run:
    """CASCADE files the common carotid under the internal. It ends where an external begins beside it."""
    external = [each for other in runs if other.side == run.side and other.external for each in other.sections]
    if run.external is not False or set(run.names) != {Name.CAROTID} or not external:
        return run
    first = min(external, key=height_mm)
    beside = [index for index, section in enumerate(run.sections) if _share_a_slice(section, first)]
    if not beside or _between_walls_mm(run.sections[beside[0]], first) > AT_THE_FORK_MM:
        return run
    return replace(run, names=(Name.CCA,) * beside[0] + (Name.ICA,) * (len(run.names) - beside[0]))


def _has_a_branch(run: Run, runs: Sequence[Run]) -> bool:
    """Whether another artery of its side is drawn at the same level."""
    low_mm, high_mm = height_mm(run.sections[0]), height_mm(run.sections[-1])
    others = (each for other in runs if other is not run and other.side == run.side for each in other.sections)
    return any(low_mm <= height_mm(section) <= high_mm for section in others)


def _share_a_slice(first: Section, second: Section) -> bool:
    return abs(height_mm(first) - height_mm(second)) < first.length_mm / 2


def _between_walls_mm(first: Section, second: Section) -> float:
    return float(distances_mm(in_plane(second, first)[1], in_plane(first, first)[1]).min())


def _named_by(lines: Sequence[Centreline], run: Run, rename: bool) -> Run:
    """Each section is named as the centreline that passes through it, or else as the nearest section that has one."""
    places = [
        (line.side, name, point_mm)
        for line in lines
        for name, point_mm in zip(line.names, line.points_mm, strict=True)
        if run.side in (None, line.side) and run.external in (None, name == Name.ECA)
    ]
    points_mm = np.reshape([point_mm for _, _, point_mm in places], (-1, 3))
    found = {}
    for index, section in enumerate(run.sections):
        apart_mm = np.linalg.norm(points_mm - section.centre_mm, axis=1)
        if apart_mm.min(initial=np.inf) < np.linalg.norm(section.lumen_mm - section.centre_mm, axis=1).max():
            found[index] = places[apart_mm.argmin()]
    if not found:
        return run
    nearest = [found[min(found, key=lambda other: abs(other - index))] for index in range(len(run.names))]
    names = (name if own == Name.CAROTID else own for own, (_, name, _) in zip(run.names, nearest, strict=True))
    return replace(run, side=nearest[len(nearest) // 2][0], names=tuple(names) if rename else run.names)


def _one_in_each_slice(runs: Sequence[Run]) -> tuple[Named, int]:
    """And how many sections are left out. Where two runs of one name share a slice, the longer one counts."""
    arteries: Named = defaultdict(list)
    left_out = 0
    for run in sorted(runs, key=lambda run: -len(run.sections)):
        assert run.side is not None
        earlier = {key: list(sections) for key, sections in arteries.items()}
        for name, section in zip(run.names, run.sections, strict=True):
            if any(_share_a_slice(section, other) for other in earlier.get((run.side, name), ())):
                left_out += 1
            else:
                arteries[run.side, name].append(section)
    return {key: sorted(sections, key=height_mm) for key, sections in arteries.items()}, left_out
