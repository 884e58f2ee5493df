"""Every series of an exam, read at points of the outlined one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.contrasts import Alignment, Contrast, Registration, Series
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.resampling import sample_at
from polarwall.core.scan import Scan
from polarwall.plaque.registration import moved
from polarwall.reading.signal import with_black_at_zero


@dataclass(frozen=True, eq=False)
class View:
    """One series, as it lies around one side."""

    scan: Scan
    matrix: Array

    def at(self, points_mm: Array) -> Array:
        """The signal at `points_mm` [..., 3], and NaN beyond the series."""
        there_mm = moved(self.matrix, points_mm.reshape(-1, 3))
        values = np.where(self.scan.grid.contains(there_mm), sample_at(self.scan, there_mm), np.nan)
        return values.reshape(points_mm.shape[:-1])

    def placed(self) -> Scan:
        """The series, moved onto the outlined one."""
        return replace(self.scan, affine=np.linalg.solve(self.matrix, self.scan.affine))


def own_series(scan: Scan, alignment: Alignment) -> Scan:
    """With just the series that the alignment was made for, whatever they are called now."""
    given = {each.scan.fingerprint: each.scan for each in scan.others if each.scan}
    used = [facts for facts in alignment.series if not facts.left_out]
    if missing := [str(facts.contrast) for facts in used if facts.fingerprint not in given]:
        raise InputError(
            f"These results were made with series that the input lacks: {', '.join(missing)}. "
            "Give the whole exam, and the same --contrasts."
        )
    return replace(scan, others=tuple(Series(facts, given[facts.fingerprint or ""]) for facts in used))


def scans_of(scan: Scan, outlined: Contrast) -> dict[Contrast, Scan]:
    """The outlined series first. All but the signed one have black at zero, without which a ratio means nothing."""
    scans = {outlined: scan} | {each.facts.contrast: each.scan for each in scan.others if each.scan}
    upright = {contrast: each.upright() for contrast, each in scans.items() if contrast}
    return {
        contrast: each if contrast == Contrast.SNAP else replace(each, voxels=with_black_at_zero(each.voxels))
        for contrast, each in upright.items()
    }


def views_of(scans: dict[Contrast, Scan], side: Side, registrations: Iterable[Registration]) -> dict[Contrast, View]:
    """A series with no registration lies where its header puts it. Of two registrations, the first counts."""
    matrices = {each.contrast: each.matrix for each in reversed([*registrations]) if each.side == side}
    return {contrast: View(scan, matrices.get(contrast, np.eye(4))) for contrast, scan in scans.items()}
