"""Dataclasses to the plain values of JSON and CSV, and back, by the types of their fields."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import msgspec
import numpy as np

from polarwall.core.geometry import Array

DECIMALS = 4  # Finer than any contour is known, and coarse enough to hide floating-point noise.


def plain(value: Any, decimals: int = DECIMALS) -> Any:
    """With every float rounded."""
    if isinstance(value, float | np.floating):
        return round(float(value), decimals) + 0.0  # Adding zero turns −0.0 into 0.0.
    if isinstance(value, np.ndarray):
        return (value.astype(float).round(decimals) + 0.0).tolist()
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name), decimals) for each in fields(value)}
    if isinstance(value, dict):
        return {name: plain(item, decimals) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, decimals) for item in value]
    return value


def cells(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Plain values as the named cells of one CSV row. The names of nested values are joined by underscores."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from cells(value, f"{prefix}{name}_")
        else:
            yield prefix + name, str(value).lower() if isinstance(value, bool) else value


def built(kind: Any, value: Any) -> Any:
    """The inverse of `plain`. A field that is absent takes its default. A value that does not fit raises ValueError."""
    text = msgspec.json.encode(value)  # JSON has no NaN or infinity, so they become null, which is no number.
    return msgspec.json.decode(text, type=kind, dec_hook=_array)


def _array(kind: Any, value: Any) -> Array:
    numbers = np.array(value, float)
    if not np.isfinite(numbers).all():
        raise ValueError("a number is missing or infinite")
    return numbers
