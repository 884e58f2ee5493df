"""The formats that polarwall writes. `polarwall.results` puts them together, and docs/outputs.md describes each."""

from os import PathLike

from polarwall.analysis import Analysis
from polarwall.outputs.destination import check_destination

__all__ = ["check_destination", "save"]


def save(analysis: Analysis, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
    """`Analysis.save` under the name by which bundles' configs call it."""
    analysis.save(folder, overwrite=overwrite)
