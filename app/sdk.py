"""A quick start where the networks will run on the CPU.

The Deploy SDK lies inside the package `monai`. Where MONAI is installed too, importing the SDK therefore loads all of
MONAI and torch, which takes longer than a 2D analysis.
"""

import ctypes
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def import_sdk_without_torch() -> None:
    """As in the CPU image, which has neither torch nor the rest of MONAI."""
    if "torch" in sys.modules or not (monai := find_spec("monai")):
        return
    sys.modules["monai"] = module_from_spec(monai)  # Its __init__.py is not run.
    sys.modules["torch"] = None  # type: ignore[assignment]  # Python's way to say that a module is absent.
    try:
        import_module("polarwall.operators")
    finally:
        del sys.modules["torch"]
