"""Keeps the external carotid and the artery beside it from claiming the same lumen or wall."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from polarwall.core.artery import Artery, Name, Section
from polarwall.core.geometry import Array
from polarwall.segmentation.rays import THINNEST_MM

SHARES = np.linspace(0, 1, 9)  # Of the way through a wall, where it is tested.
OWN_SHARE = 0.8  # A centre nearer than this share of another lumen's radius lies within it.


def shared_out(arteries: Sequence[Artery], may_drop: bool) -> list[Artery]:
    """Wall goes to the nearer lumen. With `may_drop`, an external section in the internal's lumen is dropped."""
    result = []
    for artery in arteries:
        others = _beside(artery, arteries)
        if others and may_drop and artery.name == Name.ECA:
            artery = replace(artery, sections=_distinct(artery.sections, others))
        if artery.sections:
            result.append(artery)
    return [replace(artery, sections=_clipped(artery.sections, _beside(artery, result))) for artery in result]


def _beside(artery: Artery, arteries: Sequence[Artery]) -> list[Section]:
    """The sections of the other branch."""
    other = {Name.ECA: Name.ICA, Name.ICA: Name.ECA}.get(artery.name)
    return [section for each in arteries if (each.side, each.name) == (artery.side, other) for section in each.sections]


def _distinct(sections: tuple[Section, ...], others: list[Section]) -> tuple[Section, ...]:
    apart, nearest = KDTree([other.centre_mm for other in others]).query([each.centre_mm for each in sections])
    return tuple(
        section
        for section, distance, index in zip(sections, apart, nearest, strict=True)
        if distance > OWN_SHARE * max(_radius_mm(section), _radius_mm(others[index]))
    )


def _radius_mm(section: Section) -> float:
    return float(np.linalg.norm(section.lumen_mm - section.centre_mm, axis=1).mean())


def _clipped(sections: tuple[Section, ...], others: list[Section]) -> tuple[Section, ...]:
    if not others:
        return sections
    rival = KDTree(np.concatenate([other.lumen_mm for other in others]))
    return tuple(replace(section, outer_mm=_own_outer_mm(section, rival)) for section in sections)


def _own_outer_mm(section: Section, rival: KDTree) -> Array:
    """Each ray's wall ends where the rival lumen becomes the nearer."""
    spans = section.outer_mm - section.lumen_mm
    depths = np.linalg.norm(spans, axis=1)
    contested = np.flatnonzero(rival.query(section.outer_mm, distance_upper_bound=depths.max())[0] < depths)
    if not len(contested):
        return section.outer_mm
    points = section.lumen_mm[contested, None] + SHARES[:, None] * spans[contested, None]
    lead = rival.query(points)[0] - KDTree(section.lumen_mm).query(points)[0]
    shares = np.ones(len(spans))
    shares[contested] = [np.interp(0, -np.minimum.accumulate(ray), SHARES) for ray in lead]
    return section.lumen_mm + np.maximum(shares, np.minimum(THINNEST_MM / depths, 1))[:, None] * spans
