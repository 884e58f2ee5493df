"""The result of analysing one scan."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from polarwall.artery import Artery
from polarwall.measurement.measures import Summary, summarise
from polarwall.scan import Scan
from polarwall.settings import Settings


@dataclass(frozen=True)
class Weights:
    """Which trained networks made a result."""

    sha256: str
    trained_on: str  # One sentence for readers of the results.


@dataclass(frozen=True, eq=False)
class Analysis:
    scan: Scan
    arteries: tuple[Artery, ...]
    settings: Settings
    weights: Weights
    warnings: tuple[str, ...] = ()

    def summary(self, artery: Artery) -> Summary:
        return summarise(artery, self.scan.wall_is_measurable)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write every output into `folder`, whole or not at all."""
        from polarwall.outputs import save

        save(self, Path(folder), overwrite=overwrite)
