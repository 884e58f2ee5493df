"""The editor's one way to the networks: it outlines a centreline, and follows a lumen from a click."""

from dataclasses import dataclass, replace
from functools import cached_property

from polarwall import __version__, pipeline
from polarwall.analysis import Analysis
from polarwall.core.artery import Name, Side
from polarwall.core.centreline import Centreline
from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.networks.engine import Networks
from polarwall.review.positions import Sections, sections_of
from polarwall.segmentation.planes import evenly_spaced
from polarwall.segmentation.sections import outline
from polarwall.tracking.following import follow_lumen


@dataclass(frozen=True, eq=False)
class Outliner:
    analysis: Analysis  # For its scan, its settings and the weights that made it.
    networks: Networks

    @cached_property
    def scan(self) -> Scan:
        """As the networks take it."""
        # Another version's networks cannot be loaded as they were, and its results must stay editable.
        if self.analysis.version == __version__ and self.networks.weights.sha256 != self.analysis.weights.sha256:
            raise InputError("These results were made with other weights. Run `polarwall review` with their --bundle.")
        return pipeline.prepare(self.analysis.scan)

    def check_inside(self, points_mm: Array) -> None:
        if points_mm.ndim != 2 or points_mm.shape[1] != 3 or not self.scan.grid.contains(points_mm).all():
            raise InputError("Each centre must be a point inside the scan.")

    def at_points(self, line: Centreline) -> Sections:
        return sections_of(outline(line, self.scan, self.networks, self.analysis.settings))

    def along(self, line: Centreline) -> Sections:
        """As far apart as those of an analysis."""
        return self.at_points(evenly_spaced(line, self.scan, self.analysis.settings.plane))

    def follow(self, start_mm: Array, side: Side, name: Name) -> Centreline:
        """Both ways from a point in a lumen, in order towards the head."""
        try:
            line = follow_lumen(start_mm, self.scan, self.networks, side)
        except NoArteryError as error:
            raise InputError("No lumen can be followed from there. Click its middle, or use Add artery.") from error
        return replace(line, names=(name,) * len(line.points_mm))
