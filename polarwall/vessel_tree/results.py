"""A tracing's numbers, in the unit that they are reported in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polarwall import __version__
from polarwall.core.geometry import Array
from polarwall.outputs.plain import plain
from polarwall.vessel_tree.branches import branching_angles, narrowing
from polarwall.vessel_tree.disc import Disc
from polarwall.vessel_tree.forest import Branch, Forest
from polarwall.vessel_tree.retina import retinal_measures
from polarwall.vessel_tree.subject import view_of
from polarwall.vessel_tree.tracing import Tracing

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class TracedTrees:
    tracing: Tracing
    pixel_mm: float | None = None  # Turns a photograph's pixels into mm.

    @property
    def unit(self) -> str:
        return "mm" if self.pixel_mm or self.tracing.subject.dims == 3 else "px"

    @property
    def mask(self) -> Array:
        """On the input's grid."""
        return self.tracing.mask

    @cached_property
    def forest(self) -> Forest:
        forest = self.tracing.forest
        return replace(forest, points=forest.points * self._scale, radii=forest.radii * self._scale)

    @property
    def disc(self) -> Disc | None:
        return self.tracing.disc

    @cached_property
    def branches(self) -> list[dict[str, Any]]:
        """The rows of branches.csv."""
        tracing, forest, unit = self.tracing, self.forest, self.unit
        angles = branching_angles(forest)
        ends = [f"{end}_{axis}_{unit}" for end in ("start", "end") for axis in "xyz"[: tracing.subject.dims]]
        rows = []
        for number, branch in enumerate(forest.branches, start=1):
            row = {
                "branch": number,
                "tree": branch.tree,
                "parent": branch.parent,
                "generation": branch.generation,
                f"length_{unit}": forest.length(branch),
                f"radius_{unit}": forest.radius(branch),
                "tortuosity": forest.tortuosity(branch),
                **dict(zip(ends, forest.points[branch.nodes[[0, -1]]].ravel(), strict=True)),
                "branching_angle_degrees": angles.get(branch.nodes[-1]),
                "tree_confidence": forest.tree_confidences[branch.tree] if tracing.model else None,
            }
            rows.append(plain(row | self._stenosis(branch) if tracing.subject.dims == 3 else row))
        return rows

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The contents of trace.json."""
        forest, model, source = self.forest, self.tracing.model, self.tracing.subject.source
        return {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "weights": model and {"sha256": model.sha256, "trained_on": model.trained_on},
            "series_uid": source.series_uid,
            "series_number": source.series_number,
            "description": source.description,
            "threshold": self.tracing.threshold,
            "vessels": self.tracing.vessels,
            "unit": self.unit,
            "trees": forest.branches[-1].tree,
            "branches": len(forest.branches),
            "junctions": len(forest.junctions),
            "length": round(sum(map(forest.length, forest.branches)), 1),
            "retina": self._retina() if self.tracing.subject.dims == 2 else None,
        }

    @property
    def _scale(self) -> float:
        return self.pixel_mm or 1

    @cached_property
    def _view(self) -> Array:
        """The field of view of a photograph. All of a vessel map counts."""
        subject = self.tracing.subject
        return view_of(subject) if self.tracing.model else np.ones(subject.shape, bool)

    def _stenosis(self, branch: Branch) -> dict[str, float | None]:
        tracing = self.tracing
        found = narrowing(tracing.in_pixels, branch, tracing.vessel_in_pixels, tracing.threshold)
        return {
            "stenosis_percent": found.percent if found else None,
            "stenosis_position_mm": found.position * tracing.subject.pixel_size if found else None,
        }

    def _retina(self) -> dict[str, Any]:
        regions = retinal_measures(self.tracing.forest, self.mask, self._view, self.disc)
        for name, region in regions.items():
            regions[name] = replace(region, calibre=region.calibre and region.calibre * self._scale)
        disc = {f"{name}_px": getattr(self.disc, name, None) for name in ("column", "row", "diameter")}
        return plain({"disc": disc, **regions})
