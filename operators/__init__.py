"""MONAI Deploy operators, each around one stage of polarwall. docs/deploy.md lists their ports."""

# ruff: noqa: E402
from importlib.util import find_spec

from polarwall.core.errors import InputError

if find_spec("holoscan") is None:
    raise InputError('This needs the Deploy SDK. In a clone of polarwall, on Python 3.13, run: pip install ".[deploy]"')

from cuda.pathfinder import load_nvidia_dynamic_lib

load_nvidia_dynamic_lib("cudart")  # Holoscan links to it, GPU or not, but does not look where pip installs it.

from .arteries import GivenCentresOperator, LocalisationOperator, PolarSegmentationOperator, TrackletOperator
from .loading import SelectedSeriesLoaderOperator, SeriesLoaderOperator
from .writing import LabelImageOperator, ResultWriterOperator

__all__ = [
    "GivenCentresOperator",
    "LabelImageOperator",
    "LocalisationOperator",
    "PolarSegmentationOperator",
    "ResultWriterOperator",
    "SelectedSeriesLoaderOperator",
    "SeriesLoaderOperator",
    "TrackletOperator",
]
