"""Dataclasses to the plain values of JSON and CSV, and back, by the types of their fields."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_type_hints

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


def cells(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Plain values as the named cells of one row. The names of nested values are joined by underscores."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from cells(value, f"{prefix}{name}_")
        else:
            yield prefix + name, value


def columns_of(kind: Any, without: Container[str] = ()) -> Iterator[str]:
    """The names that `cells` gives a dataclass, even where one within it is None."""
    for name, hint in get_type_hints(kind).items():
        if name not in without:
            nested = next(filter(is_dataclass, get_args(hint) if isinstance(hint, UnionType) else [hint]), None)
            yield from (f"{name}_{inner}" for inner in columns_of(nested)) if nested else [name]


def built(kind: Any, value: Any) -> Any:
    """The inverse of `plain`. A field that is absent takes its default. A value that does not fit raises ValueError."""
    text = msgspec.json.encode(value)  # JSON has no NaN or infinity, so they become null, which is no number.
    return msgspec.json.decode(text, type=kind, dec_hook=_array)


def _array(kind: Any, value: Any) -> Array:
    numbers = np.array(value, float)
    if not np.isfinite(numbers).all():
        raise ValueError("a number is missing or infinite")
    return numbers
