"""Splits the parallel slices of one series into volumes, and drops the slices that were sent twice."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from itertools import pairwise

import numpy as np

from polarwall.core.errors import InputError
from polarwall.reading.acquisition import is_echo_planar
from polarwall.reading.damage import refusing_damage
from polarwall.reading.pixels import digests
from polarwall.reading.slices import ROUNDING_MM, Slice, irregularity

ADJOINING_MM = 0.1
CONTRAST_KEYWORDS = (("RepetitionTime",), ("FlipAngle",), ("InversionTime", "InversionTimes"))
OTHER_CONTRAST_RATIO = 1.5  # A gated scan's times follow the heart rate from slice to slice, but by less than this.
PROTOCOL_KEYWORDS = (  # Slabs that differ in one of these may lie anywhere.
    *CONTRAST_KEYWORDS,
    ("StackID",),
    ("ScanningSequence",),
    ("SeriesDescription", "ProtocolName"),
    ("ContrastBolusAgent",),
    ("SliceThickness",),
)
PASS_KEYWORDS = (  # These also differ between the interleaved passes that make up one slab.
    ("AcquisitionNumber", "FrameAcquisitionNumber"),
    ("TriggerTime", "NominalCardiacTriggerDelayTime"),
    ("AcquisitionTime",),
)


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def split_volumes(slices: list[Slice]) -> list[list[Slice]]:
    """`slices` are sorted. What makes one even volume of one contrast stays whole, and so does what cannot be split."""
    if irregularity(slices) is None:
        return _by_contrast(slices) or [slices]
    if volumes := _by_protocol(slices) or _by_pass(slices):
        return volumes
    places = _by_place(slices)
    if len(places) < len(slices) and not is_echo_planar(slices[0].frame):  # Those are large, and never analysed.
        with suppress(InputError):  # Damage matters only if this series is chosen, and then it is refused anyway.
            distinct = _without_copies(places)
            return split_volumes(distinct) if distinct else _by_any_attribute(places) or [slices]
    return [slices]


def _volumes(slices: list[Slice], key: Callable[[Slice], Hashable]) -> list[list[Slice]]:
    """The groups that `key` makes, if each is a volume."""
    groups = grouped(slices, key)
    return groups if all(len(group) > 1 and irregularity(group) is None for group in groups) else []


def _volumes_by(slices: list[Slice], keywords: tuple[str, ...]) -> list[list[Slice]]:
    return _volumes(slices, lambda part: part.frame.text(*keywords))


def _by_contrast(slices: list[Slice]) -> list[list[Slice]]:
    for keywords in CONTRAST_KEYWORDS:
        values = [part.frame.number(*keywords) or 0 for part in slices]
        if max(values) > OTHER_CONTRAST_RATIO * min(values) and (volumes := _volumes_by(slices, keywords)):
            return volumes
    return []


def _by_protocol(slices: list[Slice]) -> list[list[Slice]]:
    return next(filter(None, (_volumes_by(slices, keywords) for keywords in PROTOCOL_KEYWORDS)), [])


def _by_pass(slices: list[Slice]) -> list[list[Slice]]:
    """Repeats of one slab, or slabs end to end."""
    for keywords in PASS_KEYWORDS:
        if volumes := _volumes_by(slices, keywords):
            spans = [(volume[0].depth_mm, volume[-1].depth_mm) for volume in volumes]
            end_to_end = all(below[1] <= above[0] for below, above in pairwise(spans))
            if end_to_end or np.allclose(spans, spans[0], atol=ADJOINING_MM):
                return volumes
    return []


def _by_place(slices: list[Slice]) -> list[list[Slice]]:
    places = [[slices[0]]]
    for before, part in pairwise(slices):
        if part.depth_mm - before.depth_mm >= ROUNDING_MM:
            places.append([])
        places[-1].append(part)
    return places


def _without_copies(places: list[list[Slice]]) -> list[Slice]:
    """One of each set of slices with the same place and pixels, or nothing if no slices are copies."""
    shared = [place for place in places if len(place) > 1]
    probe = shared[len(shared) // 2]
    if len(set(digests(probe))) == len(probe):  # This spares reading a whole series of several volumes.
        return []
    suspects = [part for place in shared for part in place]
    pixels = dict(zip(suspects, digests(suspects), strict=True))
    originals = [[min(same, key=lambda part: part.order) for same in grouped(place, pixels.get)] for place in places]
    if len(set(map(len, originals))) > 1:  # Blank slices of two volumes are alike, and are no copies.
        return []
    return [part for place in originals for part in place]


def _by_any_attribute(places: list[list[Slice]]) -> list[list[Slice]]:
    """By every attribute, private ones too, of which each place has the same several values."""
    slices = [part for place in places for part in place]
    with refusing_damage(slices[0].frame.name):
        attributes = {part: part.frame.all_attributes() for part in slices}

    def tells_apart(tag: int) -> bool:
        first, *others = (Counter(attributes[part].get(tag) for part in place) for place in places)
        return len(first) > 1 and all(other == first for other in others)

    tags = [*filter(tells_apart, {tag for part in places[0] for tag in attributes[part]})]
    return _volumes(slices, lambda part: tuple(map(attributes[part].get, tags)))
