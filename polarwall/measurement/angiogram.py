"""A time of flight as a check on the outlined lumen.

Black blood shows calcium against the lumen as lumen, and slow flow as wall. In a time of flight both look as they are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from polarwall.core.artery import Section, Verdict
from polarwall.core.geometry import Array
from polarwall.measurement.measures import likeliest_diameter_mm, measure

AGREE_WITHIN_MM = 0.4  # About a pixel of a time of flight. It is also taken as the interval of its diameters.
RESOLVED_PIXELS = 2.5  # Blur gives any narrower lumen about this width.


@dataclass(frozen=True, eq=False)
class Angiogram:
    """What it shows of one side. The default shows nothing."""

    diameters_mm: Mapping[Section, float] = field(default_factory=dict)  # The flow's least width, or 0 if it has none.
    reference_diameter_mm: float | None = None
    narrowest_beyond_mm: float | None = None  # Between the last section and the reference.
    pixel_mm: float = 0.0

    def agrees(self, section: Section) -> bool:
        flow_mm = self.diameters_mm.get(section, 0)
        return flow_mm > 0 and abs(flow_mm - measure(section).min_diameter_mm) <= AGREE_WITHIN_MM

    def overrules(self, section: Section) -> bool:
        """Whether it shows another lumen than the outline. A reader's own contour stands."""
        has_flow = self.diameters_mm.get(section, 0) > 0
        return has_flow and not self.agrees(section) and section.verdict != Verdict.EDITED

    def is_narrower(self, sections: Sequence[Section]) -> bool:
        """Whether it shows a narrower place in them than any that was outlined."""
        outlined_mm = min(map(likeliest_diameter_mm, sections))
        return bool(self.best_diameters_mm(sections).min() < outlined_mm - AGREE_WITHIN_MM)

    def shows_no_flow(self, section: Section) -> bool:
        return self.diameters_mm.get(section) == 0 and section.verdict != Verdict.EDITED

    def resolves(self, section: Section) -> bool:
        return self.diameters_mm[section] >= RESOLVED_PIXELS * self.pixel_mm

    def best_diameters_mm(self, sections: Sequence[Section]) -> Array:
        """The outline's, which is the finer, wherever the two agree."""
        return np.array([self.diameters_mm[s] if self.overrules(s) else likeliest_diameter_mm(s) for s in sections])


NO_ANGIOGRAM = Angiogram()
