"""The same neck at a later visit, when a stretch of one wall has thickened."""

from dataclasses import replace

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.geometry import arc_length_mm
from polarwall.simulation.neck import Neck
from polarwall.simulation.tube import LEVELS_MM

TAPER_MM = 2.0  # Beyond each end of the stretch, the growth fades over this length.


def thickened(neck: Neck, side: Side, position_mm: float, length_mm: float, by_mm: float) -> Neck:
    """The main artery's wall grows outwards all round, over `length_mm` about `position_mm` from the bifurcation."""
    carotids = list(neck.carotids)
    index = [carotid.side for carotid in carotids].index(side)
    main, along = carotids[index].main, arc_length_mm(carotids[index].main.centre_at(LEVELS_MM))
    positions = along - np.interp(carotids[index].apex_mm, LEVELS_MM, along)
    growth = np.interp(np.abs(positions - position_mm), [length_mm / 2, length_mm / 2 + TAPER_MM], [by_mm, 0])
    carotids[index] = replace(carotids[index], main=replace(main, outer_mm=main.outer_mm + growth[:, None]))
    return replace(neck, carotids=tuple(carotids))
