"""Carotid lumen and wall contours from black-blood MRI."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polarwall.core.errors import InputError, NoArteryError

if TYPE_CHECKING:
    from polarwall.analysis import Analysis
    from polarwall.cohort.running import batch
    from polarwall.comparison import compare
    from polarwall.core.scan import Scan
    from polarwall.evaluation.running import evaluate
    from polarwall.exchange.exporting import export
    from polarwall.exchange.importing import measure_contours
    from polarwall.inputs import read
    from polarwall.pipeline import analyze
    from polarwall.settings import Settings
    from polarwall.simulation.running import simulate
    from polarwall.training.running import train
    from polarwall.vessel_tree.running import trace

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "InputError",
    "NoArteryError",
    "Scan",
    "Settings",
    "analyze",
    "batch",
    "compare",
    "evaluate",
    "export",
    "measure_contours",
    "read",
    "simulate",
    "trace",
    "train",
]

# ONNX Runtime would otherwise keep a device ID, and report each use to its maker. It reads this when first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# In a clone, this folder hides the installed package, and bundle/ and operators/ lie beside it instead of inside.
if not (Path(__file__).parent / "bundle").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

_HOMES = {
    "Analysis": "analysis",
    "Scan": "core.scan",
    "Settings": "settings",
    "analyze": "pipeline",
    "batch": "cohort.running",
    "compare": "comparison",
    "evaluate": "evaluation.running",
    "export": "exchange.exporting",
    "measure_contours": "exchange.importing",
    "read": "inputs",
    "trace": "vessel_tree.running",
    "simulate": "simulation.running",
    "train": "training.running",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `polarwall --help` does not wait for NumPy and pydicom."""
    if name not in _HOMES:
        raise AttributeError(f"module 'polarwall' has no attribute {name!r}")
    return getattr(import_module(f"polarwall.{_HOMES[name]}"), name)
