"""Dataclasses to the plain values of JSON and CSV, and back, by the types of their fields."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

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
    """The inverse of `plain`. A value that does not fit `kind` raises KeyError, TypeError or ValueError."""
    if kind in (Array, float):
        numbers = np.array(value, float)
        if not np.isfinite(numbers).all():
            raise ValueError("a number is missing or infinite")
        return float(value) if kind is float else numbers
    if get_origin(kind) is UnionType:
        return None if value is None else built(get_args(kind)[0], value)
    if get_origin(kind) is tuple:
        return tuple(built(get_args(kind)[0], item) for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: built(hint, value[name]) for name, hint in _hints(kind).items() if name in value})
    return kind(value)


_hints = cache(get_type_hints)
