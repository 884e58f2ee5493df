"""How far each section can be trusted, and which ones a reader should look at."""

from dataclasses import dataclass, replace

import numpy as np

from polarwall.artery import Reason, Section
from polarwall.geometry import Array
from polarwall.networks.engine import Networks
from polarwall.scan import Scan
from polarwall.segmentation.rays import Rays
from polarwall.settings import Settings

SURE_SCORE = 0.5  # Below this, a lumen is as likely another vessel's.


@dataclass(frozen=True, eq=False)
class Seen:
    """What the sections of one centreline were drawn from, in their order."""

    patches: Array  # [section, context, row, column]
    rays: Rays
    scores: Array  # [section]: the centreline's.


def judge(sections: list[Section], seen: Seen, scan: Scan, networks: Networks, settings: Settings) -> list[Section]:
    """The sections of one centreline, with their scores, intervals and reasons for review."""
    rays = seen.rays
    sd, uncertainty = rays.sd_mm.mean(axis=-1), _uncertainty(rays)
    marks: dict[Reason, Array] = {
        Reason.UNCERTAIN: uncertainty > settings.review_above,
        Reason.INTERPOLATED: seen.scores == 0,
        Reason.DOUBTFUL: (seen.scores > 0) & (seen.scores < SURE_SCORE),
        Reason.CUT: np.any(~scan.grid.contains([section.outer_mm for section in sections]), axis=1),
        Reason.COARSE: np.full(len(sections), not scan.wall_is_measurable),
    }
    return [
        replace(
            section,
            lumen_consistency=float(rays.consistency[index, 0]),
            wall_consistency=float(rays.consistency[index, 1]),
            lumen_sd_mm=float(sd[index, 0]),
            outer_sd_mm=float(sd[index, 1]),
            lumen_interval_mm=1.645 * float(sd[index, 0]),
            outer_interval_mm=1.645 * float(sd[index, 1]),
            uncertainty=float(uncertainty[index]),
            reasons=tuple(reason for reason, marked in marks.items() if marked[index]),
        )
        for index, section in enumerate(sections)
    ]


def _uncertainty(rays: Rays) -> Array:
    """The wall Dice that the section is expected to lose: the area in doubt over twice the wall's area."""
    doubt = np.sqrt(2 / np.pi) * (rays.sd_mm * rays.radii_mm).sum(axis=(1, 2))
    lumen, outer = np.square(rays.radii_mm).sum(axis=2).T
    return np.minimum(doubt / (outer - lumen), 1)
